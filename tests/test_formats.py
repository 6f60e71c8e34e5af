"""Models and indexes of every format version still open, whole, with the results that they gave.

A new format version adds a directory: python tests/test_formats.py
"""

import json
import pickle
import shutil
import sys
import tempfile
from pathlib import Path

import joblib
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from docembed import Doc2Vec, Index, Word2Vec
from docembed.demo import get_corpus_path
from docembed.index.storage import schema as index_schema
from docembed.index.storage.directory import FILE_NAME
from docembed.model import schema

FORMATS = Path(__file__).parent / "formats"
TEXTS = ["A dry desert climate, with hot summers.", "The flag has three bands of red, white and green."]
MODELS = {
    "ngrams": Doc2Vec(ngram_range=(1, 2), stemmer="english", stop_words=["the"]),
    "dbow-whitened": Doc2Vec(),
    "dbow-words": Doc2Vec(train_words=True),
    "skipgram": Word2Vec(),
    "cosine": Doc2Vec(loss="cosine"),
    "dm": Doc2Vec(architecture="dm", loss="hierarchical-softmax"),
    "dm-concat": Doc2Vec(architecture="dm-concat", window=1),
    "cbow": Word2Vec(architecture="cbow", loss="softmax"),
}


def omit_file_fields(documents):
    """A sync adds these fields, which depend on the copied files."""
    names = ("path", "type", "modified")
    return [
        [*row, {key: metadata[key] for key in metadata if key not in names}] for *row, metadata in documents
    ]


def collect_index_results(index):
    searches = [index.search("dry desert", 3, mode) for mode in ("hybrid", "vector", "keyword")]
    searches += [index.search("red", 3, where={"topic": "flag"}), index.similar("by-hand", 3)]
    return {
        "documents": [[name, index.get(name).text, index.get(name).metadata] for name in index.ids()],
        "ids": [[hit.id for hit in hits] for hits in searches],
        "scores": [hit.score for hits in searches for hit in hits],
    }


@pytest.mark.parametrize(
    "path", sorted(FORMATS.glob("model-*/*.model")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_stored_model_gives_its_vectors(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    assert_allclose(type(MODELS[path.stem]).load(path).transform(TEXTS), expected, atol=1e-4)


@pytest.mark.parametrize("directory", sorted(FORMATS.glob("index-*")), ids=lambda directory: directory.name)
def test_stored_index_returns_its_results_and_syncs(directory, tmp_path):
    copy = shutil.copytree(directory, tmp_path / "copy")
    expected = json.loads((copy / "results.json").read_text())
    with Index.open(copy / "index") as index:
        results = collect_index_results(index)
        assert_allclose(results.pop("scores"), expected.pop("scores"), atol=1e-3)
        if not directory.name.startswith("index-1"):
            results["documents"] = omit_file_fields(results["documents"])
        assert results == expected
        with pytest.warns(UserWarning, match="more text"):
            result = Index.sync(copy / "index", retrain=True)
        assert (result.added, result.changed, result.removed, result.report.problems) == (0, 0, 0, [])
        assert omit_file_fields(collect_index_results(index)["documents"]) == expected["documents"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", sorted(FORMATS.glob("pickle-*/*.joblib")), ids=lambda path: path.stem)
def test_stored_pipeline_gives_its_vectors(path):
    pipeline, expected = joblib.load(path), json.loads(path.with_suffix(".json").read_text())
    for copy in (pipeline, pickle.loads(pickle.dumps(pipeline))):
        assert_allclose(copy.transform(TEXTS), expected, atol=1e-4)
    assert clone(pipeline).fit_transform(TEXTS * 400).shape == (800, 8)


def test_the_current_versions_have_fixtures():
    assert {path.stem for path in FORMATS.glob(f"model-{schema.FORMAT_VERSION}/*.model")} == MODELS.keys()
    assert (FORMATS / f"index-{index_schema.FORMAT_VERSION}" / "index" / FILE_NAME).exists()


def write_models(directory, rows):
    directory.mkdir()
    for name, model in MODELS.items():
        model.set_params(vector_size=8, epochs=3, max_features=150).fit(row["text"] for row in rows)
        model.save(directory / f"{name}.model")
        (directory / f"{name}.json").write_text(json.dumps(model.transform(TEXTS).tolist()))


def write_index(directory, rows):
    with tempfile.TemporaryDirectory() as name:
        temporary_directory = Path(name)
        (temporary_directory / "facts.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        Index.sync(temporary_directory / "index", [temporary_directory / "facts.jsonl"], vector_size=8)
        with Index.open(temporary_directory / "index") as index:
            index.remove([rows[0]["id"]])
            index.add([{"id": "by-hand", "text": "A dry desert with few rivers. " * 120}])
            results = collect_index_results(index)
            results["documents"] = omit_file_fields(results["documents"])
            (temporary_directory / "results.json").write_text(json.dumps(results))
        shutil.copytree(temporary_directory, directory, ignore=shutil.ignore_patterns(".gitignore"))


if __name__ == "__main__":
    passages = map(json.loads, get_corpus_path().read_text("utf-8").splitlines())
    short = [row for row in passages if row["topic"] in ("Climate", "Flag") and len(row["text"]) < 400]
    for write, target in (
        (write_models, f"model-{schema.FORMAT_VERSION}"),
        (write_index, f"index-{index_schema.FORMAT_VERSION}"),
    ):
        if not (FORMATS / target).exists():  # a released version's fixtures never change
            write(FORMATS / target, short[:30])
            print(f"Wrote {target}", file=sys.stderr)
