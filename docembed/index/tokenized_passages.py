"""The tokens of documents' passages, and the term counts and passage records computed from them."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from docembed.index.derived_terms import DerivedTerms, derive_corpus_terms
from docembed.index.passages import Passage, compute_passage_bounds
from docembed.index.storage.vector_store import PASSAGE_DTYPE
from docembed.io.document import Document, find_field
from docembed.kernels.thread_pool import ThreadPool
from docembed.text.corpus import Corpus
from docembed.text.tokenizer import Tokenizer, Tokens
from docembed.utils.arrays import Floats, Longs
from docembed.utils.spill import Spool


@dataclass
class TokenizedPassages:
    iterate_documents: Callable[[], Iterable[Document]]  # a function, since the documents may be on disk
    tokenizer: Tokenizer
    thread_pool: ThreadPool
    passage_size: int
    # By id, for documents whose vectors are kept: they may have been split by an earlier version.
    stored_bounds: Mapping[str, list[int]] | None = None

    def __len__(self) -> int:
        return int(self.offsets[-1])

    @property
    def offsets(self) -> Longs:
        """The index of each document's first passage, followed by the passage count."""
        return self._tokens_and_offsets[1]

    @cached_property
    def tokens(self) -> Tokens:
        """The tokens of the passages, without those of the titles."""
        words, corpus, count = self._all_tokens.words, self._all_tokens.corpus, len(self)
        return Tokens(
            words, Corpus(corpus.offsets[: count + 1], corpus.ids[: corpus.offsets[count]], corpus.size)
        )

    @cached_property
    def lengths(self) -> Longs:
        """The token count of each passage, with its document's title."""
        lengths = self._all_tokens.corpus.lengths
        return np.asarray(lengths[: len(self)] + lengths[len(self) + self._document_indexes])

    @property
    def ranks(self) -> Longs:
        """The number of each passage within its document, from 1."""
        return np.asarray(np.arange(len(self)) - self.offsets[self._document_indexes] + 1)

    def iterate_passages(self) -> Iterator[Passage]:
        for document in self.iterate_documents():
            yield from (Passage(document, *span) for span in pairwise(self._get_bounds(document)))

    def iterate_texts(self) -> Iterator[str]:
        return (text for document in self.iterate_documents() for text in self._split_document(document)[0])

    def tokenize_with(self, tokenizer: Tokenizer) -> Tokens:
        if tokenizer == self.tokenizer:
            return self.tokens
        return tokenizer(self.iterate_texts(), self.thread_pool)

    @property
    def terms(self) -> list[str]:
        """The terms of the inverted index: the tokens' words, and the derived terms."""
        return self.tokens.words + self._derived_terms.terms

    def count_terms(self, passages: slice) -> Any:
        """A CSR matrix of `passages` by `terms`. A title counts in each passage of its document."""
        from scipy.sparse import csr_array, hstack

        def count_rows(rows: slice) -> Any:
            bags, counts = self._all_tokens.corpus.slice_documents(rows).bags(self.thread_pool)
            token_counts = csr_array((counts, bags.ids, bags.offsets), shape=(len(bags), bags.size))
            return hstack([token_counts, self._derived_terms.count_terms(rows)], "csr")

        title_rows = len(self) + self._document_indexes[passages]
        title_counts = count_rows(slice(title_rows[0], title_rows[-1] + 1))
        return count_rows(passages) + title_counts[title_rows - title_rows[0]]

    def create_records(self, vectors: Floats) -> NDArray[Any]:
        """A `PASSAGE_DTYPE` record for each passage. `vectors` are the passages' unit vectors."""
        records, lengths = np.zeros(len(self), PASSAGE_DTYPE), self._all_tokens.corpus.lengths
        records["rank"] = self.ranks
        records["length"] = self.lengths
        # A document's vector is the mean of its passages' vectors, weighted by their lengths.
        weights = np.asarray(vectors.any(axis=1), np.float32)
        for document in np.flatnonzero(np.diff(self.offsets) > 1).tolist():
            rows = slice(self.offsets[document], self.offsets[document + 1])
            weights[rows] *= np.maximum(lengths[rows], 1)
            weights[rows] /= np.linalg.norm(weights[rows] @ vectors[rows]) or 1
        records["weight"] = weights
        return records

    @cached_property
    def _derived_terms(self) -> DerivedTerms:
        return derive_corpus_terms(
            self._iterate_texts_and_titles(array("q", [0])), self.tokenizer.stemmer, self.thread_pool
        )

    @cached_property
    def _document_indexes(self) -> Longs:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    @property
    def _all_tokens(self) -> Tokens:
        """The tokens of all passages, followed by those of all titles."""
        return self._tokens_and_offsets[0]

    @cached_property
    def _tokens_and_offsets(self) -> tuple[Tokens, Longs]:
        offsets = array("q", [0])
        tokens = self.tokenizer(self._iterate_texts_and_titles(offsets), self.thread_pool)
        return tokens, np.frombuffer(offsets, np.int64)

    def _iterate_texts_and_titles(self, offsets: array[int]) -> Iterator[str]:
        """All passages, then all titles. The end of each document's passages is appended to `offsets`."""
        titles = Spool[str](len)
        for document in self.iterate_documents():
            texts, title = self._split_document(document)
            titles.append(title)
            offsets.append(offsets[-1] + len(texts))
            yield from texts
        yield from titles

    def _get_bounds(self, document: Document) -> list[int]:
        if self.stored_bounds is None:
            return compute_passage_bounds(document.text, self.passage_size)
        return self.stored_bounds.get(document.id, [0, len(document.text)])

    def _split_document(self, document: Document) -> tuple[list[str], str]:
        """The texts to embed, and the title, which is only a keyword.

        A subject is part of its message, so it is embedded with each passage and is not returned as a title.
        """
        bounds = self._get_bounds(document)
        texts, title = [document.text[start:stop] for start, stop in pairwise(bounds)], document.title or ""
        if title and title != document.text and title == _get_subject(document.metadata):
            return [f"{title}\n{text}" for text in texts], ""
        return texts, title


def _get_subject(metadata: dict[str, Any]) -> Any:
    return metadata.get(find_field(list(metadata), "subject") or "subject")
