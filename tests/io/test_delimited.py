import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_files import create_csv, create_frame, get_texts

from docembed.io.document import ReadOptions
from docembed.io.reading import read_sources

CELLS = st.text(st.sampled_from("ab ,;|\"'\n\té\\"), max_size=12).map(lambda text: f"x{text}x")
TABLE_ROWS = st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6)
DELIMITERS = st.sampled_from(",;\t|")


def read_pairs(tmp_path_factory, text, encoding="utf-8"):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(text.encode(encoding))
    documents, _ = read_sources([str(path)], ReadOptions())
    return [(document.metadata["note"], document.text) for document in documents]


@given(TABLE_ROWS, DELIMITERS)
def test_pandas_output_round_trips(tmp_path_factory, rows, delimiter):
    assert (
        read_pairs(tmp_path_factory, create_csv(create_frame(rows, ("note", "text")), sep=delimiter)) == rows
    )


@given(
    TABLE_ROWS,
    DELIMITERS,
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_csv_module_output_round_trips(tmp_path_factory, rows, delimiter, quoting, newline, encoding):
    writer = csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting, lineterminator=newline)
    writer.writerows([("note", "text"), *rows])
    assert read_pairs(tmp_path_factory, file.getvalue(), encoding) == rows


@pytest.mark.parametrize("header", ["text", "Comment"])
@pytest.mark.parametrize(
    "texts",
    [
        ["red, green, blue", "cats, dogs, hens"],
        ["It cost 1,000 euros", "Fine by me", "Slow;but  cheap"],
        ['"Hi" she said', "good bye"],
    ],
)
def test_single_column_is_read_as_typed(read_source, header, texts):
    assert get_texts(read_source("one.csv", "\n".join([header, *texts]))) == texts


def test_quoted_code_block_is_a_document(read_source):
    texts = ["```python\nprint(1)\n```", "```", "text", "plain words"]
    assert get_texts(read_source("one.csv", create_csv(create_frame(texts, ["text"])))) == texts


@pytest.mark.parametrize(
    ("delimiter", "ids"), [("\t", "1 2 3 4"), ("\t", "r7 r3 r12 r5"), ("\t", "a b c d"), (",", "1 2 3 4")]
)
@pytest.mark.parametrize("third", ['Screen is 6"', "Screen is fine"])
def test_stray_quotes_do_not_merge_rows(read_source, delimiter, ids, third):
    rows = list(zip(ids.split(), ['"Great phone he said', "Battery died", third, "Works fine"], strict=True))
    documents, report = read_source("q.tsv", "\n".join(map(delimiter.join, [("id", "text"), *rows])))
    assert [(document.id, document.text) for document in documents] == rows
    assert not report.problems


def test_unquoted_tsv_keeps_its_quotes(read_source):
    assert get_texts(read_source("raw.tsv", 'id\ttext\n1\t"Hi" she said\n2\tbye\n'))[0] == '"Hi" she said'


def test_multiline_cell_that_resembles_a_row_is_kept(read_source):
    result = read_source("a.csv", 'id,text\n1,"We sold\n2,000 units"\n2,"Dear Ann\nThanks, bye"  \n')
    assert get_texts(result) == ["We sold\n2,000 units", "Dear Ann\nThanks, bye"]


def test_unclosed_quote_does_not_consume_next_quoted_cell(read_source):
    result = read_source("a.csv", 'id,text\n1,"open\n2,fine\n3,"two\nlines"\n4,last\n')
    assert get_texts(result) == ['"open', "fine", "two\nlines", "last"]


def test_invalid_rows_are_reported_and_others_are_read(read_source):
    documents, report = read_source("a.csv", 'id,text\n1,fine\n2,one,two\n3,"odd" quote\n4,fine too\n')
    assert [document.id for document in documents] == ["1", "4"]
    assert [problem.split(":")[0] for problem in report.problems] == ["a.csv, line 3", "a.csv, line 4"]
