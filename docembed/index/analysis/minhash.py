"""Grouping texts by their word pairs: MinHash buckets propose links, and exact comparisons confirm them.

LSH libraries return every pair of a bucket, which is quadratic for copies of one text or one footer. Here
a document is compared with a bounded number of its bucket's members, and never within its own group.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from docembed.kernels.jit import helper, kernel, template
from docembed.text.corpus import Corpus
from docembed.utils.arrays import Bytes, Floats, Ids, Longs, compute_offsets, split_offsets

Hashes = NDArray[np.uint32]

_SIGNATURE_SIZE, _MAX_BAND_SIZE = 256, 8
_MISS_RATE = 1e-3  # for a pair at the minimum overlap, in buckets of at most `_WINDOW_SIZE` other members
_WINDOW_SIZE = 16
_MAX_REJECTIONS = 32
_ESTIMATE_MARGIN = 0.125  # four standard deviations of a signature's estimate of the Jaccard index
_MIN_SECTION_LENGTH, _MIN_SECTION_FRACTION = 8, 0.2
_SHARED_PAIR_PENALTY = 0.5  # below 1, since different texts on one subject share some pairs
_TOLERANCE = 1e-5
_CHUNK_SIZE = 1 << 18
_MULTIPLIER = 0x9E3779B97F4A7C15


class LinkCriteria(NamedTuple):
    """An overlap is the number of shared word pairs, divided by the geometric mean of the two counts."""

    min_cosine: float
    min_overlap: float
    sufficient_overlap: float  # links two documents whatever their cosine

    @staticmethod
    def from_threshold(threshold: float) -> LinkCriteria:
        distance = 1 - float(threshold)
        limits = 1 - distance, max(1 - 4 * distance, 0.6), max(1 - 2 * distance, 0.9)
        return LinkCriteria(limits[0] - _TOLERANCE, limits[1] - 1e-12, limits[2] - 1e-12)


class _WordPairs(NamedTuple):
    """The hashes of each document's word pairs: in text order, and as a sorted set."""

    offsets: Longs
    hashes: Hashes
    set_offsets: Longs
    sets: Hashes


class _Screening(NamedTuple):
    """Decides which pairs are compared exactly. An agreement is the number of equal signature values."""

    signatures: Bytes
    min_agreement: int
    rejected_rows: Ids  # for each row, the first rows that it failed to link with, padded with -1
    max_rejected_agreements: Ids


def label_duplicates(corpus: Corpus, vectors: Floats, criteria: LinkCriteria) -> Longs:
    """For each document, the lowest row that it is linked with. A document without tokens has no links."""
    pairs, parents = _extract_word_pairs(corpus), np.arange(len(corpus))
    random = np.random.default_rng(0)
    multipliers = (random.integers(1 << 32, size=_SIGNATURE_SIZE) | 1).astype(np.uint32)
    signatures, set_hashes = (
        np.empty((len(corpus), _SIGNATURE_SIZE), np.uint8),
        np.zeros(len(corpus), np.int64),
    )
    _compute_signatures(pairs, multipliers, np.empty_like(multipliers), signatures, set_hashes)
    min_jaccard = criteria.min_overlap / (2 - criteria.min_overlap)  # for equal lengths
    screening = _Screening(
        signatures,
        int((criteria.min_overlap**2 - _ESTIMATE_MARGIN) * _SIGNATURE_SIZE),  # for any lengths
        np.full((len(corpus), _MAX_REJECTIONS), -1, np.int32),
        np.zeros(len(corpus), np.int32),
    )
    rows = np.flatnonzero(corpus.lengths)
    for keys, bucket_shift in _generate_keys(signatures, set_hashes, min_jaccard):
        rows = random.permutation(rows)  # equal keys get other neighbors in each band
        rows = rows[np.argsort(keys[rows])]
        buckets = keys[rows] >> bucket_shift
        _link_neighbors(rows, buckets, screening, pairs, vectors, criteria, parents)
    while not np.array_equal(grandparents := parents[parents], parents):
        parents = grandparents
    return parents


def _extract_word_pairs(corpus: Corpus) -> _WordPairs:
    """The first and the last word are also paired with the boundary, so a single word has pairs."""
    offsets = compute_offsets(corpus.lengths + 1)
    hashes, sets = np.empty(offsets[-1], np.uint32), np.empty(offsets[-1], np.uint32)
    _hash_word_pairs(corpus.offsets, corpus.ids, hashes)
    set_offsets = np.zeros_like(offsets)
    for chunk in split_offsets(offsets, _CHUNK_SIZE):
        rows = np.arange(chunk.start, chunk.stop)
        keys = np.repeat(rows << 32, offsets[rows + 1] - offsets[rows])
        keys |= hashes[offsets[chunk.start] : offsets[chunk.stop]]
        keys.sort()
        keys = keys[np.append(True, keys[1:] != keys[:-1])]
        start = set_offsets[chunk.start]
        sets[start : start + len(keys)] = keys.astype(np.uint32)
        set_offsets[rows + 1] = start + np.searchsorted(keys, (rows + 1) << 32)
    return _WordPairs(offsets, hashes, set_offsets, sets)


