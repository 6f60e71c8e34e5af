import shutil
from pathlib import Path

import pytest

from docembed import Index
from docembed.index.ingestion import sync


@pytest.fixture(scope="session")
def built_directory(factbook, tmp_path_factory):
    directory = tmp_path_factory.mktemp("built") / "index"
    Index.build(directory, factbook).close()
    return directory


@pytest.fixture(scope="session")
def shared_index(built_directory):
    """The Factbook index, for tests that do not modify it."""
    with Index.open(built_directory) as index:
        yield index


@pytest.fixture
def index(built_directory, tmp_path):
    """A private copy of the Factbook index."""
    with Index.open(shutil.copytree(built_directory, tmp_path / "index")) as copy:
        yield copy


@pytest.fixture
def rows(texts):
    return [{"id": f"d{number}", "text": text, "number": number} for number, text in enumerate(texts)]


@pytest.fixture
def notes_directory(cli, texts, monkeypatch):
    """An indexed directory of 60 files."""
    monkeypatch.setattr(sync, "_FINE_TICK_NS", -(10**9))
    Path("notes").mkdir()
    for number, text in enumerate(texts[:60]):
        Path(f"notes/{number}.txt").write_text(text)
    cli("index", "notes")
    return Path("notes")


@pytest.fixture
def run_sync(cli):
    """Run `docembed index`, and return the nonzero counts of changes."""

    def run(*arguments, **options):
        [result] = cli("index", *arguments, "--json", **options).rows
        return {
            name: value for name, value in result.items() if value and name not in ("unchanged", "problems")
        }

    return run
