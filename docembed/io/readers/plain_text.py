"""Plain text, Markdown, reStructuredText and Jupyter notebooks.

Markup stays in the text: the tokenizer ignores it, and hits keep the file's line numbers.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from docembed.errors import DocembedError
from docembed.io.document import Document, find_field
from docembed.io.readers.front_matter import split_front_matter
from docembed.io.readers.input_file import InputFile, iter_lines
from docembed.io.report import SkipError, SkipReason
from docembed.utils.validation import MAX_DOCUMENT_LENGTH

_MARKDOWN_HEADING = re.compile(r"# +(.+)|(.+)\n={3,}\s")
_RST_HEADING = re.compile(r"(?:\.\. _.*\s*\n)?(?:[=*#~^-]{3,}\n)? *(.+)\n[=*#~^-]{3,}\s")
_MAX_HEADING_OFFSET = 2000
_ANSI_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)")
_OVERSTRUCK_CHARACTER = re.compile(r".\x08")
_DATA_URI = re.compile(r"data:[\w/+.-]{1,100};base64,[A-Za-z0-9+/=]*")


def read_plain_text(file: InputFile) -> list[Document]:
    return [file.create_document(_read_clean_text(file), unit="line")]


def read_markdown(file: InputFile) -> list[Document]:
    text, metadata = _read_clean_text(file), dict[str, Any]()
    try:
        metadata, text = split_front_matter(text)
    except DocembedError as error:
        file.report.notes.append(f"{file.id}: its front matter was read as text: {error}")
    title = metadata.get(find_field(list(metadata), "title") or "title")
    title = _find_heading(text, _MARKDOWN_HEADING) if title in (None, "") else str(title)
    return [file.create_document(text, title, "line", metadata)]


def read_restructured_text(file: InputFile) -> list[Document]:
    text = _read_clean_text(file)
    return [file.create_document(text, _find_heading(text, _RST_HEADING), "line")]


def read_notebook(file: InputFile) -> list[Document]:
    """Read the source of each cell. Outputs and embedded images are omitted."""
    notebook = json.loads(file.read_text())
    sheets = notebook.get("worksheets", [notebook])  # format 3 has worksheets, and calls code "input"
    cells = [cell for sheet in sheets for cell in sheet["cells"]]
    sources = [_DATA_URI.sub("", "".join(cell.get("source") or cell.get("input") or "")) for cell in cells]
    markdown = (
        text for text, cell in zip(sources, cells, strict=True) if cell.get("cell_type") == "markdown"
    )
    title = _find_heading(next(markdown, ""), _MARKDOWN_HEADING)
    return [file.create_document("\n\n".join(filter(None, sources)), title)]


def read_lines(file: InputFile) -> Iterator[Document]:
    with file.open_text() as text:
        for number, line in enumerate(iter_lines(text), 1):
            line = _strip_terminal_codes(line.removesuffix("\n"))
            yield Document(f"{file.id}#{number}", line, has_positional_id=True)


def _read_clean_text(file: InputFile) -> str:
    text = file.read_text(MAX_DOCUMENT_LENGTH)
    # Exports contain an occasional NUL. Many of them are binary data that happens to decode.
    if "\0" in text and text.rstrip("\0").count("\0") > 1 + len(text) // 1000:
        raise SkipError(SkipReason.BINARY)
    return _strip_terminal_codes(text)


def _strip_terminal_codes(text: str) -> str:
    """Remove color codes and overstriking, which would otherwise become parts of words."""
    text = _ANSI_SEQUENCE.sub("", text) if "\x1b" in text else text
    return _OVERSTRUCK_CHARACTER.sub("", text) if "\x08" in text else text


def _find_heading(text: str, pattern: re.Pattern[str]) -> str | None:
    heading = pattern.match(text[:_MAX_HEADING_OFFSET].lstrip() + "\n")
    return heading[heading.lastindex or 0].strip("# ") if heading else None
