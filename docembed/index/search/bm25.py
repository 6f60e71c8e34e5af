"""BM25 scores from the inverted index."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from docembed.index.storage.inverted_index import PostingList, Postings
from docembed.index.storage.snapshot import Snapshot
from docembed.kernels.jit import tiered_kernel
from docembed.utils.arrays import Flags, Floats, Ids

_K1, _B = 1.5, 0.75
_MAX_INTERPRETED_POSTINGS = 5000  # so that a search of a small index does not import numba


class WeightedTerm(NamedTuple):
    postings: PostingList
    weight: float = 1.0
    is_optional: bool = False  # it adds to the score, but is not part of `all_terms_mask`


class KeywordMatch(NamedTuple):
    scores: Floats  # for each slot; positive exactly where a term occurs
    all_terms_mask: Flags  # the slots that contain every term


class Bm25Scorer:
    def __init__(self, snapshot: Snapshot) -> None:
        self._inverted_index = snapshot.inverted_index
        self._passage_count = int(snapshot.occupied_mask.sum())
        lengths = snapshot.passages["length"].astype(np.int64)
        mean_length = max(int(lengths.sum()), 1) / max(self._passage_count, 1)
        self._length_norms = (_K1 * (1 - _B + _B * lengths / mean_length)).astype(np.float32)

    def match_terms(self, terms: Iterable[WeightedTerm]) -> KeywordMatch:
        scores, match_counts = np.zeros_like(self._length_norms), np.zeros(len(self._length_norms), np.int32)
        term_count = 0
        for blocks, term_weight, is_optional in terms:
            weight, increment = (
                term_weight * self.compute_postings_idf(blocks) * (_K1 + 1),
                int(not is_optional),
            )
            term_count += increment
            for slots, postings in blocks:
                _add_term(
                    postings, weight, increment, self._length_norms[slots], scores[slots], match_counts[slots]
                )
        return KeywordMatch(scores, match_counts == max(term_count, 1))

    def compute_mask(self, *terms: PostingList) -> Flags:
        """The slots that contain all `terms`."""
        return self.match_terms(map(WeightedTerm, terms)).all_terms_mask

    def compute_idf(self, term: str) -> float:
        return self.compute_postings_idf(self._inverted_index.read_postings(term))

    def compute_postings_idf(self, blocks: PostingList) -> float:
        frequency = count_postings(blocks)
        return math.log1p((self._passage_count - frequency + 0.5) / (frequency + 0.5))


def get_scorer(snapshot: Snapshot) -> Bm25Scorer:
    return snapshot.get_cached(Bm25Scorer, lambda: Bm25Scorer(snapshot))


def count_postings(blocks: PostingList) -> int:
    return sum(len(postings) for _, postings in blocks)


def merge_postings(lists: Iterable[PostingList]) -> PostingList:
    """The postings of several terms as those of one: the counts of a slot are added."""
    parts: dict[int, list[Postings]] = {}
    slot_ranges = {}
    for blocks in lists:
        for slots, postings in blocks:
            parts.setdefault(slots.start, []).append(postings)
            slot_ranges[slots.start] = slots
    return [(slot_ranges[start], _merge_block(block_parts)) for start, block_parts in parts.items()]


def _merge_block(parts: list[Postings]) -> Postings:
    if len(parts) == 1:
        return parts[0]
    postings = np.concatenate(parts)
    merged = postings[: _add_duplicates(postings, np.zeros(1 << 16, np.int32))]
    merged.flags.writeable = False  # as stored postings are, so that `_add_term` is compiled once
    return merged


@tiered_kernel(_MAX_INTERPRETED_POSTINGS)
def _add_duplicates(postings: Postings, row_numbers: Ids) -> int:
    """Merge the rows of equal offset in place. Return the number of rows that remain."""
    count = 0
    for p in range(len(postings)):
        offset, term_count = int(postings[p, 0]), int(postings[p, 1])
        row = int(row_numbers[offset]) - 1
        if row < 0:
            row, row_numbers[offset] = count, count + 1
            count += 1
        else:
            term_count += int(postings[row, 1])
        postings[row, 0], postings[row, 1] = offset, min(term_count, 0xFFFF)
    return count


@tiered_kernel(_MAX_INTERPRETED_POSTINGS)
def _add_term(
    postings: Postings, weight: float, increment: int, length_norms: Floats, scores: Floats, counts: Ids
) -> None:
    for p in range(len(postings)):
        offset, count = postings[p, 0], np.float32(postings[p, 1])
        if offset < len(scores):  # false only in a damaged file
            scores[offset] += np.float32(weight) * count / (count + length_norms[offset])
            counts[offset] += increment
