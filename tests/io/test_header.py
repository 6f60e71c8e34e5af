import csv
import io

import pytest
from sample_files import create_workbook, get_texts

from docembed import DocembedError

MESSAGES = ["Here is the photo", "The river came over the wall", "We moved the sheep", "Insurance will call"]


@pytest.fixture(params=["csv", "xlsx"])
def read_rows(request, read_source):
    def write_and_read(rows, **options):
        if request.param == "xlsx":
            return read_source("a.xlsx", create_workbook(Data=rows), **options)
        csv.writer(file := io.StringIO()).writerows(rows)
        return read_source("a.csv", file.getvalue(), **options)

    return write_and_read


@pytest.mark.parametrize("keys", [["1", "2", "3", "4"], ["Ann", "Bob", "Cy", "Di"]])
@pytest.mark.parametrize("types", [["image", "text", "text", "text"], ["text", "image", "video", "link"]])
@pytest.mark.parametrize("preamble", [[], [["Chat export"], []]])
@pytest.mark.parametrize("gap", [[], [[]]])
def test_cell_named_text_is_not_the_header(read_rows, keys, types, preamble, gap):
    rows = [*preamble, ["key", "type", "message"], *gap, *zip(keys, types, MESSAGES, strict=True)]
    assert get_texts(read_rows(rows)) == MESSAGES


@pytest.mark.parametrize(
    "preamble",
    [
        [["Export"]],
        [["Export"], ["By Ann"], ["Draft"], []],
        [["Export", "spring"], []],
        [["Exported", "2024-01-31"]],
    ],
)
@pytest.mark.parametrize("width", [2, 3])
def test_rows_above_header_are_counted(read_rows, preamble, width):
    rows = [["text", "day", "n"], *([text, f"2024-02-0{n}", n] for n, text in enumerate(MESSAGES, 1))]
    result = read_rows(preamble + [row[:width] for row in rows])
    assert get_texts(result) == MESSAGES
    assert result.report.skipped.total() == len(list(filter(None, preamble)))


@pytest.mark.parametrize(
    "rows",
    [
        [["1", "the first review"], ["2", "the second review"]],
        [["r1", "nice phone"], ["r2", "slow phone"]],
        [["good", "nice phone"], ["bad", "slow phone"], ["good", "fast phone"]],
        [["Ann", "The river came over"], ["Bob", "We moved the sheep"]],
        [[text] for text in MESSAGES],
        [["Great phone"], ["Slow, but cheap"], ["Works fine"]],
    ],
)
def test_missing_header_is_an_error(read_rows, rows):
    with pytest.raises(DocembedError, match="Add a header"):
        read_rows(rows)


@pytest.mark.parametrize(
    "header", [["Comment"], ["Customer feedback"], ["What did you think of it?", "2024"]]
)
def test_header_without_text_field_is_accepted(read_rows, header):
    assert get_texts(read_rows([header, *([text, 5][: len(header)] for text in MESSAGES)])) == MESSAGES


@pytest.mark.parametrize(
    ("preamble", "name"), [(["Export", "spring"], "text"), (["# written by a", "b", "c"], "comment")]
)
def test_wide_title_is_not_the_header(read_rows, preamble, name):
    assert get_texts(read_rows([preamble, ["id", name], *enumerate(MESSAGES)])) == MESSAGES


def test_row_of_column_groups_is_skipped(read_rows):
    rows = [
        ["Details", None, "Values"],
        ["comment", "day", "kg"],
        *([text, "Monday", 5] for text in MESSAGES),
    ]
    assert get_texts(read_rows(rows)) == MESSAGES
    assert get_texts(read_rows([["comment", None, "kg"], *rows[2:]])) == MESSAGES


def test_text_field_confirms_header_that_resembles_data(read_rows):
    rows = [["Describe your stay with us"], *([text] for text in MESSAGES)]
    assert get_texts(read_rows(rows, text_field="describe your stay with us")) == MESSAGES


def test_repeated_and_missing_column_names_are_numbered(read_rows):
    [document] = read_rows([["a", "a", None, "a 2", "text"], [1, 2, 3, 4, "red fox"]]).documents
    assert document.metadata == {"a": "1", "a 2": "2", "column 3": "3", "a 2 4": "4"}
