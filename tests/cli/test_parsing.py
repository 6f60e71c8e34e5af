"""Arguments on Windows, whose shells expand neither wildcards nor `~`."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture
def windows_shell(cli, monkeypatch):
    monkeypatch.setattr("typer.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr("docembed.cli.parsing._SHELL_EXPANDS_PATHS", False)
    Path("notes").mkdir()
    for name in ("a.txt", "b.txt", "[a].txt", "notes/c.txt", "notes/d.md"):
        Path(name).write_text("The quokka lives on an island.")


def search_ids(cli, *options):
    return sorted(cli("search", "quokka", "--json", *options).ids)


@pytest.mark.usefixtures("windows_shell")
@pytest.mark.parametrize(
    ("arguments", "expected_ids"),
    [
        ("notes --exclude *.txt", ["notes/d.md"]),
        ("notes --include *.txt", ["notes/c.txt"]),
        ("?.txt", ["a.txt", "b.txt"]),
        ("[a].txt", ["[a].txt"]),
    ],
)
def test_only_sources_are_expanded(cli, arguments, expected_ids):
    cli("index", *arguments.split())
    assert search_ids(cli) == expected_ids


@pytest.mark.usefixtures("windows_shell")
def test_query_is_not_expanded(cli, monkeypatch):
    monkeypatch.setenv("ANIMAL", "quokka")
    cli("index", "notes")
    assert not cli("search", "$ANIMAL", "--mode", "keyword").out


@pytest.mark.usefixtures("windows_shell")
def test_home_directory_is_expanded_in_paths(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "notes")
    cli("index", "~/*.md", "-i", "~/index")
    assert search_ids(cli, "-i", "notes/index") == ["d.md"]
