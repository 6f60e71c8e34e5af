"""Validation of input documents, and their division into chunks for tokenization."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from docembed.errors import DocembedError, SettingError
from docembed.text.interning import PADDING, Spans
from docembed.text.normalization import normalize_text
from docembed.utils import validation
from docembed.utils.arrays import Longs, compute_offsets

Text = str | Sequence[str]
Split = Callable[[str], Iterable[str]]
Chunk = list[Any]  # either strings, or results of `_encode_tokens`

# Characters per task. `bytes.join` releases the GIL from 1 MiB on. The first chunk is tokenized serially.
_CHUNK_LENGTH = 5 << 18
_FIRST_CHUNK_LENGTH = 1 << 18
_MIN_BULK_COUNT = 100
_PAIR_SAMPLE_SIZE = 8


def check_documents(texts: Any) -> Iterable[Any]:
    if type(texts) is list:
        return texts
    if isinstance(texts, str | bytes):
        raise DocembedError("Expected a list of documents, not a single string. Write [text].")
    if getattr(texts, "ndim", 2) == 2 and (
        hasattr(texts, "columns") or getattr(texts, "shape", ())[1:] == (1,)
    ):
        raise DocembedError(
            "Expected a list of documents, not a table. Pass its text column, such as table['text']; "
            "in a ColumnTransformer, name the column as 'text', not as ['text']."
        )
    if isinstance(texts, Mapping) or not isinstance(texts, Iterable):
        raise DocembedError(f"Expected a list of documents, not {type(texts).__name__}.")
    return texts


def iterate_chunks(texts: Iterable[Text], split: Split | None) -> Iterator[Chunk]:
    """Validate the documents, and group consecutive ones of one type."""
    if type(texts) is not list or len(texts) < _MIN_BULK_COUNT or split is not None:
        return _iterate_stream_chunks(texts, split)
    try:  # for a list of strings, a loop in C holds the GIL for half as long
        lengths = np.fromiter(map(str.__len__, texts), np.int64, len(texts))
    except TypeError:
        return _iterate_stream_chunks(texts, split)
    validation.check_length(texts[longest := int(lengths.argmax())], longest)
    offsets = compute_offsets(lengths + 1)
    starts = np.searchsorted(offsets, np.arange(_FIRST_CHUNK_LENGTH, offsets[-1], _CHUNK_LENGTH))
    return (texts[start:stop] for start, stop in pairwise(sorted({0, *starts.tolist(), len(texts)})))


def _iterate_stream_chunks(texts: Iterable[Text], split: Split | None) -> Iterator[Chunk]:
    chunk: Chunk = []
    chunk_type: type = str
    remaining, max_length = _FIRST_CHUNK_LENGTH, validation.MAX_DOCUMENT_LENGTH
    pairs: list[Any] = []  # the leading documents, while all have two elements
    for position, text in enumerate(check_documents(texts)):
        item: str | bytes
        if type(text) is str and split is None and len(text) <= max_length:
            item = text
        else:
            item = _convert_document(text, position, split)
            if position == len(pairs) < _PAIR_SAMPLE_SIZE and not isinstance(text, str) and len(text) == 2:
                pairs.append(text)
                if len(pairs) == _PAIR_SAMPLE_SIZE:
                    _reject_labeled_texts(pairs)
        if remaining <= 0 or type(item) is not chunk_type:
            if chunk:
                yield chunk
                chunk, remaining = [], _CHUNK_LENGTH
            chunk_type = type(item)
        chunk.append(item)
        remaining -= len(item) + 1
    if pairs and len(pairs) == position + 1:
        _reject_labeled_texts(pairs)
    if chunk:
        yield chunk


def split_token_lists(chunk: list[bytes]) -> tuple[Spans, Longs]:
    """As `split_texts`, for a chunk of token lists."""
    data = np.frombuffer(bytearray().join([*chunk, bytes(PADDING)]), np.uint8)
    ends = np.flatnonzero(data[:-PADDING] == 0)
    starts = np.concatenate([[0], ends + 1])[:-1]
    offsets = np.searchsorted(ends, compute_offsets(list(map(len, chunk))))
    return Spans(np.column_stack([starts, ends]), data), offsets


def _convert_document(text: Text, position: int, split: Split | None) -> str | bytes:
    if isinstance(text, bytes) or not isinstance(text, str | Sequence | np.ndarray):
        raise DocembedError(
            f"The document at position {position} is {text!r:.40}. Give a string or a list of "
            'tokens: decode bytes, and replace a missing text by "".'
        )
    validation.check_length(text, position)
    if not isinstance(text, str):
        return _encode_tokens(text, position)
    # `str.__str__` returns the content of a subclass's instance as an exact `str`.
    return str.__str__(text) if split is None else _encode_tokens(split(normalize_text(text)), position)


def _encode_tokens(tokens: Iterable[str], position: int) -> bytes:
    """The tokens as UTF-8, each followed by a null byte."""
    if isinstance(tokens, str):
        raise SettingError("The tokenizer returned a string. It must return a list of tokens.")
    if hasattr(tokens, "tags"):
        raise DocembedError(f"The document at position {position} is a TaggedDocument. Give its `.words`.")
    try:
        tokens = [*tokens, ""]
        data = "\0".join(tokens).encode()
    except (TypeError, UnicodeEncodeError) as error:
        raise DocembedError(
            f"The tokens at position {position} must all be text: {error}. "
            "If the documents are (text, label) pairs, give only the texts."
        ) from None
    if data.count(b"\0") >= len(tokens):
        raise DocembedError(f"A token at position {position} holds a null character. Remove it.")
    return data


def _reject_labeled_texts(pairs: list[Sequence[str]]) -> None:
    """Raise an error if most of these two-token documents have a whole text in the same position.

    A token may be a phrase or a URL, so an incomplete sample counts only strings of more than four words.
    """
    is_complete = len(pairs) == _PAIR_SAMPLE_SIZE
    max_words, max_length = (2, 30) if is_complete else (4, np.inf)
    for column in zip(*pairs, strict=True):
        text_count = sum(len(item.split(maxsplit=4)) > max_words or len(item) > max_length for item in column)
        if 2 * text_count > len(pairs):
            raise DocembedError(
                f"The documents are (text, label) pairs, such as {tuple(map(str, pairs[0]))!r:.80}, which "
                "would be read as lists of two tokens. Give only the texts: [text for text, label in pairs]."
            )
