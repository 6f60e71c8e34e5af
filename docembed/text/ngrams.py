"""N-grams as byte strings of word ids, so that an `Interner` can look them up and count them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from docembed.kernels.jit import helper, tiered_kernel
from docembed.text.corpus import MAX_INTERPRETED_TOKENS, Corpus
from docembed.text.interning import PADDING, Interner, Spans
from docembed.utils.arrays import Ids, Longs

_ID_BYTES = 4
_NGRAMS_PER_BATCH = 1 << 18
_HASH_MULTIPLIER = np.uint64(0x9E3779B1)


class NgramCounts(NamedTuple):
    ngrams: Ids  # one row of word ids per n-gram
    counts: Longs


def intern_terms(terms: Ids) -> Interner:
    """A table in which the id of each row of `terms`, without its trailing -1s, is its index."""
    spans = _make_row_spans(terms)
    for column in terms.T[1:]:
        spans.edges[:, 1] -= _ID_BYTES * (column < 0)
    table = Interner(len(terms))
    table.add(spans)
    return table


def find_terms(table: Interner, corpus: Corpus, word_ids: Ids, min_n: int, max_n: int) -> Ids:
    """For each token and each n from `min_n` to `max_n`, the id of the n-gram that starts there, or UNKNOWN.

    `word_ids` maps the ids of `corpus` to those that the terms of `table` consist of.
    """
    words = np.empty(len(corpus.ids) + PADDING // _ID_BYTES, np.int32)
    edges = np.empty((len(corpus.ids), max_n - min_n + 1, 2), np.int64)
    _find_ngram_edges(corpus.ids, corpus.offsets, word_ids, min_n, words, edges)
    return table.find(Spans(edges.reshape(-1, 2), words.view(np.uint8)))


def partition_ngrams(table: Interner, corpus: Corpus, word_ids: Ids, n: int, bucket_count: int) -> Corpus:
    """Hash-partition the candidate n-grams. Document b of the result has the word ids of those in bucket b.

    By the Apriori rule, an n-gram can be frequent only if `table` has both of its (n - 1)-grams.
    """
    prefix_ids = find_terms(table, corpus, word_ids, n - 1, n - 1)
    offsets, ngrams = np.zeros(bucket_count + 2, np.int64), np.empty(n * len(corpus.ids), np.int32)
    _partition_ngrams(corpus.ids, corpus.offsets, word_ids, prefix_ids, n, offsets, ngrams)
    return Corpus(offsets[:-1], ngrams[: offsets[-1]], table.count)


def merge_ngram_counts(parts: Iterable[NgramCounts], n: int, min_count: int = 1) -> NgramCounts:
    """Each distinct n-gram once, with the sum of its counts, if that is at least `min_count`."""
    interner, totals = None, np.zeros(0, np.int64)
    for ngrams, counts in parts:
        interner = interner or Interner(min(len(ngrams), _NGRAMS_PER_BATCH) // 2)
        for start in range(0, len(ngrams), _NGRAMS_PER_BATCH):
            ids = interner.add(_make_row_spans(ngrams[start : start + _NGRAMS_PER_BATCH]))
            if interner.count > len(totals):
                totals = np.pad(totals, (0, max(interner.count - len(totals), len(totals))))
            np.add.at(totals, ids, counts[start : start + _NGRAMS_PER_BATCH])
    frequent = np.flatnonzero(totals >= max(min_count, 1))
    distinct = (interner or Interner(0)).data.view(np.int32).reshape(-1, n)
    return NgramCounts(distinct.take(frequent, axis=0), totals[frequent])


def _make_row_spans(rows: Ids) -> Spans:
    row_bytes = rows.shape[1] * _ID_BYTES
    starts = np.arange(0, len(rows) * row_bytes, row_bytes)
    words = np.concatenate([rows.ravel(), np.zeros(PADDING // _ID_BYTES, np.int32)])
    return Spans(np.column_stack([starts, starts + row_bytes]), words.view(np.uint8))


@tiered_kernel(MAX_INTERPRETED_TOKENS)
def _find_ngram_edges(ids: Ids, offsets: Longs, word_ids: Ids, min_n: int, words: Ids, edges: Longs) -> None:
    """An n-gram that contains an unknown word or crosses a document boundary gets an empty span."""
    for position in range(len(ids)):
        words[position] = word_ids[np.uint32(ids[position])]
    for document in range(1, len(offsets)):
        for index in range(edges.shape[1]):
            n, known_count = min_n + index, 0  # the consecutive known words from the current position on
            for position in range(offsets[document] - 1, offsets[document - 1] - 1, -1):
                p = np.uintp(position)
                known_count = (known_count + 1) * (words[p] >= 0)
                edges[p, index, 0] = _ID_BYTES * position
                edges[p, index, 1] = _ID_BYTES * (position + n * (n <= known_count))


@helper
def _get_bucket(ids: Ids, word_ids: Ids, position: int, n: int, bucket_count: int) -> int:
    value = np.uint32(0)
    for p in range(np.uintp(position), np.uintp(position + n)):
        value = np.uint32((np.uint64(value) + np.uint64(word_ids[np.uint32(ids[p])])) * _HASH_MULTIPLIER)
    return np.int64(value) * bucket_count >> 32  # type: ignore[return-value]


@tiered_kernel(MAX_INTERPRETED_TOKENS)
def _partition_ngrams(
    ids: Ids, offsets: Longs, word_ids: Ids, prefix_ids: Ids, n: int, bucket_offsets: Longs, ngrams: Ids
) -> None:
    """A counting sort. It overwrites `prefix_ids` with the bucket of each position, or -1."""
    bucket_count = len(bucket_offsets) - 2
    for document in range(1, len(offsets)):
        for position in range(offsets[document - 1], offsets[document]):
            p, bucket = np.uintp(position), -1
            if position + n <= offsets[document] and min(prefix_ids[p], prefix_ids[position + 1]) >= 0:
                bucket = _get_bucket(ids, word_ids, position, n, bucket_count)
                bucket_offsets[np.uintp(bucket + 2)] += n
            prefix_ids[p] = bucket
    for bucket in range(2, len(bucket_offsets)):
        bucket_offsets[bucket] += bucket_offsets[bucket - 1]
    for position in range(len(ids)):
        if prefix_ids[position] >= 0:
            cursor = np.uintp(prefix_ids[position] + 1)
            for index in range(n):
                word = word_ids[np.uint32(ids[np.uintp(position + index)])]
                ngrams[np.uintp(bucket_offsets[cursor] + index)] = word
            bucket_offsets[cursor] += n
