import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import PureWindowsPath
from unittest.mock import patch
from urllib.parse import unquote, urlsplit

import pytest

from docembed import DocembedError, Index
from docembed.index.ingestion.writer import IndexWriter
from docembed.index.storage.connections import format_uri

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")

FORK_SCRIPT = """
import os, signal, threading, warnings
from docembed import Index
from docembed.testing import generate_topic_corpus

warnings.simplefilter("ignore")
rows = [{"id": number, "text": text} for number, text in enumerate(generate_topic_corpus()[0])]
index = Index.build("index", rows, epochs=1)
expected, stop = index.search("t0w1", mode="vector"), threading.Event()

def search_repeatedly():
    while not stop.is_set():
        index.search("t0w1 c2")

threads = [threading.Thread(target=search_repeatedly) for _ in range(2)]
for thread in threads:
    thread.start()
statuses = set()
for number in range(10):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        index.add([{"id": f"child{number}", "text": ""}])
        os._exit(index.search("t0w1", mode="vector") != expected)
    statuses.add(os.waitpid(child, 0)[1])
stop.set()
print(statuses, len(index))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_child_forked_during_searches_reads_and_writes(python):
    assert python(FORK_SCRIPT) == "{0} 250\n"


def test_search_proceeds_during_write_on_shared_index(index):
    is_writing, may_commit, apply = threading.Event(), threading.Event(), IndexWriter.apply

    def apply_and_block(*arguments):
        apply(*arguments)
        is_writing.set()
        assert may_commit.wait(60)

    with ThreadPoolExecutor() as executor, patch.object(IndexWriter, "apply", apply_and_block):
        write = executor.submit(index.add, [{"id": "new", "text": "quokka"}])
        assert is_writing.wait(60)
        assert (len(index), len(index.search("desert"))) == (2304, 10)
        may_commit.set()
        write.result()
    assert "new" in index


def test_search_proceeds_during_another_read(shared_index):
    with ThreadPoolExecutor() as executor, shared_index.snapshot():
        assert executor.submit(shared_index.search, "desert").result(60)


def test_open_index_follows_replaced_directory(index, rows, tmp_path):
    assert len(index) == 2304
    shutil.rmtree(tmp_path / "index")
    with pytest.raises(DocembedError, match="no index"):
        len(index)
    Index.build(tmp_path / "index", rows[:5]).close()
    assert len(index) == 5


def test_closed_index_raises_error(index):
    index.close()
    with pytest.raises(DocembedError, match="closed"):
        index.search("desert")


def test_uri_of_unc_path_has_no_authority():
    path = PureWindowsPath(r"\\server\share\my index\a.sqlite")
    parts = urlsplit(format_uri(path))
    assert (parts.netloc, unquote(parts.path)) == ("", str(path))


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file names")
def test_path_with_uri_syntax_opens(rows, tmp_path):
    with Index.build(f"/{tmp_path}/a?b#c%20 é", rows[:5]) as index:
        assert len(index) == 5
