import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax
from sklearn.preprocessing import normalize

from docembed import Doc2Vec
from docembed.testing import assert_gradient, to_dense_gradient
from docembed.text.corpus import Corpus
from docembed.training import refinement
from docembed.utils.arrays import compute_offsets

TERM_COUNT = 30


def generate_data(lengths, tags=None):
    rng = np.random.default_rng(0)
    corpus = Corpus(
        compute_offsets(lengths), rng.integers(TERM_COUNT, size=sum(lengths), dtype=np.int32), TERM_COUNT
    )
    return corpus, refinement.create_refinement_data(
        corpus, rng.uniform(0.5, 2, TERM_COUNT).astype(np.float32), tags
    )


def sample_counts(data, seed):
    """Each view's term counts, recovered from its weights."""
    views = refinement.sample_views(data, np.arange(len(data.documents)), seed, None)
    counts = np.zeros((2 * len(data.documents), TERM_COUNT))
    counts[views.owners(), views.ids] = (views.weights / data.term_weights[views.ids]) ** 2
    return np.split(counts.round(), 2)


def count_terms(corpus):
    return np.array(
        [np.bincount(ids, minlength=TERM_COUNT) for ids in np.split(corpus.ids, corpus.offsets[1:-1])]
    )


@given(st.lists(st.integers(0, 60), min_size=1, max_size=8), st.integers(0, 1000))
def test_views_partition_each_document(lengths, seed):
    corpus, data = generate_data(lengths)
    spans, complements = sample_counts(data, seed)
    assert_array_equal(spans + complements, count_terms(corpus)[np.array(lengths) > 1])
    assert (spans.sum(axis=1) >= 1).all()
    assert (spans.sum(axis=1) <= complements.sum(axis=1)).all()


def test_second_view_may_be_another_document_with_the_tag():
    tags = Corpus(np.array([0, 1, 1, 2, 3]), np.array([0, 0, 1], np.int32), 2)
    corpus, data = generate_data([20, 30, 40, 50], tags)
    documents = count_terms(corpus)
    seconds = np.array([sample_counts(data, seed)[1] for seed in range(400)])
    matches = (seconds[:, :, None] == documents).all(axis=3).mean(axis=0)
    expected = np.zeros((4, 4))
    expected[0, 2] = expected[2, 0] = refinement.TAG_PROBABILITY / 2
    assert_allclose(matches, expected, atol=0.06)


@pytest.mark.parametrize("document_count", [2, 5, 37])
def test_loss_matches_numpy_and_gradient_matches_finite_differences(document_count):
    _, data = generate_data([12] * document_count)
    views = refinement.sample_views(data, np.arange(document_count), 3, None)
    vectors = np.random.default_rng(1).standard_normal((TERM_COUNT, 32), np.float32)
    loss, gradient = refinement.compute_gradients(vectors, views, None)
    matrix = np.zeros((2 * document_count, TERM_COUNT))
    matrix[views.owners(), views.ids] = views.weights

    def compute_loss(point):
        spans, complements = np.split(normalize(matrix @ point), 2)
        logits = spans @ complements.T / refinement.TEMPERATURE
        return -np.trace(log_softmax(logits, axis=0) + log_softmax(logits, axis=1))

    assert loss == pytest.approx(compute_loss(vectors), rel=1e-4)
    assert_gradient(compute_loss, vectors, to_dense_gradient([gradient], vectors.shape))


def test_compiled_refinement_equals_interpreted_on_any_thread_count(factbook, monkeypatch):
    def fit(n_jobs):
        model = Doc2Vec(vector_size=20, epochs=1, refine=2, n_jobs=n_jobs)
        return model.fit_transform([row["text"] for row in factbook], tags=[row["topic"] for row in factbook])

    monkeypatch.setattr("os.process_cpu_count", lambda: 8)
    expected = fit(1)
    monkeypatch.setattr(refinement, "MIN_COMPILED_TASKS", 0)
    for n_jobs in (1, 2, 8):
        assert_array_equal(fit(n_jobs), expected)
