"""What an index does with the readers' results."""

import os
import warnings
from datetime import UTC, datetime
from pathlib import Path

import pytest
from sample_files import write_files

from docembed import Index
from docembed.index.ingestion import sync
from docembed.index.storage.source_store import SourceStore

FILES = {
    "notes/plan.MD": "# Plan\nThe river flooded the cellar",
    "notes/tickets.csv": "subject,body,Type\nZorblax crashes,It is broken,bug\nRefund,It is broken,bill\n",
    "notes/prod.env": "KEY=value",
    "notes/.hidden": "text",
}


@pytest.fixture(autouse=True)
def sources(tmp_path, monkeypatch):
    monkeypatch.setattr(sync, "_FINE_TICK_NS", -(10**10))  # so that a new file's stamp is reliable
    monkeypatch.setattr(sync, "_COARSE_TICK_NS", -(10**10))
    write_files(tmp_path, FILES)


def read_tree(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def get_counts(result):
    return [result.rows[0][name] for name in ("added", "changed", "removed", "unchanged")]


def test_file_fields_are_filterable_and_never_cause_a_change(cli):
    cli("index", "notes")
    cli("remove", "notes/tickets.csv#2")
    modified = datetime(2021, 3, 5, 12, tzinfo=UTC)
    for name in ("notes/plan.MD", "notes/tickets.csv"):
        os.utime(name, (0, modified.timestamp()))
    assert get_counts(cli("index", "--json")) == [0, 0, 0, 2]
    assert get_counts(cli("index", "--retrain", "--json")) == [0, 0, 0, 2]
    assert get_counts(cli("index", "--restore", "--json")) == [1, 0, 0, 2]
    with Index.open(".docembed") as index:
        note, ticket = index.get("notes/plan.MD").metadata, index.get("notes/tickets.csv#1").metadata
        assert datetime.fromisoformat(note.pop("modified")) == modified
        assert note == {"path": "notes/plan.MD", "type": "md"}
        assert list(ticket) == ["subject", "Type", "path", "modified"]
    for condition in ("type=md", "path=notes/plan.MD"):
        assert cli("search", "river", "--where", condition, "--json").ids == ["notes/plan.MD"]
    assert cli("search", "river", "--where", "modified=2021-03", "--json").ids
    assert not cli("search", "river", "--where", "modified>2021", "--json").ids


def test_new_reader_version_rereads_files_and_keeps_ids_and_removals(cli, monkeypatch):
    with monkeypatch.context() as patch:  # a reader for which a subject is not a title
        patch.setattr(sync, "READER_VERSION", sync.READER_VERSION - 1)
        patch.setattr("docembed.io.document.classify_fields", lambda *_: ([("subject", "subject")], []))
        cli("index", "notes")
        cli("remove", "notes/tickets.csv#2")
        assert not cli("search", "Zorblax", "--mode", "keyword", "--json").ids
    assert get_counts(cli("index", "--json")) == [0, 1, 0, 1]
    assert cli("search", "Zorblax", "--mode", "keyword", "--json").ids == ["notes/tickets.csv#1"]
    assert not cli("search", "Refund", "--mode", "keyword", "--json").ids


def test_removed_file_stays_removed_if_new_reader_extracts_other_text(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sync, "READER_VERSION", sync.READER_VERSION - 1)
        patch.setattr("docembed.io.readers.plain_text._strip_terminal_codes", str.upper)
        cli("index", "notes")
        cli("remove", "notes/plan.MD")
    assert get_counts(cli("index", "--json")) == [0, 0, 0, 2]
    Path("notes/plan.MD").rename("notes/renamed.md")
    assert get_counts(cli("index", "--json")) == [0, 0, 0, 2]


def test_subject_is_learned_and_counted_once(tmp_path):
    rows = [
        {"id": number, "subject": subject, "text": "It happened again"}
        for number, subject in enumerate(["Zorblax crashes", "Refund needed"] * 20)
    ]
    titled_rows = [{"id": row["id"], "title": row["subject"], "text": row["text"]} for row in rows]
    with (
        warnings.catch_warnings(action="ignore"),
        Index.build(tmp_path / "subjects", rows) as index,
        Index.build(tmp_path / "titles", titled_rows) as titled_index,
    ):
        assert {hit.title for hit in index.search("zorblax", mode="vector")} == {"Zorblax crashes"}
        for query in ("zorblax", "happened"):
            actual, expected = (
                [hit.score for hit in i.search(query, mode="keyword")] for i in (index, titled_index)
            )
            assert actual == expected


def test_repeated_text_field_is_stored(cli):
    cli("index", "notes/tickets.csv", "--text-field", "body", "--text-field", "Type")
    Path("notes/tickets.csv").write_text("body,Type\nIt works now,praise\n")
    cli("index")
    with Index.open(".docembed") as index:
        assert index.get("tickets.csv#1").text == "It works now\n\npraise"
    Path("notes/tickets.csv").write_text("body\nIt works now\n")
    assert "--text-field body --text-field Type" in cli("index", status=1).err


def test_dry_run_lists_files_and_writes_nothing(cli, tmp_path):
    assert cli("index", "notes", "--dry-run").out.splitlines() == [
        "notes/plan.MD: 1 document",
        "notes/tickets.csv: 2 documents",
        "    text: body; title: subject; metadata: subject, Type",
        "notes/.hidden: skipped (hidden)",
        "notes/prod.env: skipped (credentials)",
    ]
    assert list(tmp_path.iterdir()) == [tmp_path / "notes"]
    cli("index", "notes", "--exclude", "*.md")
    write_files(tmp_path, {"notes/torn.pdf": "no"})
    expected = read_tree(tmp_path)
    rows = {row.pop("file"): row for row in cli("index", "--dry-run", "--json", status=1).rows}
    assert rows["notes/plan.MD"] == {"documents": 0, "tables": {}, "skipped": {"excluded": 1}, "problems": []}
    assert rows["notes/tickets.csv"]["tables"]["notes/tickets.csv"]["text"] == ["body"]
    assert "damaged" in rows["notes/torn.pdf"]["problems"][0]
    cli("index", "notes", "--dry-run", "--forget", status=2)
    assert read_tree(tmp_path) == expected


@pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")
def test_searches_read_the_record_of_a_table_once(tmp_path, monkeypatch):
    """The record grows with the row count, so a read per hit would dominate a search."""
    (tmp_path / "rows.csv").write_text("id,text\n" + "".join(f"{n},river boat {n}\n" for n in range(30)))
    Index.sync(tmp_path / "index", [tmp_path / "rows.csv"])
    calls, find_stamp = [], SourceStore.find_stamp
    monkeypatch.setattr(SourceStore, "find_stamp", lambda *args: calls.append(args) or find_stamp(*args))
    with Index.open(tmp_path / "index") as index:
        assert len(index.search("river")) == len(index.search("boat")) == 10
    assert len(calls) == 1
