"""Removals and replacements by the user, which a sync must not undo. `docs/searching.md` has the rule."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from os import stat_result

from docembed.index.ingestion.transaction import WriteTransaction
from docembed.index.storage.document_store import DocumentState, Entry, create_state
from docembed.index.storage.schema import compute_digest, compute_text_hash, hash_string
from docembed.index.storage.source_store import SourceStore
from docembed.index.storage.tombstone_store import Tombstone, TombstoneStore, hash_row_id
from docembed.io.document import Document
from docembed.io.report import SkipReason


def remove_documents(transaction: WriteTransaction, ids: Iterable[str]) -> None:
    """Also removes the same file or row from each overlapping source."""
    states = [transaction.documents.get_state(identifier) for identifier in ids]
    transaction.changes.remove(state.slot for state in states)
    registry, store = transaction.registry, TombstoneStore(transaction.database)
    if added_id_hashes := {hash_string(state.id) for state in states if state.source is None}:
        # A removed replacement may have hidden a newer document of the source, in a file that is unchanged.
        sources = {tombstone.source for tombstone in store.read_all() if tombstone.id_hash in added_id_hashes}
        source_store = SourceStore(transaction.database)
        for source in sources:
            if source is not None:
                source_store.invalidate_stamps(source, source_store.read_files(source))
    if not (states := [state for state in states if state.source is not None]):
        return
    locations, removed = set(map(registry.get_location, states)), {state.slot: state for state in states}
    if len(registry.sources) > 1:
        copies = transaction.documents.find_by_hash(state.text_hash for state in states)
        removed |= {state.slot: state for state in copies if registry.get_location(state) in locations}
    transaction.changes.remove(removed)
    for state in removed.values():
        store.add(state)


def replace_documents(transaction: WriteTransaction, documents: Iterable[Document]) -> None:
    store = TombstoneStore(transaction.database)
    for document in documents:
        previous = transaction.changes.put(Entry(document))
        if previous and previous.source is not None:
            store.add(previous)


class TombstoneFilter:
    """Filters the documents that one sync reads. `restore` admits the removed ones."""

    def __init__(self, transaction: WriteTransaction, restore: bool) -> None:
        self._store, self._documents = TombstoneStore(transaction.database), transaction.documents
        self._restore, self._report = restore, transaction.changes.result.report
        self._by_source, self._by_id = (defaultdict[object, list[Tombstone]](list) for _ in range(2))
        self._by_content = defaultdict[bytes, list[Tombstone]](list)  # by text hash, or else by digest
        self._by_stamp: dict[tuple[int | None, str | None], Tombstone] = {}
        for tombstone in self._store.read_all():
            self._by_source[tombstone.source].append(tombstone)
            self._by_id[tombstone.id_hash].append(tombstone)
            self._by_content[tombstone.text_hash or tombstone.digest].append(tombstone)
            if tombstone.text_hash is None:
                self._by_stamp[tombstone.size, tombstone.modified] = tombstone
        self._deferred = defaultdict[bytes, list[Entry]](list)

    def begin_source(self, source: int) -> None:
        if self._restore and (tombstones := self._by_source[source]):
            removals = [
                tombstone for tombstone in tombstones if tombstone.id_hash not in self._replacing_id_hashes
            ]
            self._store.delete(removals)

    def detach_source(self, source: int) -> None:
        """The texts stay removed, but the source's number may be reused."""
        self._store.write(tombstone._replace(source=None) for tombstone in self._by_source[source])

    def rehash_file(self, entry: Entry) -> None:
        """Keep an unmodified file removed, although a new reader version may extract another text from it."""
        tombstones = self._by_id.get(hash_string(entry.document.id), [])
        is_removed = any(tombstone.source == entry.source for tombstone in tombstones)
        if is_removed and not self._restore and not self._documents.find_state(entry.document.id):
            self._store.add(state := create_state(0, entry))
            self._by_content[state.text_hash].append(tombstones[0]._replace(text_hash=state.text_hash))

    def admit(self, entry: Entry, status: stat_result) -> bool:
        """False if `entry` is suppressed, or deferred to `iterate_surviving_copies`."""
        if not self._by_id:
            return True
        document = entry.document
        same_id = self._by_id.get(hash_string(document.id), [])
        if same_id and (state := self._documents.find_state(document.id)) and state.source is None:
            return self._suppress()  # replaced
        if self._restore:
            return True
        digest = compute_digest(document)
        text_hash = compute_text_hash(document.text, digest)
        keys = [text_hash]
        if self._by_stamp:  # rows that had no title in format 1 may have one now
            keys += [digest, compute_digest(replace(document, title=None))]
        key = next((key for key in keys if key in self._by_content), b"")
        identical = list(self._match_identity(entry, same_id, status))
        matches = identical + self._by_content.get(key, [])
        self._store.write(match._replace(text_hash=text_hash) for match in matches if match.text_hash is None)
        if identical and not key and document.id != entry.file:
            self._store.add(create_state(0, entry))  # its edited text stays removed after a rename too
        if key and not identical and key in self._copies:
            self._deferred[key].append(entry)
            return False
        if key and not identical and not document.has_positional_id:
            same_row_id = self._by_id.get(hash_row_id(document.id, entry.file), [])
            if any(tombstone.text_hash == key for tombstone in same_row_id):
                self._store.add(create_state(0, entry))  # a moved row stays removed after an edit too
        return self._suppress() if matches else True

    def iterate_surviving_copies(self, is_stale: Callable[[int | None, str | None], bool]) -> Iterator[Entry]:
        """Documents that have a removed text stay, under any id, but their number does not grow."""
        for key, entries in self._deferred.items():
            copies = [state for state in self._copies[key] if is_stale(state.source, state.file)]
            survivors = _select_survivors(entries, copies, self._by_content[key])
            self._suppress(len(entries) - len(survivors))
            yield from survivors

    def _match_identity(
        self, entry: Entry, same_id: list[Tombstone], status: stat_result
    ) -> Iterator[Tombstone]:
        """The tombstones that apply whatever the text: a row's own id, or a file's stamp in format 1."""
        document = entry.document
        if document.has_positional_id:
            return
        for tombstone in same_id:
            if tombstone.source == entry.source and not tombstone.has_positional_id:
                has_same_size = tombstone.text_hash is None and tombstone.size in (None, status.st_size)
                if document.id != entry.file or has_same_size:
                    yield tombstone
        renamed = self._by_stamp.get((status.st_size, str(status.st_mtime_ns)))
        if renamed and document.id == entry.file and not self._documents.find_state(document.id):
            yield renamed

    def _suppress(self, count: int = 1) -> bool:
        if count:
            self._report.skipped[SkipReason.REMOVED] += count
        return False

    @cached_property
    def _replacing_id_hashes(self) -> set[bytes]:
        return {hash_string(state.id) for state in self._documents.find_without_source()}

    @cached_property
    def _copies(self) -> dict[bytes, list[DocumentState]]:
        """The stored documents that have a removed text."""
        copies = defaultdict(list)
        for state in self._documents.find_by_hash(self._by_content):
            copies[state.text_hash if state.text_hash in self._by_content else state.digest].append(state)
        return copies


def _select_survivors(
    entries: list[Entry], copies: list[DocumentState], tombstones: Collection[Tombstone]
) -> list[Entry]:
    """At most one of `entries` for each of the stored `copies`, preferring those that are most alike."""
    stored_ids, stored_digests = {state.id for state in copies}, {state.digest for state in copies}
    removed_id_hashes = {tombstone.id_hash for tombstone in tombstones}
    removed_digests = {tombstone.digest for tombstone in tombstones} - stored_digests
    ranked = []
    for entry in entries:
        document, digest = entry.document, compute_digest(entry.document)
        has_stable_id, has_stored_id = not document.has_positional_id, document.id in stored_ids
        is_removed = digest in removed_digests or (
            has_stable_id and hash_string(document.id) in removed_id_hashes
        )
        if (has_stable_id and has_stored_id) or not is_removed:
            ranked.append(((has_stable_id and has_stored_id, digest in stored_digests, has_stored_id), entry))
    ranked.sort(key=lambda item: item[0], reverse=True)
    return [entry for _, entry in ranked[: len(copies)]]
