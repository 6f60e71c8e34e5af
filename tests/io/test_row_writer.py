import csv

import pandas as pd
import pytest

from docembed import DocembedError
from docembed.io.row_writer import write_rows

COLUMNS = {"id": str, "rank": int, "score": float}
READERS = {
    ".csv": pd.read_csv,
    ".jsonl": lambda path: pd.read_json(path, lines=True),
    ".parquet": pd.read_parquet,
}


@pytest.mark.parametrize("suffix", READERS)
def test_rows_round_trip(tmp_path, suffix):
    rows = [['a,"b"\nc', 1, -0.5], ["新闻\rx", -2, 0.25]]
    write_rows(path := tmp_path / f"rows{suffix}", COLUMNS, iter(rows))
    table = READERS[suffix](path)
    assert list(table) == list(COLUMNS)
    assert table.to_numpy().tolist() == rows


def test_csv_escapes_formulas_and_keeps_negative_numbers(tmp_path):
    formulas = ["=1+1", "+A1", "-1+A1", "@SUM(A1)", " =A1", "\tx", "\r=A1", "\uff1dA1", "-1\n"]
    unchanged = ["-1", "-2.5", "a=b", "'quoted'"]
    write_rows(path := tmp_path / "rows.csv", {"=name": str}, ([text] for text in formulas + unchanged))
    with path.open(encoding="utf-8", newline="") as file:
        assert [row[0] for row in csv.reader(file)] == [
            f"'{text}" for text in ["=name", *formulas]
        ] + unchanged


@pytest.mark.parametrize("suffix", READERS)
def test_failure_keeps_existing_file(tmp_path, suffix):
    def generate_rows():
        yield "a", 1, 0.5
        raise DocembedError("unreadable")

    (path := tmp_path / f"rows{suffix}").write_text("previous")
    with pytest.raises(DocembedError, match="unreadable"):
        write_rows(path, COLUMNS, generate_rows())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["previous"]


def test_unknown_suffix_lists_formats(tmp_path):
    with pytest.raises(DocembedError, match=r"\.csv, \.jsonl, \.parquet"):
        write_rows(tmp_path / "rows.xlsx", COLUMNS, [])
