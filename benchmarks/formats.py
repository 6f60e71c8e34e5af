"""Reading time of each file format against its library alone, and the cost of input past a limit."""

import bz2
import csv
import email.policy
import gzip
import io
import json
import lzma
import mailbox
import sys
import zipfile
from compression import zstd
from contextlib import closing, suppress
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import docx
import openpyxl
import pandas as pd
import pyarrow.parquet
import pypdfium2
import yaml
from common import print_row, read_rows
from measurement import measure_memory, measure_time
from python_calamine import CalamineWorkbook
from selectolax.lexbor import LexborHTMLParser
from striprtf.striprtf import rtf_to_text

from docembed import DocembedError
from docembed.io.document import ReadOptions
from docembed.io.reading import read_sources

sys.path.append(str(Path(__file__).parents[1] / "tests" / "io"))
import sample_files

TEXT_COUNT = 500  # film reviews in the smaller file; the larger one has ten times as many
REPEAT_COUNT = 3


def create_table(texts):
    return pd.DataFrame({"id": range(len(texts)), "text": texts, "label": "positive", "year": 2024})


def wrap_texts(template, texts):
    return "".join(template.format(escape(text)) for text in texts)


def create_word_document(texts):
    document = docx.Document()
    for text in texts:
        document.add_paragraph(text[:100]).add_run(text[100:]).italic = True
    return sample_files.save_to_bytes(document)


def create_html(texts):
    return "<meta charset=utf-8>" + wrap_texts("<div><p>{} <a href=a>more</a></p></div>\n", texts)


def create_mailbox(texts):
    headers = (
        "From: Ann <a@x>\nTo: b@x\nSubject: Film\nDate: 5 Mar 2024 10:00 +0100\n"
        "Content-Type: text/plain; charset=utf-8"
    )
    return "".join(f"From a@x\n{headers}\n\n>{text}\n\n" for text in texts)


def create_pdf(texts):
    """One page per ten texts, with explicit line breaks, since FPDF wraps lines slowly."""
    pdf = sample_files.FPDF()
    pdf.set_font("Helvetica", size=6)
    for number, text in enumerate(texts):
        if number % 10 == 0:
            pdf.add_page()
        for line in range(6):
            pdf.text(5, 10 + number % 10 * 27 + line * 4, text[line * 150 : (line + 1) * 150])
    return bytes(pdf.output())


def parse_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def parse_json_lines(path):
    with (zstd.open if path.suffix == ".zst" else open)(path, "rt", encoding="utf-8") as file:
        return list(map(json.loads, file))


def parse_markdown(path):
    _, front_matter, text = path.read_text("utf-8").split("---\n", 2)
    return yaml.load(front_matter, yaml.CSafeLoader), text


def parse_archive(path, parse_member):
    with zipfile.ZipFile(path) as archive:
        return [parse_member(archive.read(name)) for name in archive.namelist() if name != "mimetype"]


def parse_xml(data):
    return "".join(ElementTree.fromstring(data).itertext())


def parse_html(data):
    return LexborHTMLParser(data, encoding=True).text()


def parse_pdf(path):
    with closing(pypdfium2.PdfDocument(path)) as pdf:
        return [page.get_textpage().get_text_bounded() for page in pdf]


def parse_mailbox(path):
    def parse_message(file):
        return email.message_from_binary_file(file, policy=email.policy.default)

    with closing(mailbox.mbox(path, parse_message)) as messages:
        return [(dict(message), message.get_body().get_content()) for message in messages]


