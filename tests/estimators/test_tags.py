from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, normalize

from docembed import Doc2Vec, DocembedError

TaggedDocument = namedtuple("TaggedDocument", "words tags")


def create_model(**settings):
    return Doc2Vec(vector_size=20, epochs=5, **settings)


@pytest.mark.parametrize("settings", [{}, {"refine": 0}, {"architecture": "dm"}], ids=str)
def test_tag_vector_is_the_mean_direction_of_its_documents(texts, labels, settings, tmp_path):
    tags = [[f"Topic {label}", "even"] if label % 2 == 0 else f"Topic {label}" for label in labels]
    model = create_model(**settings)
    vectors = model.fit_transform(texts, tags=tags)
    expected = normalize([vectors[labels == 1].mean(axis=0), vectors[labels % 2 == 0].mean(axis=0)])
    model.save(tmp_path / "model")
    for copy in (model, Doc2Vec.load(tmp_path / "model")):
        assert_allclose(copy.tag_vectors_[["Topic 1", "even"]], expected, atol=1e-5)
        assert {tag for tag, _ in copy.tag_vectors_.most_similar("even", k=2)} == {"Topic 0", "Topic 2"}


def test_documents_that_share_a_tag_are_drawn_together(texts, labels):
    def compute_similarity(**arguments):
        vectors = create_model(refine=30).fit_transform(texts, **arguments)
        return (vectors[labels == 0] @ vectors[labels == 1].T).mean()

    assert compute_similarity(tags=labels // 2) > compute_similarity() + 0.3


def test_y_is_ignored_and_a_pipeline_passes_tags(fitted, texts, labels):
    assert_array_equal(create_model().fit_transform(texts, labels), fitted.transform(texts))
    assert not hasattr(fitted, "tag_vectors_")
    pipeline = make_pipeline(create_model(), Normalizer()).fit(texts, doc2vec__tags=labels)
    assert sorted(pipeline[0].tag_vectors_) == ["0", "1", "2", "3"]


def test_tagged_documents_equal_texts_with_tags(texts, labels):
    documents = [
        TaggedDocument(text.split(), [int(label)]) for text, label in zip(texts, labels, strict=True)
    ]
    model = create_model().fit(iter(documents))
    assert_array_equal(model.transform(documents), create_model().fit_transform(texts, tags=labels))
    with pytest.raises(DocembedError, match="are tagged"):
        create_model().fit(documents, tags=labels)


@pytest.mark.parametrize("dtype", [float, "Int64", object])
def test_missing_values_are_no_tags(texts, labels, dtype):
    tags = pd.Series([None if label == 0 else label for label in labels], dtype=dtype)
    assert sorted(create_model().fit(texts, tags=tags).tag_vectors_) == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        (["a"], "tags has length 1, but there are 240"),
        ("ann", "tags is 'ann'"),
        (3, "tags is 3"),
        (np.eye(4)[np.arange(240) % 4], "indicator matrix"),
        (pd.DataFrame({"label": range(240)}), "is a table"),
        ([0.5] * 240, "tags has 0.5 at position 0"),
    ],
)
def test_invalid_tags_are_named(texts, tags, message):
    with pytest.raises(DocembedError, match=message):
        create_model().fit(texts, tags=tags)


def test_tags_match_exactly_and_integers_are_accepted(texts):
    vectors = create_model().fit(texts, tags=["C", "C++", 1, 5] * 60).tag_vectors_
    for tag in ("C#", "c", "C-1", "1.5", -1):
        with pytest.raises(KeyError, match="No document had the tag"):
            vectors[tag]
    assert 1 in vectors
    assert_array_equal(vectors[[1, np.int64(5)]], vectors[["1", "5"]])
    assert vectors.most_similar(1, 5) == vectors.most_similar("1", "5")
    assert vectors.similarity(1, 5) == vectors.similarity("1", "5")
