import os
from pathlib import Path
from unittest.mock import patch

import pytest
from index_helpers import deny_access, read_stored_ids, write_rows

from docembed.index.ingestion import sync

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def test_only_changed_files_are_read(notes_directory, run_sync, cli, monkeypatch):
    (notes_directory / "1.txt").write_text("A quokka now")
    (notes_directory / "2.txt").unlink()
    (notes_directory / "3.txt").touch()
    (notes_directory / "new.txt").write_text("A wombat")
    read, original = [], sync.read_files
    monkeypatch.setattr(sync, "read_files", lambda files, *rest: read.extend(files) or original(files, *rest))
    assert run_sync() == {"added": 1, "changed": 1, "removed": 1}
    assert [file.id for file in read] == ["notes/1.txt", "notes/3.txt", "notes/new.txt"]
    assert cli("search", "quokka", "--json").ids == ["notes/1.txt"]
    assert "60 unchanged" in cli("index").err


def test_edit_with_same_size_and_mtime_is_detected(cli, run_sync):
    Path("a.txt").write_text("red fox")
    cli("index", "a.txt")
    before = Path("a.txt").stat()
    Path("a.txt").write_text("red hen")
    os.utime("a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run_sync()["changed"] == 1


def test_read_options_are_stored_per_source(notes_directory, run_sync):
    Path("rows.csv").write_text("key,a,b\nk1,red fox,blue hen\n")
    assert run_sync("rows.csv", "--text-field", "b", "--id-field", "key") == {"added": 1}
    assert run_sync("notes", "--exclude", "1*") == {"removed": 11, "skipped": {"excluded": 11}}
    Path("rows.csv").write_text("key,a,b\nk2,red fox,green frog\n")
    assert run_sync() == {"added": 1, "removed": 1, "skipped": {"excluded": 11}}
    assert len(read_stored_ids()) == 50
    assert "k2" in read_stored_ids()


@pytest.mark.parametrize("emptied", [False, True])
def test_missing_or_empty_source_requires_prune(notes_directory, run_sync, cli, emptied):
    notes_directory.rename("away")
    if emptied:
        notes_directory.mkdir()
    assert "--prune" in cli("index", status=1).err
    assert len(read_stored_ids()) == 60
    assert run_sync("--prune") == {"removed": 60}
    assert run_sync() == {}


def test_restored_source_directory_is_unchanged(notes_directory, run_sync):
    notes_directory.rename("away")
    notes_directory.mkdir()
    run_sync(status=1)
    notes_directory.rmdir()
    Path("away").rename(notes_directory)
    (notes_directory / "5.txt").unlink()
    assert run_sync() == {"removed": 1}


def test_read_errors_keep_documents(notes_directory, run_sync, monkeypatch):
    write_rows("rows.jsonl", a="red fox", b="blue hen")
    (notes_directory / "sub").mkdir()
    (notes_directory / "sub" / "x.txt").write_text("green frog")
    run_sync("rows.jsonl", "notes")
    before, scandir = read_stored_ids(), os.scandir

    def deny_subdirectory(path):
        if Path(path).name == "sub":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", deny_subdirectory)
    Path("rows.jsonl").write_text('{"id": "a", "text": "red fox"}\n{"id": "b", "te')
    assert run_sync(status=1) == {}
    assert read_stored_ids() == before


def test_id_conflict_between_sources_is_rejected(notes_directory, cli, run_sync):
    write_rows("a.jsonl", x="red fox", y="blue hen")
    write_rows("b.jsonl", x="other", z="green frog")
    assert "'x'" in cli("index", "a.jsonl", "b.jsonl", status=1).err
    run_sync("a.jsonl")
    errors = cli("index", "b.jsonl", status=1).err
    assert all(part in errors for part in ("'x'", "a.jsonl", "b.jsonl"))
    cli("index", "-", stdin=b'{"id": "x", "text": "piped"}', status=1)
    assert len(read_stored_ids()) == 62


def test_row_can_move_between_sources(notes_directory, run_sync):
    write_rows("a.jsonl", x="red fox", y="blue hen")
    write_rows("b.jsonl", z="green frog")
    run_sync("a.jsonl", "b.jsonl")
    write_rows("a.jsonl", y="blue hen")
    write_rows("b.jsonl", z="green frog", x="red fox")
    assert run_sync() == {}
    write_rows("b.jsonl", z="green frog")
    assert run_sync() == {"removed": 1}


def test_index_inside_source_skips_itself_and_preserves_files(notes_directory, run_sync):
    (notes_directory / ".gitignore").write_text("mine\n")
    before = {path: path.read_bytes() for path in notes_directory.iterdir()}
    assert run_sync("notes", "-i", "notes")["added"] == 60
    assert "added" not in run_sync("-i", "notes")
    before[notes_directory / ".gitignore"] += b"/docembed-index.sqlite*\n"
    assert {path: path.read_bytes() for path in before} == before


def test_table_without_text_column_keeps_rows(notes_directory, run_sync, cli):
    (notes_directory / "rows.csv").write_text("id,text\n2,red fox\n,blue hen\n")
    assert run_sync() == {"added": 2}
    (notes_directory / "rows.csv").write_text("id,body\n2,fox\n")
    assert "notes/rows.csv" in cli("index", status=1).err
    assert len(read_stored_ids()) == 62


def test_source_can_be_excluded_or_forgotten(notes_directory, run_sync, cli):
    write_rows("rows.jsonl", a="red fox")
    run_sync("rows.jsonl")
    assert run_sync("notes", "--exclude", "*.txt")["removed"] == 60
    assert "1 removed" in cli("index", "--forget", "rows.jsonl").err
    assert "added" not in run_sync()


@pytest.mark.parametrize(
    "mistyped_option",
    [("--include", "*.cvs"), ("--text-field", "bodi"), ("--id-field", "kee"), ("--encoding", "ascii")],
)
def test_mistyped_option_is_rejected_and_not_stored(cli, notes_directory, run_sync, mistyped_option):
    (notes_directory / "rows.csv").write_text("key,body\na,red fox in a café\n", "utf-8")
    cli("index")
    before = read_stored_ids()
    assert "Nothing was changed" in cli("index", "notes", *mistyped_option, status=2).err
    assert not run_sync()
    assert read_stored_ids() == before


def test_stored_option_is_reported_and_can_be_cleared(cli, notes_directory, run_sync):
    cli("index", "notes", "--text-field", "body", "--include", "*.txt", "--include", "*.csv")
    (notes_directory / "rows.csv").write_text("id,text\na,red fox\n")
    (notes_directory / "plan.md").write_text("blue hen")
    assert "--text-field body before" in cli("index", status=1).err
    assert run_sync("--text-field", "", "--include", "") == {"added": 2}


def test_include_without_matches_requires_prune(notes_directory, run_sync):
    assert run_sync("--include", "*.pdf", "--prune")["removed"] == 60


@pytest.mark.parametrize("options", [(), ("--prune",)])
@pytest.mark.parametrize("function", ["stat", "scandir"])
def test_unreadable_source_is_not_missing(notes_directory, cli, options, function):
    with deny_access(function, "notes"):
        assert "Permission denied" in cli("index", *options, status=1).err
    assert len(read_stored_ids()) == 60


def test_unreadable_directory_retains_only_its_own_files(notes_directory, run_sync):
    (notes_directory / "sub").mkdir()
    (notes_directory / "sub" / "x.txt").write_text("green frog")
    run_sync()
    (notes_directory / "1.txt").unlink()
    with deny_access("scandir", "sub"):
        assert run_sync("--prune", status=1) == {"removed": 1}
    assert "notes/sub/x.txt" in read_stored_ids()


def test_new_reader_version_reads_all_files_again(notes_directory, run_sync, monkeypatch):
    monkeypatch.setattr(sync, "READER_VERSION", sync.READER_VERSION + 1)
    with patch.object(sync, "read_files", wraps=sync.read_files) as read_files:
        assert run_sync() == run_sync() == {}
    assert [len(call.args[0]) for call in read_files.call_args_list] == [60, 0]
