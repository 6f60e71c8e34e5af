"""Array type aliases, and utilities for row vectors and for arrays that offsets divide into segments."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ids = NDArray[np.int32]
Longs = NDArray[np.int64]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]


def compute_offsets(lengths: Ids | Longs | Flags | list[int]) -> Longs:
    """The start offset of each consecutive segment, followed by the end offset of the last."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=offsets[1:], dtype=np.int64)
    return offsets


def split_offsets(offsets: Longs, size: int) -> list[slice]:
    """Group consecutive segments into slices that hold about `size` elements each."""
    count = len(offsets) - 1
    if offsets[-1] - offsets[0] <= size:
        return [slice(0, count)] if count else []
    starts = np.unique(np.searchsorted(offsets, np.arange(offsets[0], offsets[-1], size))).tolist()
    return [slice(a, b) for a, b in zip(starts, [*starts[1:], count], strict=True) if a < b]


def normalize_rows(vectors: Floats, norm: str = "l2") -> Floats:
    """Scale each row to unit norm, in place. Zero rows are unchanged."""
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors)) if norm == "l2" else np.abs(vectors).sum(1)
    norms[norms == 0] = 1
    vectors /= norms[:, None]
    return vectors


def select_top_k(scores: Floats, k: int) -> Longs:
    """The indices of the `k` highest finite scores. Ties are ordered by index."""
    threshold = -np.inf
    if 0 < k < len(scores):
        # The k-th highest score of a sample is a cheap lower bound on the k-th highest overall.
        threshold = np.partition(scores[:: max(1, len(scores) // (256 * k))], -k)[-k]
    candidates = np.flatnonzero(scores >= threshold if threshold > -np.inf else scores > threshold)
    return candidates[np.argsort(-scores[candidates], kind="stable")[:k]]
