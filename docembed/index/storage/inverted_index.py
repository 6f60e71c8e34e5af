"""For each term of the collection, the slots of the passages that contain it, with its counts."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from docembed.index.storage.database import Database
from docembed.index.storage.schema import POSTINGS
from docembed.index.storage.table import Row, Table
from docembed.utils.arrays import Longs, compute_offsets

_BLOCK_BITS = 16  # a slot's offset within its block fits 16 bits
_KEY = "block, term"
_POSTING_DTYPE = np.dtype([("offset", "<u2"), ("count", "<u2")])

Postings = NDArray[np.uint16]  # rows of offset within the block, and count
PostingList = list[tuple[slice, Postings]]  # for each block that contains a term, its slots and postings


class InvertedIndex:
    def __init__(self, database: Database, slot_count: int) -> None:
        self._database, self._table = database, Table(database, POSTINGS)
        self._blocks = range((slot_count >> _BLOCK_BITS) + 1)

    def read_postings(self, term: str) -> PostingList:
        return [
            _decode_block(block, data) for block in self._blocks if (data := self._read_data(block, term))
        ]

    def read_prefix(self, prefix: str) -> dict[str, PostingList]:
        """The postings of each term that starts with `prefix`."""
        postings: dict[str, PostingList] = {}
        for block in self._blocks:
            for _, term, data in self._scan_prefix(block, prefix):
                postings.setdefault(term, []).append(_decode_block(block, self._check_size(data)))
        return postings

    def contains_term(self, term: str) -> bool:
        return any(self._read_data(block, term) for block in self._blocks)

    def count_passages(self, terms: Iterable[str]) -> Counter[str]:
        """The number of passages of each of `terms` that occurs. It verifies no row, so it only suggests."""
        rows = self._database.execute(
            "SELECT term, sum(length(data)) FROM postings WHERE block IN (SELECT value FROM json_each(?)) "
            "AND term IN (SELECT value FROM json_each(?)) GROUP BY term",
            json.dumps(list(self._blocks)),
            json.dumps(list(terms)),
        )
        return Counter({term: size // _POSTING_DTYPE.itemsize for term, size in rows})

    def append(self, slots: Longs, terms: list[str], count_terms: Callable[[slice], Any]) -> None:
        """Add passages in ascending `slots`, which follow all stored ones.

        `count_terms` maps a slice of these passages to a CSR matrix of passages by `terms`.
        """
        blocks = slots >> _BLOCK_BITS
        for block in np.unique(blocks).tolist():
            passages = slice(*np.searchsorted(blocks, [block, block + 1]).tolist())
            counts = count_terms(passages).tocsc()
            postings = np.empty(counts.nnz, _POSTING_DTYPE)
            postings["offset"] = (slots[passages] - (block << _BLOCK_BITS)).astype(np.uint16)[counts.indices]
            postings["count"] = np.minimum(counts.data, np.iinfo(np.uint16).max)
            data, bounds = postings.tobytes(), (counts.indptr.astype(np.int64) * postings.itemsize).tolist()
            columns = sorted(np.flatnonzero(np.diff(counts.indptr)).tolist(), key=terms.__getitem__)
            rows = [(block, terms[column], data[bounds[column] : bounds[column + 1]]) for column in columns]
            if has_rows := any(self._scan_prefix(block, "")):
                rows = [(block, term, self._read_data(block, term) + added) for _, term, added in rows]
            self._table.write(rows, replace=has_rows)

    def erase(self, slots: Longs) -> set[str]:
        """Returns the terms that vanished from a block. A scan does not depend on the stemmer's version."""
        vanished_terms = set()
        for block in np.unique(slots >> _BLOCK_BITS).tolist():
            erased_mask = np.zeros(1 << _BLOCK_BITS, np.bool_)
            erased_mask[slots[slots >> _BLOCK_BITS == block] - (block << _BLOCK_BITS)] = True
            rows = list(self._scan_prefix(block, ""))
            postings = np.frombuffer(b"".join(row[2] for row in rows), _POSTING_DTYPE)
            offsets = compute_offsets([len(row[2]) // postings.itemsize for row in rows])
            is_erased = erased_mask[postings["offset"]]
            remaining = {}
            for row in np.unique(np.searchsorted(offsets, np.flatnonzero(is_erased), "right") - 1).tolist():
                span = slice(offsets[row], offsets[row + 1])
                remaining[rows[row][1]] = postings[span][~is_erased[span]].tobytes()
            empty_terms = [term for term, data in remaining.items() if not data]
            self._table.delete(_KEY, ((block, term) for term in empty_terms))
            self._table.write((block, term, data) for term, data in remaining.items() if data)
            vanished_terms.update(empty_terms)
        return vanished_terms

    def clear(self) -> None:
        self._table.clear()

    def _read_data(self, block: int, term: str) -> bytes:
        return self._check_size(row[2] if (row := self._table.find(_KEY, block, term)) else b"")

    def _check_size(self, data: object) -> bytes:
        if not isinstance(data, bytes) or len(data) % _POSTING_DTYPE.itemsize:
            raise self._table.create_damage_error("has the wrong size")
        return data

    def _scan_prefix(self, block: int, prefix: str) -> Iterator[Row]:
        rows = self._table.select_from(_KEY, block, prefix)
        return takewhile(lambda row: row[0] == block and row[1].startswith(prefix), rows)


def _decode_block(block: int, data: bytes) -> tuple[slice, Postings]:
    return slice(block << _BLOCK_BITS, block + 1 << _BLOCK_BITS), np.frombuffer(data, "<u2").reshape(-1, 2)
