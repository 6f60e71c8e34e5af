"""Counting words and n-grams, and choosing the vocabulary from the counts."""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from docembed.errors import DocembedError, EmptyVocabularyError, Parameter
from docembed.kernels.thread_pool import ThreadPool
from docembed.text.corpus import concatenate_corpora
from docembed.text.interning import UNKNOWN
from docembed.text.ngrams import NgramCounts, merge_ngram_counts, partition_ngrams
from docembed.text.tokenizer import Tokens, merge_word_lists
from docembed.text.vocabulary import Vocabulary
from docembed.utils.arrays import Ids, Longs

_TOKENS_PER_TASK = 1 << 18
# Buckets are small, for parallelism and cache locality, until there are enough of them.
_MIN_TOKENS_PER_BUCKET, _TOKENS_PER_BUCKET = 1 << 18, 1 << 21
_MAX_SMALL_BUCKETS, _MAX_BUCKETS = 128, 1 << 16


class WordCounts(NamedTuple):
    words: list[str]
    counts: Longs
    document_count: int

    @staticmethod
    def from_tokens(tokens: Tokens, pool: ThreadPool | None = None) -> WordCounts:
        return WordCounts(tokens.words, tokens.corpus.counts(pool), len(tokens.corpus))

    @staticmethod
    def merge(parts: Sequence[WordCounts]) -> WordCounts:
        words, ids = merge_word_lists([part.words for part in parts])
        counts = np.zeros(len(words), np.int64)
        for part, part_ids in zip(parts, ids, strict=True):
            counts[part_ids] += part.counts
        return WordCounts(words, counts, sum(part.document_count for part in parts))

    @property
    def token_count(self) -> int:
        return int(self.counts.sum())

    @property
    def mean_length(self) -> float:
        return self.token_count / max(self.document_count, 1)


# (the frequent terms of up to n - 1 words, bucket_count, min_count) -> each bucket's frequent n-grams.
NgramCounter = Callable[[Vocabulary, int, int], Iterable[NgramCounts]]


class NgramBuckets:
    """The candidate n-grams for a vocabulary, hash-partitioned into buckets that are counted independently.

    Most n-grams occur once, so counting all together would take memory in proportion to the corpus.
    """

    def __init__(self, tokens: Tokens, known: Vocabulary, bucket_count: int, pool: ThreadPool) -> None:
        self._n, self._bucket_count = known.terms.shape[1] + 1, bucket_count
        table, word_ids = known.term_table, known.get_word_ids(tokens.words)
        parts = tokens.corpus.split_documents(max(_TOKENS_PER_TASK, 256 * bucket_count))
        buckets = pool.stream(
            lambda part: partition_ngrams(table, part, word_ids, self._n, bucket_count), parts
        )
        self._buckets = concatenate_corpora(buckets, pool)  # `bucket_count` documents for each part

    def __sizeof__(self) -> int:
        return self._buckets.ids.nbytes

    def count(self, bucket: int, min_count: int = 1) -> NgramCounts:
        documents = np.arange(bucket, len(self._buckets), self._bucket_count)
        ngrams = self._buckets.take_documents(documents).ids.reshape(-1, self._n)
        ones = np.broadcast_to(np.int64(1), len(ngrams))
        return merge_ngram_counts([NgramCounts(ngrams, ones)], self._n, min_count)


def build_vocabulary(
    word_counts: WordCounts,
    count_ngrams: NgramCounter,
    min_count: int,
    ngram_range: tuple[int, int] = (1, 1),
    max_features: int | None = None,
) -> Vocabulary:
    min_n, max_n = ngram_range
    frequent = np.flatnonzero(word_counts.counts >= max(min_count, 1))
    words = [word_counts.words[word] for word in frequent.tolist()]
    terms, counts = np.arange(len(words), dtype=np.int32)[:, None], word_counts.counts[frequent]
    for _ in range(1, max_n):
        known = Vocabulary(words, terms, counts)
        ngrams = count_ngrams(known, _choose_bucket_count(word_counts.token_count), min_count)
        shorter = np.pad(terms, ((0, 0), (0, 1)), constant_values=UNKNOWN), counts
        terms, counts = map(np.concatenate, zip(shorter, *ngrams, strict=True))
    first = np.count_nonzero(terms[:, min_n - 1] < 0)  # terms are in order of length
    terms, counts = terms[first:], counts[first:]
    if not len(terms):
        raise _create_empty_vocabulary_error(word_counts, min_count, min_n)
    order = _sort_terms(terms, counts, len(words))[:max_features]
    terms = terms.take(order, axis=0)
    is_used = np.zeros(len(words) + 1, np.bool_)
    is_used[terms] = True
    if not is_used[:-1].all():
        words = list(compress(words, is_used.tolist()))
        terms = np.append(np.cumsum(is_used[:-1]) - 1, UNKNOWN).astype(np.int32)[terms]
    return Vocabulary(words, terms, counts[order])


def _choose_bucket_count(token_count: int) -> int:
    small_count = min(token_count // _MIN_TOKENS_PER_BUCKET, _MAX_SMALL_BUCKETS)
    return min(max(small_count, token_count // _TOKENS_PER_BUCKET) + 1, _MAX_BUCKETS)


def _sort_terms(terms: Ids, counts: Longs, word_count: int) -> Longs:
    """`np.lexsort((*terms.T, -counts))`, but several times faster: the keys are packed into one integer."""
    distinct_counts = np.unique(counts)
    keys = len(distinct_counts) - np.searchsorted(distinct_counts, counts)
    for column in terms.T[::-1]:
        if (int(keys.max()) + 1) * (word_count + 1) >= 1 << 63:
            keys = np.unique_inverse(keys).inverse_indices
        keys = keys * (word_count + 1) + column
    return np.argsort(keys)


def _create_empty_vocabulary_error(word_counts: WordCounts, min_count: int, min_n: int) -> DocembedError:
    if not word_counts.document_count:
        return EmptyVocabularyError(
            "There are no documents. Check the input. An iterator gives them only once: "
            "in a union or a search, pass a list."
        )
    if not word_counts.token_count:
        return EmptyVocabularyError(
            "The vocabulary is empty: the documents hold no words. Check the input and the stop words."
        )
    threshold = Parameter("min_count", min_count)
    if min_n > 1:
        return EmptyVocabularyError(
            f"No {min_n}-gram occurs ", threshold, " times. Lower it, or ", Parameter("ngram_range"), "."
        )
    highest = word_counts.counts.max()
    return EmptyVocabularyError(
        "No word occurs ",
        threshold,
        f" times: the highest count is {highest}. Lower ",
        Parameter("min_count"),
        ".",
    )
