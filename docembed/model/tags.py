"""Documents' tags, and the vectors of those."""

import difflib
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from docembed.errors import DocembedError, Parameter, UnknownKeyError
from docembed.model.word_vectors import WordVectors
from docembed.text.corpus import Corpus
from docembed.text.tokenizer import Tokens, merge_word_lists
from docembed.utils.arrays import Floats, compute_offsets, normalize_rows

_CHUNK_ROWS = 1 << 14


class TagSums(NamedTuple):
    """For each tag, the sum of its documents' unit vectors. Unlike a mean, `partial_fit` can add to it."""

    names: list[str]
    sums: Floats


class TagVectors(WordVectors):
    """Unlike a word, a tag is never normalized or split. An integer stands for its decimal string."""

    def __contains__(self, tag: object) -> bool:
        return super().__contains__(_convert_integers(tag))

    def __getitem__(self, tag: Any) -> Floats:
        return super().__getitem__(_convert_integers(tag))

    def most_similar(
        self, positive: Any = (), negative: Any = (), k: int = 10, **options: Any
    ) -> list[tuple[str, float]]:
        return super().most_similar(_convert_integers(positive), _convert_integers(negative), k, **options)

    def _get_unit_vector(self, term: Any) -> Floats:
        return super()._get_unit_vector(_convert_integers(term))

    def _resolve_rows(self, word: str) -> list[int]:
        if word not in self:
            matches = ", ".join(difflib.get_close_matches(str(word)[:100], self.words[:100_000]))
            raise UnknownKeyError(
                f"No document had the tag {word!r:.60}." + f" Similar tags: {matches}." * bool(matches)
            )
        return [self._row_indices[word]]


def _convert_integers(tags: Any) -> Any:
    if isinstance(tags, list | tuple | range):
        return [_convert_integers(tag) for tag in tags]
    return str(tags) if isinstance(tags, Integral) else tags


def encode_tags(tags: Any, document_count: int) -> Tokens:
    """`tags` has a tag, several tags or None for each document. Integers are converted to strings."""
    if hasattr(tags, "columns") or _is_indicator_matrix(tags):
        raise DocembedError(
            Parameter("tags"),
            " is a table or an indicator matrix. Give one column, or a list of tags for each document.",
        )
    if isinstance(tags, str | bytes | Mapping) or not isinstance(tags, Iterable):
        raise DocembedError(
            Parameter("tags"), f" is {tags!r:.40}. Give a list with an item for each document."
        )
    ids_by_name: dict[str, int] = {}
    ids, lengths = [], []
    for position, item in enumerate(tags):
        values = item if isinstance(item, Iterable) and not isinstance(item, str | bytes) else [item]
        names = sorted({name for value in values if (name := _format_tag(value, position))})
        ids += [ids_by_name.setdefault(name, len(ids_by_name)) for name in names]
        lengths.append(len(names))
    if len(lengths) != document_count:
        raise DocembedError(
            Parameter("tags"),
            f" has length {len(lengths):,}, but there are {document_count:,} documents. "
            "Give an item for each document: [] if it has no tag.",
        )
    return Tokens(
        list(ids_by_name), Corpus(compute_offsets(lengths), np.array(ids, np.int32), len(ids_by_name))
    )


def add_tag_sums(previous: TagSums, tags: Tokens, vectors: Floats) -> TagSums:
    from scipy.sparse import csr_array

    names, (previous_ids, new_ids) = merge_word_lists([previous.names, tags.words])
    sums = np.zeros((len(names), vectors.shape[1]), np.float32)
    sums[previous_ids] = previous.sums
    for start in range(0, len(vectors), _CHUNK_ROWS):  # the vectors may be on disk
        rows = slice(start, start + _CHUNK_ROWS)
        part = tags.corpus.slice_documents(rows)
        used_ids, columns = np.unique_inverse(part.ids)
        membership = csr_array(
            (np.ones(len(columns), np.float32), columns, part.offsets), (len(part), len(used_ids))
        )
        sums[new_ids[used_ids]] += membership.T @ normalize_rows(vectors[rows].copy())
    return TagSums(names, sums)


def _is_indicator_matrix(tags: Any) -> bool:
    is_matrix = getattr(tags, "ndim", 1) == 2 and tags.shape[1] > 1 and tags.dtype.kind in "biuf"
    return bool(is_matrix and tags.size and tags.min() >= 0 and tags.max() <= 1)


def _format_tag(value: Any, position: int) -> str | None:
    if isinstance(value, float | np.floating) and (np.isnan(value) or value.is_integer()):
        return None if np.isnan(value) else str(int(value))  # a column with missing values holds floats
    if value is None or type(value).__name__ == "NAType":
        return None
    if isinstance(value, str | Integral | np.bool_):
        return str(value)
    raise DocembedError(
        Parameter("tags"), f" has {value!r:.40} at position {position}. Give strings or integers."
    )
