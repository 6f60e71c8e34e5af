"""Word vectors, with similarity and analogy queries."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from docembed.errors import DocembedError, Parameter, UnknownKeyError
from docembed.io.table_writer import WRITERS
from docembed.io.word2vec_format import read_word2vec, write_word2vec
from docembed.model.expression_parser import parse_expression
from docembed.text.normalization import normalize_text
from docembed.text.tokenizer import Tokenizer
from docembed.utils.arrays import Floats, normalize_rows, select_top_k
from docembed.utils.atomic_write import StrPath
from docembed.utils.validation import check_number

Terms = str | Floats | Iterable[str | Floats]


class WordVectors:
    """`words`, most frequent first, and their `vectors` in the same order.

    A word is looked up as given, and then as the model's tokenizer normalizes and splits it. So "King"
    finds "king", and "sci-fi" resolves to the mean of "sci" and "fi" unless it is in the vocabulary.
    """

    def __init__(self, words: Sequence[str], vectors: Floats, tokenizer: Tokenizer | None = None) -> None:
        self.words = list(words)
        self.vectors = np.ascontiguousarray(vectors, np.float32)
        if self.vectors.ndim != 2 or len(self.vectors) != len(self.words):
            raise DocembedError(f"Got {len(self.words):,} words but vectors of shape {self.vectors.shape}.")
        self._tokenizer = tokenizer or Tokenizer()

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a word2vec file, text or binary, or a GloVe file."""
        return cls(*read_word2vec(path))

    def save(self, path: StrPath) -> None:
        """Write word2vec's text form; or by the suffix, its binary form (.bin), .npy, .jsonl or .parquet."""
        WRITERS.get(Path(path).suffix.lower(), write_word2vec)(Path(path), self.words, self.vectors)

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: object) -> bool:
        return word in self._row_indices

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __getitem__(self, word: str | Sequence[str]) -> Floats:
        if not isinstance(word, str):
            return np.array([self[item] for item in word])
        mean: Floats = self.vectors[self._resolve_rows(word)].mean(axis=0)
        return mean

    def most_similar(
        self, positive: Terms = (), negative: Terms = (), k: int = 10, *, topn: None = None
    ) -> list[tuple[str, float]]:
        """Words and their cosines to the sum of `positive` minus `negative`, excluding the query words.

        A vector, such as a document's, is accepted instead of a word.
        """
        if topn is not None:
            raise TypeError(f"gensim's topn is named k here. Write k={topn}.")
        check_number("k", k, 1, whole=True)
        signed = [
            (term, sign) for terms, sign in ((positive, 1), (negative, -1)) for term in _to_term_list(terms)
        ]
        if not signed:
            raise DocembedError("Give at least one word.")
        query = np.sum([sign * self._get_unit_vector(term) for term, sign in signed], axis=0)
        if not query.any():
            raise DocembedError("The query is a zero vector, so its cosines are undefined. Change it.")
        cosines = np.clip(self.unit_vectors @ normalize_rows(query[None])[0], -1, 1)
        cosines[
            [row for term, _ in signed if isinstance(term, str) for row in self._resolve_rows(term)]
        ] = -np.inf
        return [(self.words[row], float(cosines[row])) for row in select_top_k(cosines, k)]

    def solve(self, expression: str, k: int = 10) -> list[tuple[str, float]]:
        """As `most_similar`, for an expression such as "king - man + woman"."""
        return self.most_similar(*parse_expression(expression, self), k=k)

    def similarity(self, first: str, second: str) -> float:
        return float(np.clip(self._get_unit_vector(first) @ self._get_unit_vector(second), -1, 1))

    def odd_one_out(self, words: Sequence[str]) -> str:
        """The word furthest from the mean of all."""
        if isinstance(words, str) or len(words) < 3:
            raise DocembedError("Give a list of at least three words.")
        unit_vectors = np.array([self._get_unit_vector(word) for word in words])
        return words[int((unit_vectors @ unit_vectors.sum(axis=0)).argmin())]

    def stem_word(self, word: str) -> str:
        """The word's stem if the model has a stemmer, and otherwise `word`."""
        return " ".join(self._tokenizer([word]).to_lists()[0]) if self._tokenizer.stemmer else word

    def find_row(self, word: str) -> int | None:
        """The row of a word as given, or else of its most frequent spelling in any case."""
        return (
            self._row_indices[word]
            if word in self._row_indices
            else self._normalized_row_indices.get(normalize_text(word))
        )

    @cached_property
    def unit_vectors(self) -> Floats:
        return normalize_rows(self.vectors.copy())

    @cached_property
    def _row_indices(self) -> dict[str, int]:
        return {word: row for row, word in reversed(list(enumerate(self.words)))}

    @cached_property
    def _normalized_row_indices(self) -> dict[str, int]:
        return {
            normalize_text(word): row
            for word, row in sorted(self._row_indices.items(), key=lambda item: -item[1])
        }

    def _get_unit_vector(self, term: str | Floats) -> Floats:
        if isinstance(term, str):
            vector = self.unit_vectors[self._resolve_rows(term)].sum(axis=0)
        elif (vector := np.array(term, np.float32)).shape != self.vectors.shape[1:]:
            raise DocembedError(f"Give a word, or a vector of {self.vectors.shape[1]} values.")
        unit_vector: Floats = normalize_rows(vector[None])[0]
        return unit_vector

    def _resolve_rows(self, word: str) -> list[int]:
        if not isinstance(word, str):
            raise DocembedError(f"Expected a word, not {word!r:.40}.")
        if word in self._row_indices:
            return [self._row_indices[word]]
        if (word_row := self.find_row(word)) is not None and self._tokenizer.stemmer is None:
            return [word_row]
        parts = self._tokenizer([word]).to_lists()[0] or [word]
        rows = [self.find_row(part) for part in parts]
        if None in rows:
            missing = parts[rows.index(None)]
            suggestions = difflib.get_close_matches(missing[:100], self.words[:100_000], n=5, cutoff=0.7)
            advice: list[str | Parameter] = ["It may be too rare: see ", Parameter("min_count"), "."]
            if suggestions:
                advice = [f"Close spellings: {', '.join(suggestions)}."]
            raise UnknownKeyError(f"The model does not know the word {missing!r:.60}. ", *advice)
        return [row for row in rows if row is not None]


def _to_term_list(terms: Terms) -> list[str | Floats]:
    is_single_term = isinstance(terms, str) or (
        isinstance(terms, np.ndarray) and terms.ndim == 1 and terms.dtype.kind == "f"
    )
    return [terms] if is_single_term else list(terms)  # type: ignore[list-item]
