import shutil
import subprocess
from pathlib import Path

import pytest
from index_helpers import deny_access, read_stored_ids

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


@pytest.mark.parametrize("command", [("remove", "notes/1.txt"), ("index",), ("search", "c1")])
def test_unreadable_index_does_not_fall_back_to_parent(notes_directory, cli, monkeypatch, command):
    shutil.copytree(".docembed", "child/.docembed")
    with monkeypatch.context() as patch, deny_access("stat", ".docembed"):
        patch.chdir("child")
        assert "index .docembed: Permission denied" in cli(*command, status=1).err
    assert len(read_stored_ids()) == 60


def test_dangling_index_link_does_not_fall_back_to_parent(notes_directory, cli, monkeypatch):
    monkeypatch.chdir(notes_directory)
    Path(".docembed").symlink_to("unmounted")
    assert "unavailable" in cli("remove", "notes/1.txt", status=1).err


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("content", [b"", b"*.log", b"*.log\r\n", b"*\n!*.sqlite\n"])
def test_git_ignores_index_beside_existing_gitignore(notes_directory, cli, content):
    Path(".gitignore").write_bytes(content)
    for _ in range(2):
        cli("index", "notes", "-i", ".")
    subprocess.run(["git", "init", "-q"], check=True)
    assert b"docembed" not in subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"])
    assert Path(".gitignore").read_bytes().split() == [*content.split(), b"/docembed-index.sqlite*"]
