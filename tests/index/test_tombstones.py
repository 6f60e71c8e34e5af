import shutil
from pathlib import Path

import pytest
from index_helpers import read_stored_ids, read_stored_texts, write_rows

from docembed import Index

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def test_manual_changes_survive_sync_and_retraining(notes_directory, run_sync, cli):
    run_sync("-", stdin=b'{"text": "piped quokka"}')
    run_sync("-", stdin=b'{"text": "piped wombat"}')
    cli("remove", "notes/1.txt")
    with Index.open(".docembed") as index:
        index.add([{"id": "own", "text": "numbat"}, {"id": "notes/2.txt", "text": "bilby"}])
    (notes_directory / "1.txt").touch()
    (notes_directory / "2.txt").write_text("edited")
    assert "Retrained" in cli("index", "--retrain").err
    assert [
        len(cli("search", word, "--json", "--mode", "keyword").ids)
        for word in ("piped", "numbat", "bilby", "edited")
    ] == [2, 1, 1, 0]
    assert "notes/1.txt" not in read_stored_ids()
    assert run_sync("--restore")["added"] == 1
    assert "notes/1.txt" in read_stored_ids()
    assert cli("search", "edited", "--json").ids == []


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("secret fox hen", "fox hen", "fox hen"),
        ("secret fox hen", "owl secret fox hen", "fox hen owl"),
        ("twin twin hen", "twin twin hen owl", "hen owl twin"),
        ("twin twin hen", "twin hen", "hen twin"),
    ],
)
def test_removed_row_without_id_is_matched_by_content(cli, before, after, expected):
    Path("rows.csv").write_text("\n".join(["text", *before.split()]))
    cli("index", "rows.csv")
    cli("remove", "rows.csv#1")
    Path("rows.csv").write_text("\n".join(["text", *after.split()]))
    cli("index")
    hits = cli("search", "secret fox hen owl twin", "--json").rows
    assert sorted(hit["snippet"] for hit in hits) == expected.split()


def test_removed_file_stays_removed_after_rename_and_copy(notes_directory, run_sync, cli):
    cli("remove", "notes/1.txt")
    shutil.copy(notes_directory / "1.txt", "copy.txt")
    (notes_directory / "1.txt").rename(notes_directory / "renamed.txt")
    assert run_sync("notes", "copy.txt") == {"skipped": {"removed or replaced by hand": 2}}
    assert run_sync("--restore") == {"added": 2}


def test_removed_text_stays_removed_after_source_is_pruned(notes_directory, run_sync, cli):
    cli("remove", "notes/1.txt")
    notes_directory.rename("renamed")
    run_sync("--prune")
    assert run_sync("renamed")["added"] == 59


def test_other_text_at_removed_path_is_new_document(notes_directory, run_sync, cli):
    cli("remove", "notes/1.txt")
    (notes_directory / "1.txt").write_text("another text")
    assert run_sync() == {"added": 1}


@pytest.mark.parametrize(
    "table",
    [
        "text,status\nsecret,closed\nred fox,open",
        "text,status,year\nred fox,open,2024\nsecret,open,2024",
        "id,text\n1,red fox\n2,secret",
    ],
)
def test_removed_row_stays_removed_when_other_cells_change(cli, table):
    Path("notes").mkdir()
    Path("notes/rows.csv").write_text("text,status\nsecret,open\nred fox,open")
    cli("index", "notes")
    cli("remove", "notes/rows.csv#1")
    Path("notes/rows.csv").write_text(table)
    cli("index")
    assert list(read_stored_texts().values()) == ["red fox"]


def test_removed_row_with_id_stays_removed_when_edited(cli):
    write_rows("rows.jsonl", a="secret", b="red fox")
    cli("index", "rows.jsonl")
    cli("remove", "a")
    write_rows("rows.jsonl", a="secret, edited", b="red fox")
    cli("index")
    assert read_stored_ids() == {"b"}


@pytest.mark.parametrize("is_indexed_first", [False, True])
def test_removal_applies_to_overlapping_sources(notes_directory, cli, texts, is_indexed_first):
    if is_indexed_first:
        cli("index", "notes/1.txt")
    cli("remove", "notes/1.txt")
    assert texts[1] not in read_stored_texts().values()
    cli("index", "notes", "notes/1.txt")
    assert texts[1] not in read_stored_texts().values()


def test_duplicate_of_removed_file_stays_through_rename(notes_directory, run_sync, cli):
    shutil.copy(notes_directory / "1.txt", notes_directory / "copy.txt")
    run_sync()
    cli("remove", "notes/1.txt")
    for name in ("1.txt", "copy.txt"):
        (notes_directory / name).touch()
    assert run_sync().keys() == {"skipped"}
    (notes_directory / "copy.txt").rename(notes_directory / "renamed.txt")
    run_sync()
    assert read_stored_ids() & {"notes/1.txt", "notes/copy.txt", "notes/renamed.txt"} == {"notes/renamed.txt"}


@pytest.mark.parametrize(
    ("rows", "expected"), [("new,x twin,ann twin,bob", ["bob", "x"]), ("twin,ann new,x", ["x"])]
)
def test_rows_with_equal_texts_are_distinguished_by_other_cells(cli, rows, expected):
    Path("rows.csv").write_text("text,author\ntwin,ann\ntwin,bob")
    cli("index", "rows.csv")
    cli("remove", "rows.csv#1")
    Path("rows.csv").write_text("\n".join(["text,author", *rows.split()]))
    cli("index")
    assert sorted(hit["metadata"]["author"] for hit in cli("search", "twin new", "--json").rows) == expected


@pytest.mark.parametrize(
    ("row_id", "source", "expected"),
    [("a", "notes", set()), ("a", "notes/new.jsonl", set()), ("other", "notes", {"edited"})],
)
def test_removed_row_with_id_stays_removed_when_moved_and_then_edited(row_id, source, expected, cli):
    Path("notes").mkdir()
    write_rows("notes/old.jsonl", a="secret", b="red fox")
    cli("index", "notes")
    cli("remove", "notes/old.jsonl#a")
    Path("notes/old.jsonl").unlink()
    for text in ("secret", "edited"):
        write_rows("notes/new.jsonl", **{row_id: text}, b="red fox")
        cli("index", source)
    assert set(read_stored_texts().values()) == {"red fox", *expected}
    cli("index", "--restore")
    assert set(read_stored_texts().values()) == {"red fox", "edited"}
