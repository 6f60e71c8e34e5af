"""Arrays with a row for each passage, stored in blocks so that a change rewrites little.

A passage's row number is its slot. A document takes consecutive slots, and its key is the first. The slots
of a removed document are zeroed, and are reused only when the whole index is rebuilt.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from docembed.index.storage.database import Database
from docembed.index.storage.schema import ENCODER_VECTORS, PASSAGES, VECTORS, TableSchema
from docembed.index.storage.table import Table
from docembed.utils.arrays import Floats, Longs

_BLOCK_ROWS = 2048

PASSAGE_DTYPE = np.dtype(
    [
        ("rank", "<i4"),  # the passage's number within its document, from 1; 0 marks an empty slot
        ("length", "<i4"),  # in tokens, with the title's
        ("weight", "<f4"),  # a document's unit vector is the sum of weight x vector; 0 if it has no vector
    ]
)


class _BlockArray:
    def __init__(self, database: Database, schema: TableSchema, row_type: DTypeLike) -> None:
        self.table, self._row_type = Table(database, schema), np.dtype(row_type)

    def read(self, row_count: int) -> NDArray[Any]:
        rows = np.empty(row_count, self._row_type)
        for block, start in enumerate(range(0, row_count, _BLOCK_ROWS)):
            rows[start : start + _BLOCK_ROWS] = self._read_block(block, row_count)
        return rows

    def read_rows(self, slots: Longs, row_count: int) -> NDArray[Any]:
        """Reads only the blocks of `slots`, which are sorted."""
        rows = np.empty(len(slots), self._row_type)
        for block in np.unique(slots // _BLOCK_ROWS).tolist():
            part = slice(*np.searchsorted(slots, [block * _BLOCK_ROWS, (block + 1) * _BLOCK_ROWS]))
            rows[part] = self._read_block(block, row_count)[slots[part] % _BLOCK_ROWS]
        return rows

    def append(self, rows: NDArray[Any], row_count: int) -> None:
        rows = np.ascontiguousarray(rows, self._row_type.base)
        first_block, used_rows = divmod(row_count, _BLOCK_ROWS)
        for block, start in enumerate(range(-used_rows, len(rows), _BLOCK_ROWS), first_block):
            existing = self._read_block(block, row_count).tobytes() if start < 0 else b""
            self.table.write([(block, existing + rows[max(start, 0) : start + _BLOCK_ROWS].tobytes())])

    def erase(self, slots: Longs, row_count: int) -> None:
        for block in np.unique(slots // _BLOCK_ROWS).tolist():
            rows = self._read_block(block, row_count).copy()
            rows[slots[slots // _BLOCK_ROWS == block] % _BLOCK_ROWS] = 0
            self.table.write([(block, rows.tobytes())])

    def _read_block(self, block: int, row_count: int) -> NDArray[Any]:
        _, data = self.table.get("block", block)
        expected_size = min(row_count - block * _BLOCK_ROWS, _BLOCK_ROWS) * self._row_type.itemsize
        if not isinstance(data, bytes) or len(data) != expected_size:
            raise self.table.create_damage_error("has the wrong size")
        return np.frombuffer(data, self._row_type)


class VectorStore:
    """The record and the vector of each slot, and the pretrained encoder's vector if `encoder_size` > 0."""

    def __init__(self, database: Database, vector_size: int, encoder_size: int) -> None:
        self._passages = _BlockArray(database, PASSAGES, PASSAGE_DTYPE)
        self._vectors = _BlockArray(database, VECTORS, ("<f4", (vector_size,)))
        self._encoder_vectors = _BlockArray(database, ENCODER_VECTORS, ("<f4", (encoder_size,)))
        self._arrays = [self._passages, self._vectors, *([self._encoder_vectors] if encoder_size else [])]
        self._slot_count = (
            sum(len(data) for _, data in self._passages.table.select_all()) // PASSAGE_DTYPE.itemsize
        )

    def read_passages(self) -> NDArray[Any]:
        return self._passages.read(self._slot_count)

    def read_vectors(self) -> Floats:
        return self._vectors.read(self._slot_count)

    def read_encoder_vectors(self) -> Floats:
        return self._encoder_vectors.read(self._slot_count)

    def read_encoder_rows(self, slots: Longs) -> Floats:
        return self._encoder_vectors.read_rows(slots, self._slot_count)

    def replace_encoder_vectors(self, vectors: Floats | None) -> None:
        self._encoder_vectors.table.clear()
        if vectors is not None:
            self._encoder_vectors.append(vectors, 0)

    def append(self, records: NDArray[Any], vectors: Floats, encoder_vectors: Floats | None) -> Longs:
        """Returns the new slots."""
        self._passages.append(records, self._slot_count)
        self._vectors.append(vectors, self._slot_count)
        if encoder_vectors is not None:
            self._encoder_vectors.append(encoder_vectors, self._slot_count)
        self._slot_count += len(records)
        return np.arange(self._slot_count - len(records), self._slot_count)

    def replace_passages(self, records: NDArray[Any]) -> None:
        self._passages.append(records, 0)

    def erase(self, slots: Longs) -> None:
        for array in self._arrays:
            array.erase(slots, self._slot_count)

    def clear(self) -> None:
        for array in self._arrays:
            array.table.clear()
        self._slot_count = 0
