"""The terms that the inverted index stores beside a text's tokens. No model sees them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import Stemmer

from docembed.index.word_forms import COMPOUND, MAX_COMPOUND_LENGTH, list_word_forms, split_words
from docembed.kernels.jit import tiered_kernel
from docembed.kernels.thread_pool import ThreadPool
from docembed.text.corpus import Corpus, concatenate_corpora
from docembed.text.interning import PADDING, Interner, Spans
from docembed.text.normalization import MAX_INTERPRETED_BYTES, compile_pattern, normalize_text
from docembed.utils.arrays import Bytes, Longs, compute_offsets

DERIVED_SUFFIX = "~"  # no token has it

_BATCH_BYTES = 1 << 20
# Byte classes. A segment is a run of bytes that are not separators.
_SEPARATOR, _LOWER, _UPPER, _DIGIT, _JOINER, _SPECIAL = range(6)


class TermDeriver:
    """An instance belongs to one thread, as its stemmer does."""

    def __init__(self, language: str | None) -> None:
        self._stemmer = Stemmer.Stemmer(language, 0) if language else None

    def stem_words(self, words: list[str]) -> list[str]:
        stems = self._stemmer.stemWords(words) if self._stemmer else words
        return [stem or word for word, stem in zip(words, stems, strict=True)]

    def derive_terms(self, text: str) -> list[str]:
        """For each compound of `text`, the stems of its forms that are not its own tokens."""
        terms: list[str] = []
        for compound in compile_pattern(COMPOUND).findall(text):
            if len(compound) <= MAX_COMPOUND_LENGTH:
                words = split_words(compound)
                tokens = list(map(normalize_text, words))
                if forms := list_word_forms(compound, words).difference(tokens):
                    stems = set(self.stem_words(list(forms))).difference(self.stem_words(tokens))
                    terms += sorted(stem + DERIVED_SUFFIX for stem in stems)
        return terms


class DerivedTerms(NamedTuple):
    terms: list[str]
    segments: Corpus  # for each text, its segments that may have derived terms
    segment_terms: Any  # a CSR matrix of distinct segments by `terms`

    def count_terms(self, texts: slice) -> Any:
        """A CSR matrix of `texts` by `terms`."""
        return _to_matrix(self.segments.slice_documents(texts)) @ self.segment_terms


def derive_corpus_terms(texts: Iterable[str], language: str | None, thread_pool: ThreadPool) -> DerivedTerms:
    """As `derive_terms` for each text, but a kernel skips plain words, and repeats are derived once."""
    interner = Interner(1 << 10, terminator_size=1)
    batches = (_intern_segments(batch, interner) for batch in _encode_batches(texts))
    segments, deriver = concatenate_corpora(batches, thread_pool), TermDeriver(language)
    term_ids: dict[str, int] = {}
    ids, lengths = list[int](), []
    for segment in interner.data.tobytes().decode(errors="replace").split("\0")[:-1]:
        terms = deriver.derive_terms(segment)
        ids += [term_ids.setdefault(term, len(term_ids)) for term in terms]
        lengths.append(len(terms))
    segment_terms = Corpus(compute_offsets(lengths), np.array(ids, np.int32), len(term_ids))
    return DerivedTerms(list(term_ids), segments, _to_matrix(segment_terms))


def _to_matrix(corpus: Corpus) -> Any:
    from scipy.sparse import csr_array

    counts = np.ones(len(corpus.ids), np.float32)
    return csr_array((counts, corpus.ids, corpus.offsets), shape=(len(corpus), corpus.size))


def _encode_batches(texts: Iterable[str]) -> Iterator[list[bytes]]:
    batch, size = [], 0
    for text in texts:
        batch.append(data := f"{text} ".encode(errors="replace"))
        if (size := size + len(data)) >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _intern_segments(batch: list[bytes], interner: Interner) -> Corpus:
    data = np.frombuffer(bytearray().join([*batch, bytes(PADDING)]), np.uint8)
    edges = np.empty((len(data) // 2, 2), np.int64)
    edges = edges[: _find_segments(data, _CLASSES, edges)]
    offsets = np.searchsorted(edges[:, 0], compute_offsets(list(map(len, batch))))
    return Corpus(offsets, interner.add(Spans(edges, data)), interner.count)


def _classify_bytes() -> Bytes:
    classes = np.full(256, _SPECIAL, np.uint8)
    for byte, character in enumerate(map(chr, range(128))):
        tests = character.islower(), character.isupper(), character.isdigit(), character in "-._"
        classes[byte] = tests.index(True) + 1 if any(tests) else _SPECIAL * (character in "+#")
    return classes


_CLASSES = _classify_bytes()


@tiered_kernel(MAX_INTERPRETED_BYTES)
def _find_segments(data: Bytes, classes: Bytes, edges: Longs) -> int:
    """Write the bounds of the segments that are more than a plain word or number. Return their count."""
    count = start = offset = 0
    previous, is_candidate = _SEPARATOR, False
    while offset < len(data):
        byte = data[np.uintp(offset)]
        current, size = int(classes[byte]), 1
        if current == _LOWER and previous <= _LOWER:
            previous, offset = current, offset + 1
            continue
        if 0xE3 <= byte <= 0xE9:  # Chinese and Japanese, whose clauses would all be distinct segments
            current, size = _SEPARATOR, 3
        if current == _SEPARATOR:
            if is_candidate:
                edges[count, 0], edges[count, 1] = start, offset
                count += 1
            start, is_candidate = offset + size, False
        elif current == _SPECIAL or (current != _JOINER and previous not in (_SEPARATOR, current)):
            is_candidate = is_candidate or not (
                current == _LOWER and previous == _UPPER and offset == start + 1
            )
        previous, offset = current, offset + size
    return count
