import os
import signal
import subprocess
import sys

import psutil
import pytest
from sample_files import create_pdf, write_files

from docembed.io import reading
from docembed.io.document import ReadOptions

# Each worker prints its process id, and then blocks in the middle of a read.
BLOCKING_READ = """
import os, time
from docembed.cli.app import main
from docembed.io import reading

def read_file(file, options):
    os.write(1, f"{os.getpid()}\\n".encode())
    time.sleep(100)

reading.read_file, reading._MIN_PARALLEL_SECONDS = read_file, 0
main()
"""


def test_parallel_read_equals_serial_read(tmp_path, monkeypatch):
    write_files(tmp_path, {f"{n}.pdf": create_pdf(f"page {n}") for n in range(6)} | {"bad.pdf": "no"})
    expected = reading.read_sources([str(tmp_path)], ReadOptions())
    monkeypatch.setattr(reading, "_MIN_PARALLEL_SECONDS", 0)
    assert reading.read_sources([str(tmp_path)], ReadOptions(), n_jobs=2) == expected


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
@pytest.mark.parametrize("target", ["parent", "worker"])
def test_no_process_survives_a_kill(tmp_path, target):
    write_files(tmp_path / "in", {f"{n}.txt": "text" for n in range(4)})
    command = [sys.executable, "-c", BLOCKING_READ, "index", "in", "--threads", "2"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as parent:
        worker_pids = [int(parent.stdout.readline()) for _ in range(2)]
        children = psutil.Process(parent.pid).children(recursive=True)
        os.kill(parent.pid if target == "parent" else worker_pids[0], signal.SIGKILL)
        try:
            _, errors = parent.communicate(timeout=60)  # the pipes close when their last process exits
        except subprocess.TimeoutExpired:
            for child in filter(psutil.Process.is_running, children):
                child.kill()
            raise
    if target == "worker":
        assert parent.returncode == 1
        [line] = errors.decode().splitlines()
        assert "A reader process was killed" in line
