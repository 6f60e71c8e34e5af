import shutil
import sqlite3
import stat
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from index_helpers import open_read_only

from docembed import DocembedError, Index
from docembed.index.storage import connections, database
from docembed.index.storage.directory import FILE_NAME

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def test_missing_newer_or_damaged_index_raises_error(built_directory, tmp_path):
    with pytest.raises(DocembedError, match="no index"):
        Index.open(tmp_path)
    path = shutil.copytree(built_directory, tmp_path / "copy") / FILE_NAME
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 9")
    with pytest.raises(DocembedError, match=r"version 9.*up to 2"):
        Index.open(path.parent)
    path.write_bytes(b"rubbish" * 1000)
    with pytest.raises(DocembedError, match="backup"):
        Index.open(path.parent)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_index_directory_is_owner_only_and_git_ignored(notes_directory):
    assert stat.S_IMODE(Path(".docembed").stat().st_mode) == 0o700
    assert Path(".docembed/.gitignore").read_text() == "*\n"


def test_search_works_on_read_only_connection(notes_directory, cli):
    with open_read_only():
        assert cli("search", "t0w1", "--json").ids
        assert "writable directory" in cli("remove", "notes/1.txt", status=1).err


def test_locked_index_retries_write_until_timeout(notes_directory, monkeypatch):
    monkeypatch.setattr(connections, "_BUSY_TIMEOUT_SECONDS", 0.01)
    other = sqlite3.connect(Path(".docembed") / FILE_NAME, isolation_level=None, check_same_thread=False)
    with closing(other), Index.open(".docembed") as index:
        other.execute("BEGIN IMMEDIATE")
        assert index.search("t0w1")
        with monkeypatch.context() as patch, pytest.raises(DocembedError, match="Another process"):  # noqa: PT012
            patch.setattr(database, "_LOCK_TIMEOUT_SECONDS", 0)
            index.remove(["notes/1.txt"])
        monkeypatch.setattr(database, "warn", lambda _: other.rollback())
        assert index.remove(["notes/1.txt"]).removed == 1


def test_concurrent_search_sees_consistent_state(tmp_path, texts):
    def rows(state):
        return [
            {"id": number, "text": f"{text} {state}", "state": state} for number, text in enumerate(texts)
        ]

    def write():
        with Index.open(tmp_path) as index:
            for state in ["new", "old"] * 4:
                index.add(rows(state))

    with Index.build(tmp_path, rows("old")) as index:
        writer = threading.Thread(target=write)
        writer.start()
        while writer.is_alive():
            hits = index.search("old new", k=240, mode="keyword")
            assert (len(hits), len({hit.metadata["state"] for hit in hits})) == (240, 1)
        writer.join()


def test_interrupted_write_on_read_only_disk_names_cause_and_remedy(index, tmp_path):
    with closing(sqlite3.connect(tmp_path / "index" / FILE_NAME)) as connection:
        connection.execute("PRAGMA cache_size = 1")
        connection.execute("UPDATE texts SET text = ''")
        crashed = shutil.copytree(tmp_path / "index", tmp_path / "crashed")
    with open_read_only(), pytest.raises(DocembedError, match=r"interrupted.*Copy the whole directory"):
        Index.open(crashed)
    with Index.open(crashed) as recovered:
        assert recovered.search("desert") == index.search("desert")
