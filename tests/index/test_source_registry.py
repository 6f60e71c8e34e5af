import os
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest
from index_helpers import read_stored_ids, read_stored_texts

from docembed import Index

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def test_index_can_move_with_or_without_sources(notes_directory, run_sync, tmp_path, monkeypatch):
    shutil.copytree(".docembed", "far/away/index")
    assert run_sync("-i", "far/away/index") == {}
    for name in (".docembed", "notes"):
        shutil.copytree(name, f"copy/{name}")
    monkeypatch.chdir("copy")
    Path("notes/1.txt").unlink()
    assert run_sync("notes") == {"removed": 1}


def test_moved_index_ignores_unrelated_directory(notes_directory, run_sync, monkeypatch):
    before = read_stored_ids()
    shutil.copytree(".docembed", "other/.docembed")
    Path("other/notes").mkdir()
    Path("other/notes/1.txt").write_text("unrelated")
    monkeypatch.chdir("other")
    assert (run_sync(), read_stored_ids()) == ({}, before)


def test_moved_source_keeps_ids_and_tombstones(notes_directory, run_sync, cli, monkeypatch):
    cli("remove", "./notes/../notes/1.txt")
    Path("project").mkdir()
    notes_directory.rename("project/notes")
    assert "added" not in run_sync("project/notes")
    monkeypatch.chdir("project/notes")
    run_sync(".")
    assert "notes/2.txt" not in cli("similar", "2.txt", "--json", "-k", 100).ids
    cli("remove", "2.txt")
    monkeypatch.chdir(Path.cwd().rename(Path.cwd().with_name("renamed")))
    assert "added" not in run_sync()
    assert read_stored_ids() == {f"notes/{number}.txt" for number in range(60) if number != 2}


def write_files(directory, **texts_by_name):
    Path(directory).mkdir(parents=True, exist_ok=True)
    for name, text in texts_by_name.items():
        Path(directory, f"{name}.txt").write_text(text)


@pytest.mark.parametrize("action", [shutil.rmtree, lambda path: Path(path).rename("old"), lambda _: None])
@pytest.mark.parametrize("shared_count", [0, 2])
def test_table_with_same_name_and_other_rows_is_new_source(run_sync, action, shared_count):
    january = ["red fox", "blue hen", "green frog"]
    february = [*january[:shared_count], "grey owl"]
    for month, rows in (("jan", january), ("feb", february)):
        Path(month).mkdir()
        Path(month, "export.csv").write_text("\n".join(["text", *rows]))
    run_sync("jan/export.csv")
    action("jan")
    assert "removed" not in run_sync("feb/export.csv")
    assert read_stored_texts() == {f"export.csv#{n}": text for n, text in enumerate(january, 1)} | {
        f"feb/export.csv#{n}": text for n, text in enumerate(february, 1)
    }


@pytest.mark.parametrize("is_deleted", [False, True])
def test_unrelated_directories_with_same_names_are_both_indexed(run_sync, is_deleted):
    write_files("a/docs", readme="red fox", license="the license", notice="a notice")
    write_files("b/docs", readme="blue hen", license="the license", notice="a notice")
    for path in Path("a/docs").iterdir():
        os.utime(path, (1, 1))
    run_sync("a/docs")
    if is_deleted:
        shutil.rmtree("a")
    run_sync("b/docs")
    texts = read_stored_texts()
    assert (len(texts), texts["docs/readme.txt"], texts["b/docs/readme.txt"]) == (6, "red fox", "blue hen")
    with Index.open(".docembed") as index:
        assert index.id_of("b/docs/readme.txt") == "b/docs/readme.txt"


def test_moved_directory_with_edited_file_is_same_source(notes_directory, run_sync):
    Path("project").mkdir()
    (notes_directory.rename("project/notes") / "1.txt").write_text("edited")
    assert run_sync("project/notes") == {"changed": 1}


def test_index_moved_beside_unrelated_source_keeps_its_documents(run_sync):
    write_files("jan/notes", a="red fox")
    write_files("feb/notes", a="blue hen")
    run_sync("jan/notes", "-i", "jan/index")
    Path("jan/index").rename("feb/index")
    shutil.rmtree("jan")
    assert run_sync("-i", "feb/index", status=1) == {}
    assert read_stored_texts("feb/index") == {"notes/a.txt": "red fox"}


def test_path_resolutions_grow_linearly_with_source_count(tmp_path, fitted):
    write_files(tmp_path / "notes", **{f"n{number}": f"c1 {number}" for number in range(100)})
    with patch.object(Path, "resolve", autospec=True, side_effect=Path.resolve) as resolve:
        for _ in range(2):
            Index.sync(tmp_path / "index", sorted((tmp_path / "notes").iterdir()), model=fitted)
    assert resolve.call_count < 600


def test_file_source_without_documents_follows_moved_index(run_sync, cli):
    write_files("project", a="red fox", b="blue hen")
    run_sync("project/a.txt", "project/b.txt", "-i", "project/index")
    cli("remove", "a.txt", "-i", "project/index")
    Path("project").rename("moved")
    assert run_sync("--restore", "-i", "moved/index") == {"added": 1}
