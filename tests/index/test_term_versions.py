from contextlib import contextmanager
from unittest.mock import patch

import pytest
import Stemmer
from index_helpers import copy_fixture, get_ids, open_read_only, read_all_bytes
from numpy.testing import assert_array_equal

from docembed import DocembedWarning, Index
from docembed.index.ingestion.writer import IndexWriter

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


@contextmanager
def install_other_stemmer():
    class TruncatingStemmer:
        def __init__(self, *_arguments):
            self.stemWords = lambda words: [word[:5] for word in words]

    with patch.object(Stemmer, "Stemmer", TruncatingStemmer), patch.object(Stemmer, "version", lambda: "0.1"):
        yield


def search_keyword(index):
    return sorted(get_ids(index.search("international", k=1000, mode="keyword")))


@pytest.mark.parametrize("auto_retrain", [False, True])
def test_stemmer_change_keeps_hits_and_vectors(factbook, tmp_path, auto_retrain):
    with (
        install_other_stemmer(),
        Index.build(tmp_path / "old", factbook[:300], auto_retrain=auto_retrain) as index,
    ):
        index.remove([factbook[1]["id"]])
        vectors = index.to_arrays()[1]
    with (
        open_read_only(),
        Index.open(tmp_path / "old") as index,
        pytest.warns(DocembedWarning, match="stemmer"),
    ):
        len(index)
    with (
        Index.open(tmp_path / "old") as index,
        Index.build(tmp_path / "new", factbook[:1] + factbook[2:300]) as new,
    ):
        assert search_keyword(index) == search_keyword(new) != []
        assert_array_equal(index.to_arrays()[1], vectors)
    assert Index.sync(tmp_path / "old").trained == auto_retrain
    assert not Index.sync(tmp_path / "old").trained


def test_format_1_with_other_stems_is_updated_or_reported(tmp_path):
    directory = copy_fixture("index-1", tmp_path) / "index"
    with install_other_stemmer():
        with open_read_only(), Index.open(directory) as index, pytest.warns(DocembedWarning, match="stemmer"):
            assert index.search("tropical", mode="keyword") == []
        with Index.open(directory) as index:
            assert index.search("tropical", mode="keyword")


def test_new_version_with_same_stems_does_not_retrain(rows, tmp_path):
    with patch.object(Stemmer, "version", lambda: "0.1"):
        Index.build(tmp_path, rows, epochs=1).close()
    assert not Index.sync(tmp_path).trained


def test_update_erases_words_that_format_1_left_in_model(rows, tmp_path):
    with (
        patch.object(Stemmer, "version", lambda: "0.1"),
        patch.object(IndexWriter, "_erase_model_words"),
        Index.build(tmp_path, [*rows, {"id": "a", "text": "quokka quokka"}], epochs=1) as index,
    ):
        index.remove(["a"])
    assert b"quokka" in read_all_bytes(tmp_path)
    assert not Index.sync(tmp_path).trained
    assert b"quokka" not in read_all_bytes(tmp_path)
