import errno
import json
import os
from pathlib import Path

import pytest
from sample_files import PRIVATE_KEY, write_files

from docembed.io.document import ReadOptions
from docembed.io.listing import list_files
from docembed.io.reading import check_sources
from docembed.io.report import ReadReport


def test_skipped_files_are_counted_by_reason(tmp_path, read_directory):
    files = {
        "keep.txt": "words",
        "about-keys.md": "It starts with -----BEGIN RSA PRIVATE KEY-----.",
        ".env": "a",
    }
    files |= {"id_ed25519": PRIVATE_KEY, "account.json": json.dumps({"private_key": PRIVATE_KEY})}
    files |= {"photo.png": b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 500, "sums.csv": "a,b\n1,2\n"}
    files |= {"code.pyc": b"\0a\0b\0c\0 " * 30 + b"\xdc\0\xdc\0\0", "empty.txt": " \n"}
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "in" / "pipe")
    documents, report = read_directory(files)
    assert [document.id for document in documents] == ["in/about-keys.md", "in/keep.txt"]
    reasons = ["hidden", "empty", "table without text", "symbolic link", "not a file"]
    assert (report.skipped, report.problems) == (
        dict.fromkeys(reasons, 1) | {"private key": 2, "binary": 2},
        [],
    )
    assert len(report.skipped_files) == report.skipped.total()


def test_include_and_exclude(tmp_path):
    write_files(tmp_path, dict.fromkeys(["a.md", "B.MD", "c.txt", "old/d.md", "new/e.md"], "text"))
    files = list_files(tmp_path, ReadOptions(include=["*.md"], exclude=["old"]), ReadReport(), "in")
    assert [file.id for file in files] == ["in/B.MD", "in/a.md", "in/new/e.md"]


@pytest.mark.parametrize("option", ["--include", "--exclude"])
@pytest.mark.parametrize("pattern", ["[z-a]", "a\\"])
def test_invalid_pattern_is_a_usage_error(cli, tmp_path, option, pattern):
    write_files(tmp_path / "in", {"a.txt": "text"})
    assert f"Invalid {option} pattern" in cli("index", "in", option, pattern, status=2).err


def deny_access(monkeypatch, owner, method, name):
    """File modes do not restrict root, so the error is injected."""
    original = getattr(owner, method)

    def raise_for_name(path, *arguments, **options):
        if isinstance(path, str | Path) and Path(path).name == name:
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return original(path, *arguments, **options)

    monkeypatch.setattr(owner, method, raise_for_name)


def test_inaccessible_source_is_not_reported_as_missing(tmp_path, monkeypatch):
    deny_access(monkeypatch, os, "stat", "locked")
    with pytest.raises(PermissionError):
        check_sources([str(tmp_path / "locked")])
    with pytest.raises(PermissionError):
        list_files(tmp_path / "locked", ReadOptions(), ReadReport())


@pytest.mark.parametrize(
    ("owner", "method", "name"),
    [(os, "scandir", "sub"), (Path, "open", "a.txt"), (Path, "read_bytes", ".gitignore")],
)
def test_unreadable_entry_is_a_problem(read_directory, tmp_path, monkeypatch, owner, method, name):
    write_files(tmp_path / "in", {"keep.txt": "words", "sub/a.txt": "text", "sub/.gitignore": "b.txt"})
    deny_access(monkeypatch, owner, method, name)
    documents, report = read_directory({})
    assert [document.id for document in documents] == ["in/keep.txt"]
    [problem] = report.problems
    assert problem.endswith(f"{name}: Permission denied")
