import shutil
import subprocess

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sample_files import write_files

from docembed.io.document import ReadOptions
from docembed.io.listing import list_files
from docembed.io.report import ReadReport

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

DIRECTORIES = ["", "docs/", "docs/sub/", "private/", "docs/private/"]
NAMES = ["a.md", "b.txt", "c1", "{x}"]
SEGMENTS = st.sampled_from(
    [
        r"*",
        r"**",
        r"docs",
        r"sub",
        r"private",
        r"*.md",
        r"a.md",
        r"?.txt",
        r"[ab].*",
        r"[!a]*",
        r"c[[:digit:]]",
        r"{x}",
        r"[",
        r"\a.md",
    ]
)
PATTERNS = st.tuples(
    st.sampled_from(["", "", "!", "/", "!/"]),
    st.lists(SEGMENTS, min_size=1, max_size=3).map("/".join),
    st.sampled_from(["", "", "/", " "]),
).map("".join)


def run_git(directory, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=directory, text=True)


def list_with_git(directory):
    names = run_git(directory, "ls-files", "-co", "--exclude-standard").split()
    return sorted(name for name in names if ".gitignore" not in name)


def list_paths(directory):
    return sorted(file.id.split("/", 1)[1] for file in list_files(directory, ReadOptions(), ReadReport()))


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    root = tmp_path_factory.mktemp("repository")
    write_files(root, {directory + name: "text" for directory in DIRECTORIES for name in NAMES})
    run_git(root, "init", "-q")
    run_git(root, "add", "-f", "docs/a.md", "private/c1")
    return root


@given(st.lists(PATTERNS, max_size=4), st.lists(PATTERNS, max_size=3))
@example(["*", "!*/", "!*.md"], [])
@example(["docs/**", "!docs/b.txt"], [])
@example(["private", "!docs/"], [])
@example([], ["**", "!b.txt"])
def test_random_rules_match_git(repository, root_patterns, nested_patterns):
    write_files(
        repository, {".gitignore": "\n".join(root_patterns), "docs/.gitignore": "\r\n".join(nested_patterns)}
    )
    assert list_paths(repository) == list_with_git(repository)
    is_docs_ignored = not subprocess.call(["git", "check-ignore", "-q", "--no-index", "docs"], cwd=repository)
    if not is_docs_ignored:
        assert list_paths(repository / "docs") == list_with_git(repository / "docs")


def test_inherited_rules_do_not_hide_named_directory(tmp_path):
    names = [
        "a.log",
        "keep.log",
        "top.txt",
        "sub/top.txt",
        "sub/b.log",
        "sub/c.tmp",
        "build/x.txt",
        "build/x.log",
        "sub/build/y",
        "z",
    ]
    rules = {
        ".gitignore": "\ufeff*.log\n!keep.log\n/docs/top.txt\nbuild/\n!\n",
        "docs/sub/.gitignore": "!b.log\r\n*.tmp\r\n",
    }
    write_files(tmp_path, {f"docs/{name}": "text" for name in names} | rules)
    run_git(tmp_path, "init", "-q")
    assert list_paths(tmp_path / "docs") == list_with_git(tmp_path / "docs")
    assert list_paths(tmp_path / "docs" / "build") == ["x.txt"]
    write_files(tmp_path, {"docs/.gitignore": "*"})
    assert list_paths(tmp_path / "docs" / "build") == ["x.txt"]


@pytest.mark.parametrize("ignore_file", [".config/git/ignore", "custom"])
def test_global_and_repository_excludes_apply(tmp_path, monkeypatch, ignore_file):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / ".config"))
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    write_files(
        tmp_path,
        {ignore_file: "*.log"} | {f"all/work/{name}": "text" for name in ("a.log", "b.log", "c", "d")},
    )
    if ignore_file == "custom":
        write_files(tmp_path, {".gitconfig": "[core]\nexcludesFile = ~/custom\n"})
    run_git(root := tmp_path / "all" / "work", "init", "-q")
    write_files(root, {".git/info/exclude": "!b.log\nc"})
    assert list_paths(root) == list_with_git(root) == ["b.log", "d"]
    assert list_paths(root.parent) == ["work/b.log", "work/d"]