# suffix: (library, function that creates the file's content, function that calls only the library)
FORMATS = {
    "txt": ("read_text", "\n".join, lambda path: path.read_text("utf-8")),
    "md": ("PyYAML", lambda texts: "\n".join(["---\ntags: [a]\n---", *texts]), parse_markdown),
    "csv": ("csv", lambda texts: create_table(texts).to_csv(index=False), parse_csv),
    "jsonl": (
        "json",
        lambda texts: create_table(texts).to_json(orient="records", lines=True),
        parse_json_lines,
    ),
    "jsonl.zst": (
        "zstd, json",
        lambda texts: zstd.compress(create_table(texts).to_json(orient="records", lines=True).encode()),
        parse_json_lines,
    ),
    "parquet": (
        "PyArrow",
        lambda texts: create_table(texts).to_parquet(),
        lambda path: pyarrow.parquet.read_table(path).to_pylist(),
    ),
    "xlsx": (
        "calamine",
        lambda texts: sample_files.create_workbook(Data=[["id", "text"], *enumerate(texts)]),
        lambda path: (
            CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
        ),
    ),
    "ipynb": (
        "json",
        lambda texts: json.dumps({"cells": [{"cell_type": "code", "source": [text]} for text in texts]}),
        lambda path: json.loads(path.read_bytes()),
    ),
    "html": ("selectolax", create_html, lambda path: parse_html(path.read_bytes())),
    "epub": (
        "zipfile, selectolax",
        lambda texts: sample_files.create_epub(
            *(create_html(texts[n : n + 50]) for n in range(0, len(texts), 50))
        ),
        lambda path: parse_archive(path, parse_html),
    ),
    "pdf": ("PDFium", create_pdf, parse_pdf),
    "docx": (
        "python-docx",
        create_word_document,
        lambda path: [p.text for p in docx.Document(path).paragraphs],
    ),
    "pptx": (
        "zipfile, ElementTree",
        lambda texts: sample_files.create_pptx(*((escape(text), "Notes") for text in texts)),
        lambda path: parse_archive(path, parse_xml),
    ),
    "odt": (
        "zipfile, ElementTree",
        lambda texts: sample_files.create_opendocument(wrap_texts("<text:p>{}</text:p>", texts)),
        lambda path: parse_archive(path, parse_xml),
    ),
    "rtf": (
        "striprtf",
        lambda texts: "{\\rtf1 " + "\\par ".join(text[:300].replace("\\", "") for text in texts) + "}",
        lambda path: rtf_to_text(path.read_text("cp1252")),
    ),
    "mbox": ("mailbox", create_mailbox, parse_mailbox),
}


def create_sparse_workbook():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["CQ1048576"] = "text"
    return sample_files.save_to_bytes(book)


def create_zip_bomb():
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("content.xml", b"a" * 300_000_000)
    return file.getvalue()


OVERSIZED_FILES = {
    "5-GB.txt.gz": lambda: gzip.compress(b"word " * 1_000_000) * 1000,
    "5-GB.txt.xz": lambda: lzma.compress(b"word " * 1_000_000) * 1000,
    "5-GB.txt.bz2": lambda: bz2.compress(b"a" * 5_000_000) * 1000,
    "5-GB.txt.zst": lambda: zstd.compress(b"word " * 1_000_000) * 1000,
    "250-MB.txt": lambda: b"word " * 50_000_000,
    "300-MB.odt": create_zip_bomb,
    "distant-cell.xlsx": create_sparse_workbook,
    "nested.html": lambda: "<div>" * 1_000_000,
    "nested.json": lambda: "[" * 1_000_000,
}


def read_documents(path):
    documents, report = read_sources([str(path)], ReadOptions())
    assert not report.problems, report.problems
    return documents


def measure_format(directory, suffix, texts):
    """Return the file's MB, and the seconds of the library and of the reader."""
    _, create_content, call_library = FORMATS[suffix]
    sample_files.write_files(directory, {f"sample.{suffix}": create_content(texts)})
    path = directory / f"sample.{suffix}"
    functions = (lambda: call_library(path), lambda: read_documents(path))
    for function in functions:  # warm-up: imports the libraries
        function()
    return path.stat().st_size / 1e6, *(measure_time(function, REPEAT_COUNT)[0] for function in functions)


def measure_refusal(path):
    def read_until_refused():
        with suppress(DocembedError):
            read_documents(path)
            raise AssertionError(f"{path} was not refused")

    (seconds, _), gigabytes = measure_memory(lambda: measure_time(read_until_refused))
    return seconds, round(1000 * gigabytes)


def main(corpora_directory, temporary_directory, cases):
    rows = read_rows(corpora_directory / "imdb.jsonl.xz")[: 10 * TEXT_COUNT]
    texts = ["".join(filter(str.isprintable, row["text"].encode("ascii", "ignore").decode())) for row in rows]
    print_row("format", "library", "MB", "library ms", "docembed ms", "ratio", "time at 10x the size")
    for suffix in (suffix for suffix in FORMATS if not cases or suffix in cases):
        *_, small_seconds = measure_format(temporary_directory, suffix, texts[:TEXT_COUNT])
        size, library_seconds, seconds = measure_format(temporary_directory, suffix, texts)
        times = (f"{1000 * value:.0f}" for value in (library_seconds, seconds))
        print_row(
            suffix, FORMATS[suffix][0], size, *times, seconds / library_seconds, seconds / small_seconds
        )
    if not cases or "limits" in cases:
        print()
        print_row("file past a limit", "seconds", "MB")
        for name, create_content in OVERSIZED_FILES.items():
            sample_files.write_files(temporary_directory, {name: create_content()})
            print_row(name, *measure_refusal(temporary_directory / name))
