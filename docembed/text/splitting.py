"""Token boundaries, for every script."""

from functools import cache

import numpy as np

from docembed.kernels.jit import helper, tiered_kernel
from docembed.text.interning import Spans
from docembed.text.normalization import (
    MAX_INTERPRETED_BYTES,
    compile_pattern,
    decode_character,
    normalize_texts,
)
from docembed.utils.arrays import Bytes, Longs

# Character classes.
_SEPARATOR = 0
_LETTER = 1  # a sequence of these is a word
_MARK = 2  # extends the preceding character
_IDEOGRAPH = 3  # a token, and also part of a bigram with each adjacent ideograph
_UNSPACED = 4  # a letter of an alphabet without spaces: only part of bigrams, unless it is isolated
_EMOJI = 5  # a token
_UNCLASSIFIED = 6

_PATTERNS = {  # a later pattern overrides an earlier one
    _LETTER: r"[\p{L}\p{N}]+",
    _IDEOGRAPH: r"[[\p{L}\p{Nl}]&&[\p{Ideographic}\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Yi}]]+",
    _UNSPACED: r"[\p{L}&&[\p{Line_Break=Complex_Context}\p{Javanese}\p{Balinese}]]+",
    _EMOJI: r"[\p{Emoji_Presentation}--\p{Emoji_Component}]+",
    _MARK: r"\p{M}+",
    _SEPARATOR: r"\u02bc",  # the modifier apostrophe is a letter in Unicode, but is typed as an apostrophe
}
_BLOCK_SIZE = 1 << 12

# The class of each code point, filled by block on demand. The planes above these contain no letters.
_classes = np.full(0x40000, _UNCLASSIFIED, np.uint8)


def split_texts(texts: list[str]) -> tuple[Spans, Longs]:
    """The tokens of the normalized texts in UTF-8, and the offsets of each text's tokens."""
    data, sizes = normalize_texts(texts)
    edges = np.empty(4 * len(data) // 3 + len(texts), np.int64)  # a 3-byte ideograph can add two tokens
    offsets = np.zeros(len(texts) + 1, np.int64)
    _classify_block(0)
    while (edge_count := _find_edges(data, sizes, _classes, edges, offsets)) < 0:
        _classify_block(-edge_count // _BLOCK_SIZE)
    return Spans(edges[:edge_count].reshape(-1, 2), data), offsets


@cache
def _classify_block(block: int) -> None:
    start, stop = block * _BLOCK_SIZE, (block + 1) * _BLOCK_SIZE
    characters = np.arange(start, stop, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    classes = np.full(_BLOCK_SIZE, _SEPARATOR, np.uint8)
    for character_class, pattern in _PATTERNS.items():
        for match in compile_pattern(pattern).finditer(characters):
            classes[match.start() : match.end()] = character_class
    _classes[start:stop] = classes  # concurrent kernels see only final values


@helper
def _get_class(classes: Bytes, code_point: int) -> int:
    return np.int64(classes[code_point]) if code_point < len(classes) else _SEPARATOR  # type: ignore[return-value]


@tiered_kernel(MAX_INTERPRETED_BYTES)
def _find_edges(data: Bytes, sizes: Longs, classes: Bytes, edges: Longs, offsets: Longs) -> int:
    """Write the tokens' bounds to `edges`. Return their count, or minus an unclassified code point."""
    edge_count = end = 0
    for text in range(len(sizes)):
        offset, end = end, end + sizes[text]
        in_word, last_class, last_start, last_end, is_paired = 0, _SEPARATOR, -1, -1, False
        while offset < end:
            while offset < end and data[np.uintp(offset)] < 0x80:
                # No branch on the class, since word boundaries are unpredictable.
                is_letter = np.int64(classes[data[np.uintp(offset)]])
                edges[np.uintp(edge_count)] = offset
                edge_count += is_letter ^ in_word  # type: ignore[assignment]
                in_word, offset = is_letter, offset + 1  # type: ignore[assignment]
            if offset == end:
                break
            start = offset
            code_point, offset = decode_character(data, offset)
            character_class = _get_class(classes, code_point)
            if character_class == _UNCLASSIFIED:
                return -code_point
            if character_class != _MARK:
                edges[edge_count] = start
                edge_count += int(character_class == _LETTER) ^ in_word
                in_word = int(character_class == _LETTER)
            if character_class < _IDEOGRAPH:
                continue
            while offset < end and data[offset] >= 0x80:
                code_point, next_offset = decode_character(data, offset)
                next_class = _get_class(classes, code_point)
                if next_class == _UNCLASSIFIED:
                    return -code_point
                if next_class != _MARK:
                    break
                offset = next_offset
            forms_bigram = character_class != _EMOJI and character_class == last_class and start == last_end
            if forms_bigram:
                if character_class == _UNSPACED and not is_paired:
                    edge_count -= 2  # the previous letter is not isolated
                edges[edge_count], edges[edge_count + 1] = last_start, offset
                edge_count += 2
            if character_class != _UNSPACED or not forms_bigram:
                edges[edge_count], edges[edge_count + 1] = start, offset
                edge_count += 2
            last_class, last_start, last_end, is_paired = character_class, start, offset, forms_bigram
        edges[edge_count] = end
        edge_count += in_word
        offsets[text + 1] = edge_count // 2
    return edge_count
