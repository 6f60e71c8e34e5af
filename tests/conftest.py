import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import settings

from docembed import Doc2Vec, Index
from docembed.cli.app import main
from docembed.demo import get_corpus_path
from docembed.testing import generate_topic_corpus

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=3000)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def factbook():
    with get_corpus_path().open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


@pytest.fixture(scope="session")
def texts():
    return generate_topic_corpus()[0]


@pytest.fixture(scope="session")
def labels():
    return generate_topic_corpus()[1]


@pytest.fixture(scope="session")
def fitted(texts):
    return Doc2Vec(vector_size=20, epochs=5).fit(texts)


@pytest.fixture(scope="session")
def factbook_index_template(tmp_path_factory, factbook):
    directory = tmp_path_factory.mktemp("factbook-index")
    Index.build(directory, factbook[:300], train_words=True, epochs=3).close()
    return directory


@pytest.fixture
def factbook_index(factbook_index_template, tmp_path):
    """The directory of an index of 300 Factbook rows. It is the default index of the `cli` fixture."""
    return shutil.copytree(factbook_index_template, tmp_path / ".docembed")


@pytest.fixture
def live_index(factbook_index):
    from docembed.web.live_index import LiveIndex

    with closing(LiveIndex(factbook_index)) as index:
        yield index


@pytest.fixture
def web_client(live_index):
    """An in-process client of the web API on `factbook_index`, without a token."""
    from fastapi.testclient import TestClient

    from docembed.web.api import create_app

    with TestClient(create_app(live_index, None), "http://localhost:8765") as client:
        yield client


class CommandResult:
    def __init__(self, status, out, err):
        self.status, self.out, self.err = status, out, err

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def ids(self):
        return [row["id"] for row in self.rows]


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run the CLI in this process, in an empty directory, and assert its exit status."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments, status=0, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["docembed", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as exit_info:
            main()
        result = CommandResult(exit_info.value.code, *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run_command


@pytest.fixture
def python(tmp_path):
    """Run a script in a new interpreter, and return its standard output."""

    def run_script(script, *arguments, **environment):
        command = [sys.executable, "-c", script, *map(str, arguments)]
        options = {"cwd": tmp_path, "env": os.environ | environment, "timeout": 240}
        process = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert process.returncode == 0, process.stderr
        return process.stdout

    return run_script
