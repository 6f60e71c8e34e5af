import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from docembed.text.corpus import Corpus
from docembed.training.architectures import windows
from docembed.training.architectures.contexts import compute_window_means


def generate_windows(lengths, window_size, shrink=False, keep_probability=1.0, seed=1):
    """Each token's word ID equals its position in the corpus."""
    count = sum(lengths)
    corpus = Corpus(np.cumsum([0, *lengths]), np.arange(count, dtype=np.int32), count)
    source = windows.create_window_source(
        corpus, np.full(count, keep_probability, np.float32), window_size, shrink, 128
    )
    return windows.sample_windows(source, np.arange(len(source.owners)), seed, None)


def select_words(examples, selection, window_size):
    return windows.select_words(examples, selection, window_size, np.empty(0, np.float32), None)


def convert_bags_to_lists(bags):
    return [part.tolist() for part in np.split(bags.ids, bags.offsets[1:])[:-1]]


@given(st.lists(st.integers(0, 700), min_size=1, max_size=4), st.integers(1, 8), st.sampled_from([1, 0.3]))
def test_windows_cross_pieces_but_never_documents(lengths, window_size, keep_probability):
    examples = generate_windows(lengths, window_size, keep_probability=keep_probability)
    centers = select_words(examples, windows.CENTER, window_size).ids
    assert keep_probability < 1 or centers.tolist() == list(range(sum(lengths)))
    expected, expected_ordered = [], []
    for document in np.split(centers, np.searchsorted(centers, np.cumsum(lengths))):
        for i in range(len(document)):
            expected.append([*document[max(i - window_size, 0) : i], *document[i + 1 : i + window_size + 1]])
            expected_ordered += [
                [document[j]] if j != i and 0 <= j < len(document) else []
                for j in range(i - window_size, i + window_size + 1)
            ]
    assert convert_bags_to_lists(select_words(examples, windows.NEIGHBORS, window_size)) == expected
    if len(centers):
        words = np.random.default_rng(0).standard_normal((sum(lengths), 16), np.float32)
        means = [words[ids].mean(axis=0) if ids else np.zeros(16) for ids in expected]
        assert_allclose(compute_window_means(examples, words, None), means, atol=1e-4)
    assert convert_bags_to_lists(select_words(examples, windows.ORDERED, window_size)) == expected_ordered


def test_window_sizes_are_uniform_and_subsampling_matches_probability():
    examples = generate_windows([40_000], 5, shrink=True, keep_probability=0.5)
    assert len(examples.centers) == pytest.approx(20_000, rel=0.02)
    assert_allclose(
        np.bincount(examples.centers - examples.starts)[1:] / len(examples.centers), [0.2] * 5, atol=0.01
    )
