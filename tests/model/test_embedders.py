from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from docembed import Doc2Vec, DocembedWarning
from docembed.model import embedders


@pytest.mark.parametrize("ngram_range", [(1, 1), (1, 2)])
def test_refined_vector_is_the_weighted_mean_of_term_vectors(texts, ngram_range):
    estimator = Doc2Vec(vector_size=20, epochs=2, ngram_range=ngram_range, norm=None).fit(texts)
    model, words = estimator.model_, texts[0].split()
    terms = Counter([*words, *map(" ".join, pairwise(words))])
    rows = {
        estimator.vocabulary_[term]: count for term, count in terms.items() if term in estimator.vocabulary_
    }
    weights = (
        np.sqrt(list(rows.values())) * (model.term_weights.keep * model.term_weights.importance)[list(rows)]
    )
    expected = np.average(model.input_vectors[list(rows)], axis=0, weights=weights)
    assert_allclose(estimator.transform(texts[:1])[0], expected, atol=1e-5)


def test_interpreted_and_compiled_embedding_give_the_same_bits(fitted, texts, monkeypatch):
    documents = [f"{text} zorblax" for text in texts]
    compiled = fitted.transform(documents * 10)[:20]
    monkeypatch.setattr(embedders, "_add_vectors", embedders._add_vectors.py_func)
    assert_array_equal(fitted.transform(documents[:20]), compiled)


@pytest.mark.parametrize("ngram_range", [(1, 1), (1, 2)])
def test_unknown_words_count_unless_no_word_is_known(factbook, ngram_range):
    model = Doc2Vec(epochs=3, ngram_range=ngram_range).fit(row["text"] for row in factbook[:800])
    first, second, third = model.transform(
        ["Zorblax floods in spring", "Quuxmatic floods in spring", "in spring ZORBLAX floods"]
    )
    assert 0.5 < first @ second < 0.99
    assert first @ third > first @ second
    with pytest.warns(DocembedWarning, match="zero vector"):
        assert not model.transform(["Zorblax Quuxmatic"]).any()


def test_words_beyond_max_features_are_ignored(texts):
    model = Doc2Vec(vector_size=20, epochs=2, max_features=50).fit(texts)
    assert_array_equal(*model.transform(["c1 c2", "c1 c2 zorblax"]))


def test_small_transform_compiles_nothing(fitted, texts, python, tmp_path):
    fitted.save(tmp_path / "model")
    script = """
import sys
from numba.core import event
from docembed import Doc2Vec
with event.install_recorder("numba:compile") as recorder:
    print(Doc2Vec.load("model").transform(sys.argv[1:]).tobytes().hex(), len(recorder.buffer))
"""
    output = python(script, *texts[:20], NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    assert output.split() == [fitted.transform(texts[:20]).tobytes().hex(), "0"]
