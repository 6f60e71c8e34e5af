"""Records of the documents that the user removed or replaced. They contain hashes, and no names."""

from collections.abc import Iterable
from typing import NamedTuple

from docembed.index.storage.database import Database
from docembed.index.storage.document_store import DocumentState
from docembed.index.storage.schema import TOMBSTONES, hash_string
from docembed.index.storage.table import Table


class Tombstone(NamedTuple):
    number: int
    source: int | None  # None after the source is dropped
    id_hash: bytes
    digest: bytes
    text_hash: bytes | None  # None from the migration of format 1 until a sync reads the document
    has_positional_id: int
    # The stamp of the document's file in format 1, which identifies it until then.
    size: int | None = None
    modified: str | None = None


def hash_row_id(document_id: str, file_id: str | None) -> bytes:
    """The hash of a row's id without its file's. The prefix separates it from the hashes of document ids."""
    return hash_string("\0" + document_id.removeprefix(f"{file_id}#"))


class TombstoneStore:
    def __init__(self, database: Database) -> None:
        self._database, self._table = database, Table(database, TOMBSTONES)

    def read_all(self) -> list[Tombstone]:
        return [Tombstone(*row) for row in self._table.select_all()]

    def add(self, document: DocumentState) -> None:
        """A row with its own id gets a second tombstone, which does not depend on its file's name."""
        first_number = self._database.fetch_value("SELECT coalesce(max(number), 0) + 1 FROM tombstones")
        id_hashes = [hash_string(document.id)]
        if not document.has_positional_id and document.id != document.file:
            id_hashes.append(hash_row_id(document.id, document.file))
        values = document.digest, document.text_hash, document.has_positional_id
        self.write(
            Tombstone(number, document.source, id_hash, *values)
            for number, id_hash in enumerate(id_hashes, first_number)
        )

    def write(self, tombstones: Iterable[Tombstone]) -> None:
        self._table.write(tombstones)

    def delete(self, tombstones: Iterable[Tombstone]) -> None:
        self._table.delete("number", ((tombstone.number,) for tombstone in tombstones))
