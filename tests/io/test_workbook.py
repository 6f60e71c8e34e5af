import datetime

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sample_files import create_opendocument, create_workbook, get_texts, save_to_bytes

from docembed import DocembedError
from docembed.io.document import ReadOptions
from docembed.io.reading import read_sources
from docembed.io.report import SkipReason

CELLS = st.text(st.sampled_from("ab ,;<&\"'\n\té7"), max_size=12).map(lambda text: f"x{text}x")


@settings(max_examples=20)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6))
def test_openpyxl_output_round_trips(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "any.xlsx"
    path.write_bytes(create_workbook(Data=[("note", "text"), *rows]))
    documents, _ = read_sources([str(path)], ReadOptions())
    assert [(document.metadata["note"], document.text) for document in documents] == rows


@pytest.mark.parametrize("cell", ["CQ1048576", "XFD1048576"])
def test_distant_cell_exceeds_limit(read_source, cell):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active[cell] = "text"
    with pytest.raises(DocembedError, match="stray cells"):
        read_source("book.xlsx", save_to_bytes(book))


def test_distant_formatting_is_ignored(read_source):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = "text", "red fox"
    book.active["XFD1048576"].number_format = "0.00"
    assert get_texts(read_source("book.xlsx", save_to_bytes(book))) == ["red fox"]


def test_opendocument_sheet_and_its_limit(read_source):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    row = "<table:table-row>{}</table:table-row>"
    empty_cells = '<table:table-cell table:number-columns-repeated="90"/>'
    rows = row.format(cell.format("text")) + row.format(cell.format("red fox"))
    rows += f'<table:table-row table:number-rows-repeated="1000000">{empty_cells}</table:table-row>'
    table = '<table:table table:name="Data">{}</table:table>'
    assert get_texts(read_source("a.ods", create_opendocument(table.format(rows), "spreadsheet"))) == [
        "red fox"
    ]
    rows += row.format(empty_cells + cell.format("x"))
    with pytest.raises(DocembedError, match="stray cells"):
        read_source("a.ods", create_opendocument(table.format(rows), "spreadsheet"))


def test_ids_of_several_sheets_and_date_format(read_source):
    rows = [["text", "day"], ["red fox", datetime.date(2024, 3, 5)]]
    documents = read_source("book.xlsx", create_workbook(North=rows, South=rows)).documents
    assert [document.id for document in documents] == ["book.xlsx#North#1", "book.xlsx#South#1"]
    assert documents[0].metadata == {"day": "2024-03-05"}


@pytest.mark.parametrize(
    "totals", [[["Total", 42]], [["Grand total", 42], ["Mean value", 7]], [[1, 2], [3, 4]]]
)
def test_sheet_of_totals_is_skipped(read_source, totals):
    documents, report = read_source(
        "a.xlsx", create_workbook(Totals=totals, Data=[["id", "text"], [1, "a b"]])
    )
    assert [(document.id, document.text) for document in documents] == [("1", "a b")]
    assert (report.skipped, report.problems) == ({SkipReason.TABLE_WITHOUT_TEXT: 1}, [])
    assert "'Totals'" in report.notes[0]
