import pickle
from copy import copy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from docembed import Doc2Vec, DocembedError, Word2Vec
from docembed.testing import generate_topic_corpus

ESTIMATORS = [
    Doc2Vec(),
    Doc2Vec(ngram_range=(1, 2)),
    Doc2Vec(loss="hierarchical-softmax"),
    Doc2Vec(refine=0),
    Doc2Vec(architecture="dm"),
    Word2Vec(),
    Word2Vec(architecture="cbow", loss="hierarchical-softmax"),
]


def select_topics(first, stop, seed=0):
    texts, labels = generate_topic_corpus(720, 6, seed)
    rows = np.flatnonzero((first <= labels) & (labels < stop))
    return [texts[row] for row in rows], labels[rows]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_update_learns_new_words_and_keeps_old_vectors(estimator, tmp_path):
    (old_texts, _), (new_texts, new_labels) = select_topics(0, 4), select_topics(4, 6)
    model = clone(estimator).set_params(vector_size=32).fit(old_texts)
    old_vectors, old_vocabulary = model.transform(old_texts), model.vocabulary_
    model.partial_fit(new_texts)
    assert "t5w0" in model.vocabulary_.keys() - old_vocabulary.keys()
    assert old_vocabulary.items() <= model.vocabulary_.items()
    assert np.vecdot(model.transform(old_texts), old_vectors).mean() > 0.95
    unseen_texts, unseen_labels = select_topics(4, 6, seed=1)
    vectors = model.transform(unseen_texts)
    assert (
        new_labels[(vectors @ model.transform(new_texts).T).argmax(axis=1)] == unseen_labels
    ).mean() > 0.95
    model.save(tmp_path / "model")
    assert_array_equal(type(model).load(tmp_path / "model").transform(unseen_texts), vectors)


def test_first_call_equals_fit(fitted, texts):
    assert_array_equal(clone(fitted).partial_fit(texts).transform(texts), fitted.transform(texts))


@pytest.mark.parametrize("estimator", [Doc2Vec(), Doc2Vec(refine=0), Word2Vec()], ids=str)
@pytest.mark.parametrize("document", ["zorblax", "zorblax quuxmatic c1", "c1 c2"])
def test_update_with_one_document(texts, estimator, document):
    model = clone(estimator).set_params(vector_size=20, epochs=2).fit(texts).partial_fit([document])
    assert set(document.split()) <= model.vocabulary_.keys()
    assert np.isfinite(model.transform([document, *texts])).all()


def test_update_adds_tags_and_respects_max_features(texts):
    model = Doc2Vec(vector_size=20, epochs=2, max_features=150).fit(texts, tags=["old"] * len(texts))
    new_texts, _ = select_topics(4, 6)
    with pytest.warns(UserWarning, match="not added, because of max_features=150"):
        model.partial_fit(new_texts, tags=["new"] * len(new_texts))
    assert model.tag_vectors_.words == ["old", "new"]
    assert len(model.vocabulary_) == 150


@pytest.mark.parametrize(
    ("settings", "documents", "tags", "message"),
    [
        ({}, ["new words", None], None, "position 1"),
        ({}, ["new words"], ["a", "b"], "tags has length 2"),
        ({"loss": "hierarchical-softmax", "refine": 0}, ["new words"], None, "loss='auto'"),
    ],
)
def test_failed_update_leaves_the_model_unchanged(texts, settings, documents, tags, message):
    model = Doc2Vec(vector_size=20, epochs=2, **settings).fit(texts)
    before = pickle.dumps(model)
    with pytest.raises(DocembedError, match=message):
        model.partial_fit(documents, tags=tags)
    assert pickle.dumps(model) == before


def test_interrupted_update_leaves_the_model_unchanged(texts, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    model = Doc2Vec(vector_size=20, epochs=2).fit(texts)
    before = pickle.dumps(model)
    monkeypatch.setattr("docembed.training.loop.History.record", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(select_topics(4, 6)[0])
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("documents", [[], ["", " "]])
def test_empty_batch_changes_nothing(fitted, documents):
    assert copy(fitted).partial_fit(documents).model_ is fitted.model_


@pytest.mark.parametrize(
    "change", [{"vector_size": 64}, {"refine": 0}, {"stemmer": "english"}, {"epochs": -1}], ids=str
)
def test_update_refuses_a_setting_that_it_cannot_apply(fitted, change):
    with pytest.raises(DocembedError, match=next(iter(change))):
        copy(fitted).set_params(**change).partial_fit(["new words"])


def test_update_applies_changed_settings(fitted):
    documents = ["zorblax c1 zorblax c2", "quuxmatic c3 c1", "t0w1 t0w2 c1", "t1w1 t1w2"]
    default, longer = (
        copy(fitted).set_params(refine=epochs).partial_fit(documents) for epochs in ("auto", 30)
    )
    assert not np.array_equal(default.transform(documents), longer.transform(documents))
    vocabulary = copy(fitted).set_params(min_count=2).partial_fit(documents).vocabulary_
    assert vocabulary.keys() - fitted.vocabulary_.keys() == {"zorblax"}


@pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")
@pytest.mark.parametrize("name", ["ngrams", "dbow-whitened", "dbow-words", "cosine"])
def test_model_of_format_1_can_be_updated(name):
    model = Doc2Vec.load(Path(__file__).parents[1] / "formats" / "model-1" / f"{name}.model")
    expected = model.transform(["the flag of the"])
    model.set_params(max_features=None).partial_fit(["zorblax in quuxmatic", "zorblax and others"])
    assert "zorblax" in model.vocabulary_
    assert_allclose(model.transform(["the flag of the"]), expected, atol=1e-3)
