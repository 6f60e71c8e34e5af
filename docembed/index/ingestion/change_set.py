"""The documents that one transaction adds, replaces and removes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from docembed.index.storage.document_store import DocumentState, DocumentStore, Entry
from docembed.index.storage.schema import compute_digest
from docembed.io.document import estimate_document_size
from docembed.io.report import ReadReport
from docembed.utils.spill import Spool


@dataclass
class SyncResult:
    """The document counts and diagnostics of a change."""

    added: int = 0
    changed: int = 0
    removed: int = 0
    unchanged: int = 0
    trained: bool = False
    report: ReadReport = field(default_factory=ReadReport)


def estimate_entry_size(entry: Entry) -> int:
    return estimate_document_size(entry.document)


class ChangeSet:
    """Compares documents with the stored ones. `IndexWriter.apply` writes the differences."""

    def __init__(self, documents: DocumentStore) -> None:
        self._documents = documents
        self._is_index_empty = not len(documents)  # spares a first build its lookups
        self.inserted = Spool(estimate_entry_size)
        self.deleted_slots: set[int] = set()
        self.result = SyncResult()

    def put(self, entry: Entry) -> DocumentState | None:
        """Add a document, or replace the one that has its id. Returns the state of that one."""
        previous = None if self._is_index_empty else self._documents.find_state(entry.document.id)
        if previous is None:
            self.result.added += 1
        elif previous.digest == compute_digest(entry.document):
            self.result.unchanged += 1
            self._documents.update_origin(previous, entry)
            return previous
        else:
            self.result.changed += 1
            self.deleted_slots.add(previous.slot)
        self.inserted.append(entry)
        return previous

    def remove(self, slots: Iterable[int]) -> None:
        new_slots = set(slots) - self.deleted_slots
        self.deleted_slots |= new_slots
        self.result.removed += len(new_slots)
