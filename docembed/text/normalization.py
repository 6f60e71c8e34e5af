"""Unicode normalization: its definition in Python, and a kernel that applies it by table lookup."""

import unicodedata
from functools import cache
from itertools import repeat
from typing import TYPE_CHECKING

import numpy as np

from docembed.kernels.jit import helper, tiered_kernel
from docembed.text.interning import PADDING
from docembed.utils.arrays import Bytes, Flags, Longs

if TYPE_CHECKING:
    import regex

MAX_INTERPRETED_BYTES = 80_000

# Soft hyphens, joiners and direction marks. A zero-width space does separate words, so it stays.
_INVISIBLE = r"[\p{Default_Ignorable_Code_Point}--\u200b]"
_COMPOSES_WITH_PREVIOUS = r"\p{NFKC_Quick_Check=Maybe}"
_MAX_EXPANSION, _MAX_REPLACEMENT_BYTES = 3, 7
_UNSEEN, _NEEDS_CONTEXT = 0, -1

# For each code point: _UNSEEN, _NEEDS_CONTEXT, or its normal form in UTF-8, packed with a final 1 byte.
# Threads may fill it concurrently, since they write equal values.
_replacements = np.zeros(0x110000, np.int64)


def normalize_text(text: str) -> str:
    """The form in which texts are compared: NFKC, without case and without invisible characters."""
    if text.isascii():
        return text.lower()
    # NFKC would append these signs to the preceding word, as the letters "TM" and "SM".
    text = compile_pattern(_INVISIBLE).sub("", text).replace("™", " ").replace("℠", " ")
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return text.replace("i\u0307", "i")  # the case folding of the Turkish dotted capital I


def normalize_texts(texts: list[str]) -> tuple[Bytes, Longs]:
    """Concatenate the UTF-8 of `normalize_text` for each text, and PADDING. Also return each text's size.

    Only texts with characters whose normal form depends on their neighbors are normalized under the GIL.
    """
    encoded = list(map(str.encode, texts, repeat("utf-8"), repeat("replace")))
    is_normalized = np.zeros(len(texts), np.bool_)
    while True:
        data = np.frombuffer(b"".join(encoded), np.uint8)
        sizes = np.fromiter(map(len, encoded), np.int64, len(texts))
        output = np.empty(_MAX_EXPANSION * len(data) + PADDING, np.uint8)
        if (size := _replace_characters(data, sizes, is_normalized, _replacements, output)) >= 0:
            return output[: size + PADDING], sizes
        for index in np.flatnonzero(sizes < 0).tolist():
            code_point = -sizes[index]
            if _replacements[code_point] == _UNSEEN:
                _fill_replacements(texts[index])
            elif _replacements[code_point] == _NEEDS_CONTEXT:
                encoded[index] = normalize_text(texts[index]).encode(errors="replace")
                is_normalized[index] = True


@cache
def compile_pattern(pattern: str) -> regex.Pattern[str]:
    import regex

    return regex.compile(pattern, regex.V1)


def _fill_replacements(text: str) -> None:
    for character in set(text):
        if _replacements[ord(character)] == _UNSEEN:
            _replacements[ord(character)] = _compute_replacement(character)


def _compute_replacement(character: str) -> int:
    normalized = normalize_text(character)
    data = normalized.encode(errors="replace")
    if len(data) > min(_MAX_REPLACEMENT_BYTES, _MAX_EXPANSION * len(character.encode(errors="replace"))):
        return _NEEDS_CONTEXT
    # A text normalizes character by character if none is reordered or composed with its predecessor, before
    # or after case folding. Invisible characters are removed first.
    for form in (character, normalized) if normalized else ():
        first = unicodedata.normalize("NFKD", form)[0]
        if unicodedata.combining(first) or compile_pattern(_COMPOSES_WITH_PREVIOUS).match(first):
            return _NEEDS_CONTEXT
    return int.from_bytes(data + b"\1", "little")


@helper
def decode_character(data: Bytes, offset: int) -> tuple[int, int]:
    """The code point of the multi-byte UTF-8 character at `offset`, and the next character's offset."""
    lead = np.int64(data[offset])
    size = 2 + np.int64(lead >= 0xE0) + np.int64(lead >= 0xF0)
    code_point = lead & (0x7F >> size)
    for index in range(offset + 1, offset + size):
        code_point = code_point << 6 | np.int64(data[np.uintp(index)]) & 0x3F
    return code_point, offset + size  # type: ignore[return-value]


@helper
def _lower_ascii(byte: np.uint8) -> np.uint8:
    return byte | np.uint8(32) if np.uint8(byte - np.uint8(65)) < np.uint8(26) else byte


@tiered_kernel(MAX_INTERPRETED_BYTES)
def _replace_characters(
    data: Bytes, sizes: Longs, is_normalized: Flags, replacements: Longs, output: Bytes
) -> int:
    """Return the size of the output, and update `sizes`.

    If a text has a code point without a replacement, store its negation in `sizes`, and return -1.
    """
    end = size = 0
    is_complete = True
    for text in range(len(sizes)):
        offset, end, start = end, end + sizes[text], size
        all_bits = np.uint8(0)
        for index in range(sizes[text]):  # vectorized, and sufficient for ASCII
            byte = data[np.uintp(offset + index)]
            output[np.uintp(start + index)], all_bits = _lower_ascii(byte), np.uint8(all_bits | byte)
        if all_bits < 0x80 or is_normalized[text]:
            size += sizes[text]
            continue
        while offset < end:
            if data[np.uintp(offset)] < 0x80:
                output[np.uintp(size)] = _lower_ascii(data[np.uintp(offset)])
                offset, size = offset + 1, size + 1
                continue
            code_point, offset = decode_character(data, offset)
            replacement = replacements[code_point]
            if replacement <= _UNSEEN:
                sizes[text], is_complete = -code_point, False
                break
            while replacement > 1:
                output[np.uintp(size)] = replacement & 0xFF
                replacement, size = replacement >> 8, size + 1
        else:
            sizes[text] = size - start
    return size if is_complete else -1
