"""String interning: ids for distinct byte strings, without a Python object for each occurrence."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from docembed.errors import DocembedError
from docembed.kernels.jit import helper, tiered_kernel
from docembed.text.corpus import MAX_INTERPRETED_TOKENS
from docembed.utils.arrays import Bytes, Ids, Longs

UNKNOWN = -1
PADDING = 8  # bytes after a buffer's last string, which is read eight bytes at a time

# A slot is two words: a string's first 8 bytes; and its last 4 bytes, its size (4 bits) and its id.
# That identifies a string of up to _INLINE_SIZE bytes with one cache miss.
_INLINE_SIZE, _ID_BITS = 12, 28
_ID_MASK = np.uint64((1 << _ID_BITS) - 1)
_BLOCK_SIZE = 256
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

Words = NDArray[np.uint64]


class Spans(NamedTuple):
    """String i is `data[edges[i, 0] : edges[i, 1]]`. `data` ends with PADDING further bytes."""

    edges: Longs
    data: Bytes


class Interner:
    """A hash table that assigns ids in insertion order, and grows beyond `capacity` strings as needed.

    Any number of threads may `find` at once, while none adds. Each stored string is followed by
    `terminator_size` null bytes: 0 or 1.
    """

    count: int

    def __init__(self, capacity: int, terminator_size: int = 0) -> None:
        capacity = 1 << capacity.bit_length()
        self._data, self._terminator_size = np.empty(16 * capacity, np.uint8), terminator_size
        self._allocate_table(capacity)

    def find(self, spans: Spans) -> Ids:
        """The id of each string, or UNKNOWN."""
        ids = np.empty(len(spans.edges), np.int32)
        self._probe(spans.edges, spans.data, ids, insert=False)
        return ids

    def add(self, spans: Spans) -> Ids:
        """The id of each string, inserting those that are new."""
        edges, data = spans
        ids = np.empty(len(edges), np.int32)
        index, self.count = self._probe(edges, data, ids, insert=True)
        while index < len(edges):
            self._grow(int(edges[index, 1] - edges[index, 0]))
            processed_count, self.count = self._probe(edges[index:], data, ids[index:], insert=True)
            index += processed_count
        return ids

    @property
    def data(self) -> Bytes:
        """The concatenation of all strings."""
        return self._data[: self._offsets[self.count]]

    def to_spans(self) -> Spans:
        offsets = self._offsets[: self.count + 1]
        return Spans(np.column_stack([offsets[:-1], offsets[1:] - self._terminator_size]), self._data)

    def _allocate_table(self, capacity: int) -> None:
        self._slots, self._offsets = np.empty((2 * capacity, 2), np.uint64), np.empty(capacity + 1, np.int64)
        self._slots.fill(0)  # unlike `np.zeros`, this releases the GIL
        self._offsets[0] = self.count = 0

    def _probe(self, edges: Longs, data: Bytes, ids: Ids, insert: bool) -> tuple[int, int]:
        table = self._slots, self._offsets, self._data, self._terminator_size
        return _probe_table(
            edges, data, ids, *table, self.count, insert, np.empty(3 * _BLOCK_SIZE, np.uint64)
        )

    def _grow(self, string_size: int) -> None:
        """Reserve space for one more string."""
        if (min_size := len(self.data) + string_size + self._terminator_size + PADDING) > len(self._data):
            self._data = np.pad(self._data, (0, min_size))
        if self.count + 1 == len(self._offsets):
            if self.count >= 1 << _ID_BITS:
                raise DocembedError(
                    f"The corpus has more than {self.count:,} distinct terms. Use part of it."
                )
            spans = self.to_spans()
            self._allocate_table(self.count * (4 if self.count < 1 << 16 else 2))
            self.add(spans)


@helper
def _load_word(data: Bytes, offset: int) -> np.uint64:
    """Eight bytes as a little-endian integer. LLVM merges the loop into one load."""
    word = np.uint64(0)
    for index in range(8):
        word |= np.uint64(data[np.uintp(offset + index)]) << np.uint64(8 * index)
    return word


@helper
def _compute_key(data: Bytes, start: int, size: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    """The two words of the string's slot, without the id, and its hash."""
    bits = np.uint64(4 * min(size, 8))  # shifted twice, since a shift by 64 is undefined
    mask = ~(~np.uint64(0) << bits << bits)
    head, tail = _load_word(data, start) & mask, _load_word(data, start + max(size - 8, 0)) & mask
    value, offset = (head + np.uint64(size)) * _MULTIPLIER, 8
    while offset < size - 8:
        value = (value ^ value >> np.uint64(32) ^ _load_word(data, start + offset)) * _MULTIPLIER
        offset += 8
    size_code = np.uint64(min(size, _INLINE_SIZE + 1) + 1)  # not 0, which marks an empty slot
    tag = tail >> np.uint64(32) << np.uint64(32) | size_code << np.uint64(_ID_BITS)
    return head, tag, (value ^ value >> np.uint64(32) ^ tail) * _MULTIPLIER >> np.uint64(32)


@helper
def _are_equal(first: Bytes, second: Bytes) -> bool:
    if len(first) != len(second):
        return False
    index = 0
    while index < len(first) and first[np.uintp(index)] == second[np.uintp(index)]:
        index += 1
    return index == len(first)


@tiered_kernel(MAX_INTERPRETED_TOKENS)
def _probe_table(
    edges: Longs,
    data: Bytes,
    ids: Ids,
    slots: Words,
    offsets: Longs,
    stored: Bytes,
    terminator_size: int,
    count: int,
    insert: bool,
    keys: Words,
) -> tuple[int, int]:
    """Return the number of strings processed before the table was full, and the table's new count."""
    slot_mask = np.uint64(len(slots) - 1)
    for first in range(0, len(edges), _BLOCK_SIZE):
        block, block_ids = edges[first : first + _BLOCK_SIZE], ids[first:]
        for i in range(len(block)):
            head, tag, hash_value = _compute_key(data, block[i, 0], block[i, 1] - block[i, 0])
            keys[3 * i], keys[3 * i + 1], keys[3 * i + 2] = head, tag, hash_value & slot_mask
        for i in range(len(block)):  # a prefetch: this loop has no branch, so its cache misses overlap
            block_ids[i] = slots[keys[3 * i + 2], 1] & _ID_MASK
        for i in range(len(block)):
            head, tag, slot = keys[3 * i], keys[3 * i + 1], keys[3 * i + 2]
            start, end, string_id = block[i, 0], block[i, 1], UNKNOWN
            while slots[slot, 1]:
                if not (slots[slot, 0] ^ head) | (slots[slot, 1] & ~_ID_MASK ^ tag):
                    candidate = np.int64(slots[slot, 1] & _ID_MASK)
                    if end - start <= _INLINE_SIZE or _are_equal(
                        data[start:end], stored[offsets[candidate] : offsets[candidate + 1] - terminator_size]
                    ):
                        string_id = candidate  # type: ignore[assignment]
                        break
                slot = slot + np.uint64(1) & slot_mask
            if insert and string_id == UNKNOWN:
                stored_end = offsets[count] + end - start + terminator_size
                if count + 1 == len(offsets) or stored_end + PADDING > len(stored):
                    return first + i, count
                for offset in range(end - start):
                    stored[np.uintp(offsets[count] + offset)] = data[np.uintp(start + offset)]
                if terminator_size:
                    stored[stored_end - 1] = 0
                slots[slot, 0], slots[slot, 1], offsets[count + 1] = head, tag | np.uint64(count), stored_end
                string_id, count = count, count + 1
            block_ids[i] = string_id
    return len(edges), count
