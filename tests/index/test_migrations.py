import os
import sqlite3
from contextlib import closing

import pytest
from index_helpers import copy_fixture, open_read_only, read_all_bytes, read_stored_texts

from docembed import Index
from docembed.index.storage import connections
from docembed.index.storage.directory import FILE_NAME
from docembed.index.storage.schema import FORMAT_VERSION

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")

# The child is killed at the nth SQL statement of the migration, with its modified pages on disk.
KILL_SCRIPT = """
import itertools, os, shutil, signal, sqlite3, sys
from docembed import Index
from docembed.index.storage import database

database._WRITE_CACHE_KIB = 1
connect, counter, kill_at = sqlite3.connect, itertools.count(), None

def connect_with_trace(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.set_trace_callback(lambda _: next(counter) == kill_at and os.kill(os.getpid(), signal.SIGKILL))
    return connection

def copy_index():
    shutil.rmtree("index", ignore_errors=True)
    shutil.copytree(sys.argv[1], "index")

def read_state():
    with Index.open("index", n_jobs=1) as index:
        return index.ids(), index.to_arrays()[1].tobytes(), index.search("dry desert")

sqlite3.connect = connect_with_trace
copy_index()
Index.open("index", n_jobs=1).close()
total, expected, journal_count = next(counter), read_state(), 0
for position in [*range(0, total, total // 25), *range(total - 30, total, 2)]:
    copy_index()
    if (child := os.fork()) == 0:
        counter, kill_at = itertools.count(), position
        Index.open("index", n_jobs=1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
    journal_count += os.path.exists("index/docembed-index.sqlite-journal")
    assert read_state() == expected
print(journal_count > 20)
"""


@pytest.fixture
def project(tmp_path):
    """Format 1, after the removal of notes/1.txt, rows.csv#3 and gv-climate."""
    return copy_fixture("index-1-removals", tmp_path)


def read_format_version(directory):
    with closing(sqlite3.connect(directory / FILE_NAME)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def search_all_modes(directory):
    with Index.open(directory) as index:
        return len(index.info()["sources"]), [
            index.search("dry", mode=mode) for mode in ("hybrid", "vector", "keyword")
        ]


def test_read_only_index_returns_same_results_as_migrated_one(project):
    original = read_all_bytes(project / "index")
    with open_read_only():
        expected = search_all_modes(project / "index"), read_stored_texts(project / "index")
    assert read_all_bytes(project / "index") == original
    assert (search_all_modes(project / "index"), read_stored_texts(project / "index")) == expected
    assert read_format_version(project / "index") == FORMAT_VERSION


def test_locked_index_is_searched_without_migration(project, monkeypatch):
    monkeypatch.setattr(connections, "_BUSY_TIMEOUT_SECONDS", 0.01)
    with closing(sqlite3.connect(project / "index" / FILE_NAME)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert all(search_all_modes(project / "index"))
    assert read_format_version(project / "index") == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_migration_survives_kill(python, project):
    assert python(KILL_SCRIPT, project / "index") == "True\n"


def test_migration_erases_names_of_removed_documents(project):
    names = [b"notes/1.txt", b"rows.csv#3", b"gv-climate"]
    assert all(name in read_all_bytes(project / "index") for name in names)
    Index.open(project / "index").close()
    assert not any(name in read_all_bytes(project / "index") for name in names)


@pytest.mark.parametrize("is_synced_first", [False, True])
def test_removals_survive_migration_and_rename(project, is_synced_first):
    # The recorded modification time, which a checkout of the fixture does not preserve.
    os.utime(project / "notes" / "1.txt", ns=(0, 1799343738855992324))
    expected = read_stored_texts(project / "index")
    if is_synced_first:
        Index.sync(project / "index")
    (project / "notes" / "1.txt").rename(project / "notes" / "renamed.txt")
    result = Index.sync(project / "index")
    assert (result.trained, read_stored_texts(project / "index")) == (False, expected)
    (project / "notes" / "1.txt").write_text("another text")
    assert Index.sync(project / "index").added == 1
    assert Index.sync(project / "index", restore=True).added == 3


def test_other_text_at_path_removed_in_format_1_is_new_document(project):
    (project / "notes" / "1.txt").write_text("another text")
    assert Index.sync(project / "index").added == 1
