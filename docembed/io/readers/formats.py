"""The table of file formats.

To add a format, write a function from `InputFile` to documents, and add it to `FORMATS` with its suffixes.
Import its library inside the function, and increment `reading.READER_VERSION`.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from docembed.io.content import get_size
from docembed.io.document import Document
from docembed.io.readers import delimited, html, json_rows, mail, office, parquet, pdf, plain_text, workbook
from docembed.io.readers.input_file import InputFile
from docembed.io.report import SkipError, SkipReason


class Format(NamedTuple):
    read: Callable[[InputFile], Iterable[Document]]
    is_text: bool = False  # lines of text, so `--lines` applies
    is_slow: bool = False  # worth parsing in a worker process


FORMATS = {
    suffix: file_format
    for suffixes, file_format in {
        ".md .markdown .mdx .qmd .rmd": Format(plain_text.read_markdown, is_text=True),
        ".rst": Format(plain_text.read_restructured_text, is_text=True),
        ".ipynb": Format(plain_text.read_notebook),
        ".html .htm .xhtml": Format(html.read_html, is_text=True, is_slow=True),
        ".epub": Format(html.read_epub, is_slow=True),
        ".pdf": Format(pdf.read_pdf, is_slow=True),
        ".docx .docm .dotx": Format(office.read_word, is_slow=True),
        ".pptx .pptm .ppsx": Format(office.read_powerpoint, is_slow=True),
        ".odt .odp": Format(office.read_opendocument, is_slow=True),
        ".rtf": Format(office.read_rtf, is_slow=True),
        ".eml": Format(mail.read_message, is_slow=True),
        ".mbox": Format(mail.read_mailbox, is_slow=True),
        ".csv .tsv .tab": Format(delimited.read_delimited, is_text=True),
        ".json": Format(json_rows.read_json, is_text=True),
        ".jsonl .ndjson": Format(json_rows.read_json_lines, is_text=True),
        ".parquet": Format(parquet.read_parquet),
        ".xlsx .xlsm .xlsb .xls .ods": Format(workbook.read_workbook, is_slow=True),
    }.items()
    for suffix in suffixes.split()
}
_PLAIN_TEXT = Format(plain_text.read_plain_text, is_text=True)


def get_format(suffix: str) -> Format:
    return FORMATS.get(suffix, _PLAIN_TEXT)


def parse_file(file: InputFile) -> Iterable[Document]:
    if not get_size(file.content):
        raise SkipError(SkipReason.EMPTY)
    file_format = get_format(file.suffix)
    if file.options.lines and file_format.is_text and file_format.read is not json_rows.read_json_lines:
        return plain_text.read_lines(file)
    if file.options.text_field and not file.in_directory and file.suffix in ("", ".txt"):
        return delimited.read_delimited(file)
    return file_format.read(file)
