"""Tokenization of documents into word ids, in one pass."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import batched, chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import Stemmer

from docembed.errors import Parameter, SettingError
from docembed.kernels.thread_pool import ThreadPool
from docembed.text.corpus import Corpus, concatenate_corpora
from docembed.text.documents import Chunk, Split, Text, iterate_chunks, split_token_lists
from docembed.text.interning import UNKNOWN, Interner, Spans
from docembed.text.normalization import normalize_text
from docembed.text.splitting import split_texts
from docembed.utils.arrays import Ids, Longs

_CHUNKS_PER_THREAD = 2  # in memory at a time
_MAX_INITIAL_CAPACITY = (1 << 14) - 1


@dataclass(frozen=True)
class Tokens:
    """A corpus whose ids are positions in `words`."""

    words: list[str]
    corpus: Corpus

    @staticmethod
    def concatenate(parts: Sequence[Tokens]) -> Tokens:
        words, word_ids = merge_word_lists([part.words for part in parts])
        corpora = (
            part.corpus.remap_ids(part_ids, len(words))
            for part, part_ids in zip(parts, word_ids, strict=True)
        )
        return Tokens(words, concatenate_corpora(corpora, ThreadPool(1)))

    def to_lists(self) -> list[list[str]]:
        tokens = list(map(self.words.__getitem__, self.corpus.ids.tolist()))
        return [tokens[start:stop] for start, stop in pairwise(self.corpus.offsets.tolist())]


@dataclass(frozen=True)
class Tokenizer:
    """Strings are normalized and split, by `split` if given. Token lists are taken as they are.

    Then stop words are dropped, and the rest are stemmed if `stemmer` names a Snowball language.
    """

    split: Split | None = None
    stop_words: frozenset[str] = frozenset()
    stemmer: str | None = None
    # Stems can differ between releases of PyStemmer. None if there is no stemmer, or the version is unknown.
    stemmer_version: str | None = field(default=Stemmer.version(), compare=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"stemmer_version": None} | state)  # pickles of 0.1.0 lack this field

    def __post_init__(self) -> None:
        if self.stemmer is None:
            object.__setattr__(self, "stemmer_version", None)
        if self.split is not None and not callable(self.split):
            raise SettingError(
                Parameter("tokenizer"), f" is {self.split!r}. Give a function from a string to tokens."
            )
        if self.stemmer is not None and self.stemmer not in Stemmer.algorithms():
            known = ", ".join(Stemmer.algorithms())
            raise SettingError(f"There is no stemmer for {self.stemmer!r}. Choose from: {known}.")

    def __call__(self, texts: Iterable[Text], pool: ThreadPool | None = None) -> Tokens:
        chunks = iterate_chunks(texts, self.split)
        spans, offsets = _split_chunk(next(chunks, []))
        interner = _create_interner(spans)
        corpus = Corpus(offsets, interner.add(spans), interner.count)
        if second_chunk := next(chunks, None):
            pool = pool or ThreadPool(1)
            parts = _intern_chunks(chain([second_chunk], chunks), interner, pool)
            corpus = concatenate_corpora(chain([corpus], parts), pool)
        words = interner.data.tobytes().decode().split("\0")
        words.pop()
        return self._filter_and_stem(Tokens(words, corpus), pool)

    def _filter_and_stem(self, tokens: Tokens, pool: ThreadPool | None) -> Tokens:
        """Drop stop words and stem, once for each distinct word."""
        if not self.stop_words and self.stemmer is None:
            return tokens
        stems = Stemmer.Stemmer(self.stemmer, 0).stemWords(tokens.words) if self.stemmer else tokens.words
        word_ids: dict[str, int] = {}
        new_ids = [
            -1 if word in self.stop_words else word_ids.setdefault(stem or word, len(word_ids))
            for word, stem in zip(tokens.words, stems, strict=True)
        ]
        corpus = tokens.corpus.remap_ids(np.array(new_ids, np.int32), len(word_ids), pool)
        return Tokens(list(word_ids), corpus)


def merge_word_lists(lists: Sequence[list[str]]) -> tuple[list[str], list[Ids]]:
    """The distinct words of all lists, and where each list's words are among those."""
    ids_by_word: dict[str, int] = {}
    word_ids = [
        np.array([ids_by_word.setdefault(word, len(ids_by_word)) for word in words], np.int32)
        for words in lists
    ]
    return list(ids_by_word), word_ids


def resolve_stemmer(language: str | None) -> str | None:
    """The stemmer for a language as people type it, "none" included."""
    name = (language or "none").strip().lower()
    return Tokenizer(stemmer=None if name == "none" else name).stemmer


def resolve_stop_words(words: str | Collection[str] | None) -> frozenset[str]:
    """The words as given, for token lists, and normalized, for strings."""
    if words is None:
        return frozenset()
    if isinstance(words, str) and words == "english":
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        return frozenset(ENGLISH_STOP_WORDS)
    if (
        isinstance(words, str)
        or not isinstance(words, Collection)
        or not all(isinstance(w, str) for w in words)
    ):
        raise SettingError(Parameter("stop_words"), f" is {words!r:.40}. Give 'english' or a list of words.")
    return frozenset([*words, *map(normalize_text, words)])


class _ChunkLookup(NamedTuple):
    """A chunk's word ids, and what is needed to replace those that are UNKNOWN."""

    offsets: Longs
    ids: Ids
    unknown_positions: Longs
    unknown_indices: Ids  # into `new_words`
    new_words: Spans  # distinct, in order of first occurrence


def _intern_chunks(chunks: Iterator[Chunk], interner: Interner, pool: ThreadPool) -> Iterator[Corpus]:
    """Alternate parallel lookups with serial insertions in document order, which make ids deterministic."""
    for batch in batched(chunks, _CHUNKS_PER_THREAD * pool.count, strict=False):
        for lookup in pool.map(partial(_look_up_chunk, interner), batch):
            lookup.ids[lookup.unknown_positions] = interner.add(lookup.new_words).take(lookup.unknown_indices)
            yield Corpus(lookup.offsets, lookup.ids, interner.count)


def _look_up_chunk(interner: Interner, chunk: Chunk) -> _ChunkLookup:
    spans, offsets = _split_chunk(chunk)
    ids = interner.find(spans)
    positions = np.flatnonzero(ids == UNKNOWN)
    unknown = Spans(spans.edges.take(positions, axis=0), spans.data)
    new_words = _create_interner(unknown)
    return _ChunkLookup(offsets, ids, positions, new_words.add(unknown), new_words.to_spans())


def _split_chunk(chunk: Chunk) -> tuple[Spans, Longs]:
    return split_texts(chunk) if chunk and isinstance(chunk[0], str) else split_token_lists(chunk)


def _create_interner(spans: Spans) -> Interner:
    return Interner(min(len(spans.edges), _MAX_INITIAL_CAPACITY), terminator_size=1)
