import json

import pytest
from fixtures.gensim.inputs import (
    FIXTURE_DIRECTORY,
    create_analogy_vectors,
)

from docembed import WordVectors


@pytest.fixture(scope="module")
def vectors():
    return WordVectors(*create_analogy_vectors())


@pytest.fixture(scope="module")
def gensim_results():
    return json.loads((FIXTURE_DIRECTORY / "expected.json").read_text())
