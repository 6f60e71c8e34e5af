import bz2
import gzip
import json
from compression import zstd

import pytest
from sample_files import ROWS, create_csv, create_frame, create_workbook, get_texts

from docembed import DocembedError
from docembed.io.report import SkipReason

JSON_LINES = create_frame().to_json(orient="records", lines=True)
TABLES = {
    "plain.csv": create_csv(),
    "semicolons.csv": create_csv(sep=";"),
    "bars.csv": create_csv(sep="|"),
    "TABS.TSV": create_csv(sep="\t"),
    "excel-unicode.csv": create_csv(sep="\t").replace("\n", "\r\n").encode("utf-16"),
    "windows.csv": create_csv().replace("\n", "\r\n").encode("cp1252"),
    "old-mac.csv": create_csv().replace("\n", "\r"),
    "dos.csv": create_csv() + "\x1a",
    "marked.csv": ("sep=;\n" + create_csv(sep=";")).encode("utf-8-sig"),
    "capitals.csv": create_csv(create_frame(columns=(" ID", "Text ", "year"))),
    "titled.csv": "Export, spring 2025\n\n,,\n" + create_csv() + ",,\n\n",
    "fenced.csv": f"```csv\n{create_csv()}```\n",
    "joined.csv": create_csv(create_frame(ROWS[:1])) + create_csv(create_frame(ROWS[1:])),
    "other-name.csv": "My export;;\n" + create_csv(create_frame(columns=("id", "Comment", "year")), sep=";"),
    "backslashes.csv": create_csv(doublequote=False, escapechar="\\"),
    "apostrophes.csv": create_csv(quotechar="'"),
    "packed.csv.bz2": bz2.compress(create_csv().encode()),
    "sheet.xlsx": create_workbook(
        Totals=[["n"], [2]], Data=[["Export"], [], ["id", "text", "year"], ROWS[0], [8, ROWS[1][1], 2025]]
    ),
    "table.parquet": create_frame().set_axis([5, 9]).to_parquet(),
    "records.json": create_frame().to_json(orient="records", indent=2),
    "columns.json": create_frame().to_json(),
    "split.json": create_frame().to_json(orient="split"),
    "index.json": create_frame().to_json(orient="index"),
    "envelope.json": json.dumps({"page": 1, "data": create_frame().to_dict("records")}),
    "lines.json": JSON_LINES,
    "array.jsonl": create_frame().to_json(orient="records", indent=2),
    "dos.jsonl": JSON_LINES + "\x1a",
    "powershell.jsonl.gz": gzip.compress(JSON_LINES.encode("utf-16")),
    "rows.jsonl.zst": zstd.compress(JSON_LINES.encode()),
}
TICKETS = "subject,body\nZorblax crashes,It happened again today\nRefund needed,\n"


@pytest.mark.parametrize("name", TABLES)
def test_table_variants_give_equal_documents(read_source, name):
    documents, report = read_source(name, TABLES[name])
    assert [(document.id, document.text, document.metadata["year"]) for document in documents] == ROWS
    assert all(len(document.metadata) == 1 for document in documents)
    assert not report.problems


@pytest.mark.parametrize("name", ["plain.csv", "TABS.TSV", "records.json", "lines.json"])
def test_standard_input_detects_tables(cli, name):
    cli("index", "-", stdin=TABLES[name].encode())
    assert cli("search", "café", "--json").ids[0] == "007"


def test_inferred_text_field_or_candidates_are_reported(read_source):
    assert "'Comment'" in read_source("a.csv", TABLES["other-name.csv"]).report.notes[0]
    with pytest.raises(DocembedError, match="--text-field: question, answer"):
        read_source("b.csv", "question,answer,n\nwhy is it so,it just is,1\n")


def test_subject_is_the_default_title(read_source):
    documents, _ = read_source("tickets.csv", TICKETS)
    assert [(document.title, document.text) for document in documents] == [
        ("Zorblax crashes", "It happened again today"),
        ("Refund needed", ""),
    ]
    assert read_source("a.csv", "subject,Title,text\nmath,Primes,two three\n").documents[0].title == "Primes"


def test_several_text_fields_are_joined(read_source):
    result = read_source("tickets.csv", TICKETS, text_field=["Subject", "body"])
    assert get_texts(result) == ["Zorblax crashes\n\nIt happened again today", "Refund needed"]
    result = read_source("a.jsonl", '{"a": "one"}\n{"a": null, "b": "two"}\n{"c": 3}', text_field=["a", "b"])
    assert get_texts(result) == ["one", "two"]
    assert result.report.problems == ["a.jsonl, line 3: it has no 'a' field"]


@pytest.mark.parametrize(
    "data",
    [
        "id,text,kg\n,,kg\n1,red fox,5\n2,Total,6\nTotal,,11\n",
        "text,id,kg\n,,kg\nred fox,1,5\nTotal,2,6\nTotal,,11\n",
        "title,id,text,kg\n,,,kg\n,1,red fox,5\n,2,Total,6\nGrand total,,,11\n",
    ],
)
def test_unit_and_total_rows_are_counted_and_named(read_source, data):
    result = read_source("a.csv", data)
    assert get_texts(result) == ["red fox", "Total"]
    assert result.report.skipped == {SkipReason.ROW_WITHOUT_TEXT: 2}
    assert result.report.notes == ["a.csv: skipped line 2, 5 (row without text)."]


def test_refresh_updates_table_with_skipped_rows(cli, tmp_path):
    for word in ("quokka", "wombat"):
        (tmp_path / "a.csv").write_text(f"Export\nid,text,n\n1,red {word},1\n2,blue fox,2\nTotal,,3\n")
        assert cli("index", "a.csv", "--json").rows[0]["skipped"] == {
            "row above the header": 1,
            "row without text": 1,
        }
        assert cli("search", word, "--mode", "keyword", "--json").ids == ["1"]
