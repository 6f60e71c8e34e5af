"""After an interrupted write, the index opens in its old state or its new one."""

import os

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

# Each trial forks a warm process, so a hundred of them take seconds.
SETUP = """
import collections, json, os, random, resource, shutil, signal, sqlite3, time, warnings
from pathlib import Path
from docembed import DocembedError, Index
from docembed.index.storage import database
from docembed.testing import generate_topic_corpus

warnings.simplefilter("ignore")
database._WRITE_CACHE_KIB = 32  # so that pages reach the disk throughout a write, as in a large one
texts = generate_topic_corpus(600)[0]

def write_source(numbers):
    Path("rows.jsonl").write_text("".join(json.dumps({"id": n, "text": texts[n]}) + "\\n" for n in numbers))

def run_sync(retrain):
    Index.sync("index", ["rows.jsonl"], retrain=retrain, epochs=2, n_jobs=1)

def read_state():
    try:
        index = Index.open("index")
    except DocembedError as error:
        assert "no index" in str(error), error
        return None
    with index, index.snapshot():
        assert index._database.fetch_value("PRAGMA integrity_check") == "ok"
        return index.ids(), index.to_arrays()[1].tobytes(), index.search("t1w1 c2")

def reset_index(start):
    shutil.rmtree("index", ignore_errors=True)
    if start:
        shutil.copytree(start, "index")

def generate_scenarios():
    write_source(range(500))
    run_sync(False)
    shutil.move("index", "old")
    write_source(range(50, 600))
    for start, retrain in [(None, False), ("old", False), ("old", True)]:
        reset_index(start)
        old = read_state()
        run_sync(retrain)
        yield start, retrain, old, read_state()

def run_in_child(action):
    if (child := os.fork()) == 0:
        try:
            action()
        finally:
            os._exit(0)
    return child
"""

KILL = """
outcomes, generator = collections.Counter(), random.Random(0)
for start, retrain, old, new in generate_scenarios():
    reset_index(start)
    start_time = time.perf_counter()
    os.waitpid(run_in_child(lambda: run_sync(retrain)), 0)
    duration = time.perf_counter() - start_time
    for _ in range(34):
        reset_index(start)
        child = run_in_child(lambda: run_sync(retrain))
        time.sleep(generator.uniform(0, 1.1 * duration))
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        outcomes["mid-write"] += any(Path("index").glob("*-journal"))
        assert read_state() in (old, new)
        run_sync(retrain)
        assert read_state() == new
        outcomes["trials"] += 1
print(outcomes["trials"], outcomes["mid-write"] > 0)
"""

FILL = """
def sync_with_file_size_limit(retrain, size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    try:
        run_sync(retrain)
    except DocembedError as error:
        os._exit(7 if "space" in str(error) else 1)

refused = 0
for start, retrain, old, new in generate_scenarios():
    for size in range(1000, 1_500_000, 150_000):
        reset_index(start)
        child = run_in_child(lambda: sync_with_file_size_limit(retrain, size))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert (status, read_state()) in ((7, old), (0, new)), (status, size)
        refused += status == 7
print(refused > 10)
"""


def test_kill_at_random_times_leaves_old_or_new_state(python):
    assert python(SETUP + KILL) == "102 True\n"


def test_full_disk_leaves_old_state(python):
    assert python(SETUP + FILL) == "True\n"