def _generate_keys(signatures: Bytes, set_hashes: Longs, min_jaccard: float) -> Iterator[tuple[Longs, int]]:
    """For each band, the documents' sort keys, and the number of low bits that only order a bucket.

    Those bits are further MinHash values, so similar documents are adjacent in an oversized bucket.
    """
    yield set_hashes, 0  # equal sets are never missed
    last_start = _SIGNATURE_SIZE - _MAX_BAND_SIZE
    band_size = next(
        size
        for size in range(_MAX_BAND_SIZE, 0, -1)
        if math.pow(1 - min_jaccard**size, last_start // size + 1) <= _MISS_RATE
    )
    for start in range(0, last_start + 1, band_size):
        keys = signatures[:, start : start + _MAX_BAND_SIZE].copy().view(">i8")
        yield keys.ravel().astype(np.int64), 8 * (_MAX_BAND_SIZE - band_size)


@helper
def _mix_bits(value: int) -> np.uint64:
    mixed = np.uint64(value) * np.uint64(_MULTIPLIER)
    return (mixed ^ mixed >> np.uint64(32)) * np.uint64(_MULTIPLIER)


@kernel
def _hash_word_pairs(offsets: Longs, ids: Ids, hashes: Hashes) -> None:
    for row in range(len(offsets) - 1):
        previous = 0
        for offset in range(offsets[row], offsets[row + 1] + 1):
            current = ids[offset] + 1 if offset < offsets[row + 1] else 0
            hashes[offset + row] = _mix_bits(previous << 32 | current) >> np.uint64(32)
            previous = current


@kernel
def _compute_signatures(
    pairs: _WordPairs, multipliers: Hashes, minima: Hashes, signatures: Bytes, set_hashes: Longs
) -> None:
    """b-bit MinHash with b = 8, and a hash of each whole set."""
    for row in range(len(signatures)):
        minima[:] = 0xFFFFFFFF
        for pair in _get_set(pairs, row):
            set_hashes[row] ^= np.int64(_mix_bits(pair))
            for column in range(len(minima)):
                minima[column] = min(minima[column], np.uint32(pair * multipliers[column]))
        for column in range(len(minima)):
            signatures[row, column] = _mix_bits(minima[column]) >> np.uint64(56)


@kernel
def _link_neighbors(
    rows: Longs,
    buckets: Longs,
    screening: _Screening,
    pairs: _WordPairs,
    vectors: Floats,
    criteria: LinkCriteria,
    parents: Longs,
) -> None:
    """Compare each of `rows` with its predecessors in the bucket. `parents` is a union-find forest."""
    for position in range(1, len(rows)):
        for other in range(position - 1, max(position - _WINDOW_SIZE, 0) - 1, -1):
            if buckets[other] != buckets[position]:
                break
            first, second = rows[position], rows[other]
            first_root, second_root = _find_root(parents, first), _find_root(parents, second)
            if first_root == second_root:
                continue
            agreement = _count_equal(screening.signatures[first], screening.signatures[second])
            if not _should_compare(screening, first, second, agreement):
                continue
            if _is_linked(pairs, vectors, criteria, first, second):
                parents[max(first_root, second_root)] = min(first_root, second_root)
            else:
                _record_rejection(screening, first, second, agreement)
                _record_rejection(screening, second, first, agreement)


@helper
def _should_compare(screening: _Screening, first: int, second: int, agreement: int) -> bool:
    """After `_MAX_REJECTIONS`, as among texts with one footer, a row accepts only closer candidates."""
    if agreement < screening.min_agreement:
        return False
    for row, other_row in ((first, second), (second, first)):
        if screening.rejected_rows[row, -1] < 0:
            return other_row not in screening.rejected_rows[row]
    limit = min(screening.max_rejected_agreements[first], screening.max_rejected_agreements[second])
    return bool(agreement > limit or agreement == _SIGNATURE_SIZE)


@helper
def _record_rejection(screening: _Screening, row: int, other_row: int, agreement: int) -> None:
    screening.max_rejected_agreements[row] = max(screening.max_rejected_agreements[row], agreement)
    for column in range(_MAX_REJECTIONS):
        if screening.rejected_rows[row, column] < 0:
            screening.rejected_rows[row, column] = other_row
            return


@helper
def _find_root(parents: Longs, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@helper
def _count_equal(first: Bytes, second: Bytes) -> int:
    count = 0
    for column in range(len(first)):
        count += first[column] == second[column]
    return count


@helper
def _is_linked(pairs: _WordPairs, vectors: Floats, criteria: LinkCriteria, first: int, second: int) -> bool:
    overlap = _compute_overlap(_get_set(pairs, first), _get_set(pairs, second))
    if overlap >= criteria.sufficient_overlap:
        return True
    if overlap < criteria.min_overlap:
        return False
    cosine = 0.0
    for column in range(vectors.shape[1]):
        cosine += vectors[first, column] * vectors[second, column]
    return cosine >= criteria.min_cosine and not (
        _has_distinct_section(pairs, first, second) and _has_distinct_section(pairs, second, first)
    )


@template
def _get_set(pairs: _WordPairs, row: int) -> Hashes:
    return pairs.sets[pairs.set_offsets[row] : pairs.set_offsets[row + 1]]


@helper
def _compute_overlap(first: Hashes, second: Hashes) -> float:
    i = j = shared_count = 0
    while i < len(first) and j < len(second):
        a, b = first[i], second[j]
        shared_count += a == b
        i += a <= b
        j += b <= a
    return shared_count / math.sqrt(len(first) * len(second))


@helper
def _has_distinct_section(pairs: _WordPairs, row: int, other_row: int) -> bool:
    """Whether `row` has a long run of pairs that are mostly absent from `other_row` (maximum subarray).

    Edits are scattered, but texts that only share a header or footer each have such a run.
    """
    hashes, other_set = pairs.hashes[pairs.offsets[row] : pairs.offsets[row + 1]], _get_set(pairs, other_row)
    limit, excess = max(_MIN_SECTION_LENGTH, _MIN_SECTION_FRACTION * len(hashes)), 0.0
    for pair in hashes:
        position = min(np.searchsorted(other_set, pair), len(other_set) - 1)
        excess = max(excess + (-_SHARED_PAIR_PENALTY if other_set[position] == pair else 1), 0)
        if excess > limit:
            return True
    return False
