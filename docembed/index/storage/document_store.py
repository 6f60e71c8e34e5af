"""Documents: their ids, metadata, texts and origins. A document's key is the slot of its first passage."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import batched
from typing import Any, NamedTuple

import numpy as np

from docembed.errors import DECODE_ERRORS, UnknownKeyError
from docembed.index.passages import Passage, compute_passage_bounds
from docembed.index.storage.database import Database
from docembed.index.storage.file_fields import FileFields
from docembed.index.storage.schema import DOCUMENTS, TEXTS, compute_digest, compute_text_hash
from docembed.index.storage.table import Row, Table
from docembed.io.document import Document, Unit, escape_surrogates
from docembed.utils.arrays import Longs

_INSERT_BATCH_SIZE = 16  # small, since texts can be large


class Entry(NamedTuple):
    """A document with its origin: the number of its source and the id of its file, if it has them."""

    document: Document
    source: int | None = None
    file: str | None = None


class DocumentState(NamedTuple):
    """A row of the table `documents`."""

    slot: int
    id: str
    title: str | None
    metadata_json: str
    unit: Unit
    digest: bytes
    source: int | None
    file: str | None
    text_hash: bytes
    has_positional_id: int


class DocumentHeader(NamedTuple):
    """A stored document without its text."""

    slot: int
    id: str
    title: str | None
    metadata: dict[str, Any]


class StoredDocument(NamedTuple):
    document: Document
    bounds: list[int]  # the start offset of each passage, followed by the text's length

    @property
    def passage_count(self) -> int:
        return len(self.bounds) - 1

    def get_passage(self, index: int) -> Passage:
        return Passage(self.document, self.bounds[index], self.bounds[index + 1])


class DocumentStore:
    def __init__(self, database: Database, get_slots: Callable[[], Longs], file_fields: FileFields) -> None:
        """`get_slots` returns the first slot of each document, against which a scan is verified."""
        self._database, self._get_slots = database, get_slots
        self._documents, self._texts = Table(database, DOCUMENTS), Table(database, TEXTS)
        self._file_fields = file_fields

    def __len__(self) -> int:
        return len(self._get_slots())

    def find_state(self, identifier: str) -> DocumentState | None:
        row = self._documents.find("id", escape_surrogates(identifier))
        return DocumentState(*row) if row else None

    def get_state(self, identifier: str) -> DocumentState:
        if (state := self.find_state(identifier)) is None:
            raise UnknownKeyError(f"The index has no document {identifier!r}. Search shows the ids it has.")
        return state

    def get_slot(self, identifier: str) -> int:
        return self.get_state(identifier).slot

    def read(self, slot: int) -> StoredDocument:
        """The metadata includes the fields of the document's file."""
        stored = self._read_text(state := DocumentState(*self._documents.get("slot", slot)))
        self._file_fields.add_to(stored.document.metadata, state.source, state.file)
        return stored

    def read_without_file_fields(self, state: DocumentState) -> Document:
        """The document as it was stored, so that its digest is unchanged."""
        return self._read_text(state).document

    def read_text_prefix(self, identifier: str, length: int) -> str:
        """The first `length` characters of a document's text, or "" if the id is unknown."""
        state = self.find_state(identifier)
        return self._read_text(state).document.text[:length] if state else ""

    def read_ids(self) -> dict[int, str]:
        return {row[0]: row[1] for row in self._scan()}

    def iterate_headers(self) -> Iterator[DocumentHeader]:
        """In slot order. The metadata includes the fields of the document's file."""
        for slot, identifier, title, metadata_json, _, _, source, file, *_ in self._scan():
            self._file_fields.add_to(metadata := self._decode_metadata(metadata_json), source, file)
            yield DocumentHeader(slot, identifier, title, metadata)

    def iterate_entries(self) -> Iterator[Entry]:
        states = map(DocumentState._make, self._scan())
        return (Entry(self.read_without_file_fields(state), state.source, state.file) for state in states)

    def find_by_file(self, source: int, file: str) -> list[DocumentState]:
        return self._select_states("WHERE source = ? AND file = ?", source, file)

    def find_by_hash(self, hashes: Iterable[bytes]) -> list[DocumentState]:
        """The documents whose text hash or digest is among `hashes`. It scans all documents."""
        hex_hashes = "(SELECT upper(value) FROM json_each(?1))"
        clause = f"WHERE hex(text_hash) IN {hex_hashes} OR hex(digest) IN {hex_hashes}"
        return self._select_states(clause, json.dumps([value.hex() for value in hashes]))

    def find_without_source(self) -> list[DocumentState]:
        return self._select_states("WHERE source IS NULL")

    def count_by_file(self, source: int) -> dict[str, int]:
        sql = "SELECT file, count(*) FROM documents WHERE source = ? GROUP BY file"
        return dict(self._database.execute(sql, source))

    def contains_source(self, source: int) -> bool:
        return bool(self._select_states("WHERE source = ? LIMIT 1", source))

    def insert(self, slots: Iterable[int], entries: Iterable[Entry], passage_size: int) -> None:
        for batch in batched(zip(slots, entries, strict=True), _INSERT_BATCH_SIZE, strict=False):
            self._documents.write([create_state(slot, entry) for slot, entry in batch], replace=False)
            texts = [
                (slot, _encode_bounds(entry.document.text, passage_size), entry.document.text)
                for slot, entry in batch
            ]
            self._texts.write(texts, replace=False)

    def update_origin(self, state: DocumentState, entry: Entry) -> None:
        is_positional = int(entry.document.has_positional_id)
        if (state.source, state.file, state.has_positional_id) != (entry.source, entry.file, is_positional):
            self._documents.write([create_state(state.slot, entry)])

    def delete(self, slots: Collection[int]) -> None:
        for table in (self._documents, self._texts):
            table.delete("slot", zip(slots))

    def clear(self) -> None:
        for table in (self._documents, self._texts):
            table.clear()

    def _select_states(self, clause: str, *values: object) -> list[DocumentState]:
        return list(map(DocumentState._make, self._documents.select(clause, *values)))

    def _scan(self) -> Iterator[Row]:
        slots = iter(self._get_slots().tolist())
        for row in self._documents.select("ORDER BY slot"):
            if row[0] != next(slots, None):
                raise self._documents.create_damage_error("is missing or misplaced")
            yield row
        if next(slots, None) is not None:
            raise self._documents.create_damage_error("is missing")

    def _decode_metadata(self, text: str) -> dict[str, Any]:
        try:
            return {**json.loads(text)}
        except DECODE_ERRORS:  # format 1 has no checksums
            raise self._documents.create_damage_error("has invalid metadata") from None

    def _read_text(self, state: DocumentState) -> StoredDocument:
        _, bounds, text = self._texts.get("slot", state.slot)
        with self._database.translate_decode_errors(TEXTS.name):
            offsets = np.frombuffer(bounds, "<i4").tolist()
        metadata = self._decode_metadata(state.metadata_json)
        document = Document(state.id, text, state.title, metadata, state.unit, bool(state.has_positional_id))
        return StoredDocument(document, offsets)


def _encode_bounds(text: str, passage_size: int) -> bytes:
    return np.array(compute_passage_bounds(text, passage_size), "<i4").tobytes()


def create_state(slot: int, entry: Entry) -> DocumentState:
    document, source, file = entry
    digest, metadata = compute_digest(document), json.dumps(document.metadata)
    text_hash, is_positional = compute_text_hash(document.text, digest), int(document.has_positional_id)
    return DocumentState(
        slot,
        document.id,
        document.title,
        metadata,
        document.unit,
        digest,
        source,
        file,
        text_hash,
        is_positional,
    )
