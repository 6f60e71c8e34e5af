import os

import pytest

from docembed.utils import atomic_write
from docembed.utils.atomic_write import write_atomically

ABORTED_WRITE_SCRIPT = """
import os, sys
from docembed.utils import atomic_write

if sys.argv[1] == "named":
    atomic_write._open_unnamed_file = lambda directory: None
with atomic_write.write_atomically("output") as file:
    file.write(b"partial")
    file.flush()
    os._exit(0)
"""


def test_killed_writer_leaves_no_file(python, tmp_path):
    if not (file := atomic_write._open_unnamed_file(tmp_path)):
        pytest.skip("the file system lacks O_TMPFILE")
    file.close()
    (tmp_path / "output").write_bytes(b"old")
    python(ABORTED_WRITE_SCRIPT, "unnamed")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"output": b"old"}


def test_next_write_removes_only_stale_temporary_files(python, tmp_path, monkeypatch):
    monkeypatch.setattr(atomic_write, "_open_unnamed_file", lambda directory: None)
    python(ABORTED_WRITE_SCRIPT, "named")
    [stale_path] = tmp_path.iterdir()
    os.utime(stale_path, (0, 0))
    with write_atomically(tmp_path / "output") as outer, write_atomically(tmp_path / "output") as inner:
        inner.write(b"first")
        outer.write(b"last")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"output": b"last"}


def test_replacement_preserves_permissions(tmp_path):
    path = tmp_path / "output"
    path.touch(0o600)
    expected = path.stat().st_mode
    with write_atomically(path) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode) == (b"new", expected)
