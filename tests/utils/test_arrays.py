import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from docembed.utils.arrays import compute_offsets, select_top_k, split_offsets


@given(st.lists(st.integers(0, 9)), st.integers(1, 20))
def test_split_offsets_covers_each_segment_once(lengths, size):
    assert [
        i for part in split_offsets(compute_offsets(lengths), size) for i in range(len(lengths))[part]
    ] == list(range(len(lengths)))


@given(st.integers(0, 1000), st.integers(1, 3000), st.integers(1, 20), st.floats(0, 1))
def test_select_top_k_matches_full_sort(seed, count, k, excluded_fraction):
    rng = np.random.default_rng(seed)
    scores = np.where(rng.random(count) < excluded_fraction, -np.inf, rng.integers(500, size=count))
    expected = [i for i in np.argsort(-scores, kind="stable") if np.isfinite(scores[i])][:k]
    assert list(select_top_k(scores.astype(np.float32), k)) == expected
