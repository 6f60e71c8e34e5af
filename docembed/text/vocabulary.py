"""The terms that a model knows: words and n-grams."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from docembed.kernels.thread_pool import ThreadPool
from docembed.text.corpus import Corpus, concatenate_corpora
from docembed.text.interning import UNKNOWN, Interner
from docembed.text.ngrams import find_terms, intern_terms
from docembed.text.tokenizer import Tokens
from docembed.utils.arrays import Ids, Longs

_TOKENS_PER_TASK = 1 << 18


@dataclass(frozen=True)
class Vocabulary:
    """Terms, most frequent first. Row t of `terms` lists term t's positions in `words`, then -1s."""

    words: list[str]
    terms: Ids
    counts: Longs

    def __len__(self) -> int:
        return len(self.terms)

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.words, self.terms, self.counts)  # without the cached tables

    @cached_property
    def names(self) -> list[str]:
        if self.terms.shape[1] == 1:
            return [self.words[word] for word in self.terms[:, 0].tolist()]
        return [" ".join(self.words[word] for word in term if word >= 0) for term in self.terms.tolist()]

    @cached_property
    def term_ids(self) -> dict[str, int]:
        return dict(zip(self.names, range(len(self)), strict=True))

    def get_word_ids(self, words: list[str]) -> Ids:
        return np.fromiter(map(self._word_ids.get, words, repeat(UNKNOWN)), np.int32, len(words))

    def encode(self, tokens: Tokens, pool: ThreadPool) -> Corpus:
        """The known terms of each document, in order."""
        if (max_n := self.terms.shape[1]) == 1:
            return tokens.corpus.remap_ids(
                self.unigram_ids.take(self.get_word_ids(tokens.words)), len(self), pool
            )
        encode_part = self.create_ngram_encoder(tokens.words)
        parts = tokens.corpus.split_documents(2 * _TOKENS_PER_TASK // max_n)
        if len(parts) == 1:
            return encode_part(tokens.corpus)
        return concatenate_corpora(pool.stream(encode_part, parts), pool)

    def create_ngram_encoder(self, words: list[str]) -> Callable[[Corpus], Corpus]:
        """A function that encodes any part of a corpus whose ids are positions in `words`."""
        word_ids, max_n, table = self.get_word_ids(words), self.terms.shape[1], self.term_table

        def encode_part(part: Corpus) -> Corpus:
            term_ids = find_terms(table, part, word_ids, 1, max_n)
            return Corpus(part.offsets * max_n, term_ids, len(self)).remap_ids(None, len(self))

        return encode_part

    @cached_property
    def term_table(self) -> Interner:
        return intern_terms(self.terms)

    @cached_property
    def _word_ids(self) -> dict[str, int]:
        return dict(zip(self.words, range(len(self.words)), strict=True))

    @cached_property
    def unigram_ids(self) -> Ids:
        """The term id of each word in a vocabulary without n-grams. A last element maps UNKNOWN to itself."""
        term_ids = np.full(len(self.words) + 1, UNKNOWN, np.int32)
        term_ids[self.terms[:, 0]] = np.arange(len(self))
        return term_ids
