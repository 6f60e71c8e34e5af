"""The sources of an index: where they are now, and the prefixes of their ids."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from docembed.index.storage.database import Database
from docembed.index.storage.document_store import DocumentState, DocumentStore
from docembed.index.storage.schema import compute_digest, compute_text_hash, hash_string
from docembed.index.storage.source_store import SourceRecord, SourceStore
from docembed.io.document import ReadOptions, escape_surrogates
from docembed.io.listing import SourceFile, absolute, check_exists
from docembed.io.reading import read_file
from docembed.utils.paths import is_absent

_MAX_COMPARED_FILES = 100


class _FileComparison(NamedTuple):
    """A stored file against the file at another path."""

    document_count: int
    found_count: int  # the documents whose text is in the other file
    has_same_stamp: bool  # size and modification time


class SourceRegistry:
    def __init__(self, database: Database, documents: DocumentStore) -> None:
        self._store, self._documents = SourceStore(database), documents
        self._directory = database.directory.resolve()
        self._read_hashes = lru_cache(1)(_read_hashes)
        stored = self._store.read_sources()
        self._numbers = count(max((source.number for source in stored), default=0) + 1)
        self.sources = {source.number: source for source in locate_sources(stored, self._directory)}
        self._unlocated = [source.number for source in stored if source.number not in self.sources]
        self._unsaved: set[int] = set()
        for source in self.sources.values():
            self._follow_index(source)
        self._by_path = {source.path.resolve(): source for source in self.sources.values()}

    def find(self, path: Path) -> SourceRecord | None:
        return self._by_path.get(path.resolve())

    def find_or_add(self, path: Path) -> SourceRecord:
        """A new source has no name until `assign_name`."""
        if source := self.find(path):
            return source
        check_exists(path)
        path = absolute(path)
        candidates = self._absent_by_name[path.name]
        if source := next((source for source in candidates if self._has_moved(source, path)), None):
            candidates.remove(source)
            self._by_path.pop(source.path.resolve(), None)
            source.path = path
        else:
            source = SourceRecord(next(self._numbers), "", path, ReadOptions())
        self.sources[source.number] = self._by_path[path.resolve()] = source
        return source

    def assign_name(self, source: SourceRecord, files: list[SourceFile]) -> list[SourceFile]:
        """Extend the name by parent directories until no id of `files` is that of another source's file."""
        parents = [str(source.number), *map(escape_surrogates, source.path.parts[1:-1])]
        prefix = ""
        while parents and any(self._store.contains_file(hash_string(prefix + file.id)) for file in files):
            prefix = f"{parents.pop()}/{prefix}"
        source.name = prefix + escape_surrogates(source.path.name)
        return [file._replace(id=prefix + file.id) for file in files]

    def get_file_ids(self, path: Path) -> list[str]:
        """The id that the file at `path` has in each source that contains it."""
        path = path.resolve()
        return [
            escape_surrogates("/".join([source.name, *path.relative_to(root).parts]))
            for root in (path, *path.parents)
            if (source := self._by_path.get(root))
        ]

    def get_location(self, document: DocumentState) -> tuple[Path, str] | None:
        """The document's file and its id within that, which are the same in overlapping sources."""
        if document.file is None or (source := self.sources.get(document.source or 0)) is None:
            return None
        path = source.get_file_path(document.file, source.path.resolve())
        return path, document.id.removeprefix(document.file).removeprefix("#")

    def mark_modified(self, source: SourceRecord) -> None:
        self._unsaved.add(source.number)

    def delete(self, source: SourceRecord) -> None:
        self._store.delete_source(source.number)
        self._unsaved.discard(source.number)
        self.sources.pop(source.number, None)

    def delete_unlocated(self) -> list[int]:
        for number in self._unlocated:
            self._store.delete_source(number)
        return self._unlocated

    def save(self) -> None:
        """Call it after the documents are written. A file that has none is stored without its name."""
        for number, source in self.sources.items():
            if not self._documents.contains_source(number) and not source.path.is_dir():
                self._store.delete_source(number)
                source = replace(
                    source, name="", path=source.path.parent, name_hash=hash_string(source.path.name)
                )
            elif number not in self._unsaved:
                continue
            is_same_drive = source.path.anchor == self._directory.anchor
            relative_path = os.path.relpath(source.path, self._directory) if is_same_drive else source.path
            self._store.write_source(replace(source, relative_path=str(relative_path)))

    @cached_property
    def _absent_by_name(self) -> dict[str, list[SourceRecord]]:
        sources = defaultdict(list)
        for source in self.sources.values():
            if is_absent(source.path):
                sources[source.path.name].append(source)
        return sources

    def _follow_index(self, source: SourceRecord) -> None:
        """An index that was moved or copied follows a source that has the same relative path and content."""
        path = absolute(self._directory / source.relative_path)
        if path != source.path and not is_absent(path):
            files = self._compare_files(source, path)
            found_count = sum(
                file.document_count if file.has_same_stamp else file.found_count for file in files
            )
            document_count = sum(file.document_count for file in files)
            if 2 * found_count > document_count or (not document_count and is_absent(source.path)):
                source.path = path
                self.mark_modified(source)

    def _has_moved(self, source: SourceRecord, path: Path) -> bool:
        """Unrelated sources can share texts, so a partial match also needs the files' modification times."""
        files = self._compare_files(source, path)
        complete = [file for file in files if file.found_count == file.document_count]
        return 0 < len(complete) == len(files) or 2 * sum(file.has_same_stamp for file in complete) > len(
            files
        )

    def _compare_files(self, source: SourceRecord, root: Path) -> list[_FileComparison]:
        file_ids, records = (
            list(self._documents.count_by_file(source.number)),
            self._store.read_files(source.number),
        )
        comparisons = []
        for file_id in file_ids[:: len(file_ids) // _MAX_COMPARED_FILES + 1]:
            documents = self._documents.find_by_file(source.number, file_id)
            found_count, has_same_stamp = 0, False
            if file := _stat_file(source.get_file_path(file_id, root), file_id, file_id != source.name):
                hashes, record = self._read_hashes(file, source.options), records.get(hash_string(file_id))
                found_count = sum(
                    document.text_hash in hashes or document.digest in hashes for document in documents
                )
                stamp = file.status.st_size, str(file.status.st_mtime_ns)
                has_same_stamp = record is not None and record.stamp[:2] == stamp
            comparisons.append(_FileComparison(len(documents), found_count, has_same_stamp))
        return comparisons


def locate_sources(stored: list[SourceRecord], index_directory: Path) -> Iterator[SourceRecord]:
    """The sources, with each name that is stored as a hash looked up in its directory."""
    list_directory = cache(_hash_entries)
    for source in stored:
        if source.name_hash is None:
            yield source
            continue
        for directory in (absolute(index_directory / source.relative_path), source.path):
            if path := list_directory(directory).get(source.name_hash):
                yield replace(source, path=path, relative_path=str(path), name_hash=None)
                break


def _hash_entries(directory: Path) -> dict[bytes, Path]:
    try:
        return {hash_string(path.name): path for path in directory.iterdir()}
    except OSError:
        return {}


def _stat_file(path: Path, file_id: str, in_directory: bool) -> SourceFile | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return SourceFile(path, file_id, in_directory, status) if stat.S_ISREG(status.st_mode) else None


def _read_hashes(file: SourceFile, options: ReadOptions) -> set[bytes]:
    """The text hash and the digest of each document. Format 1 stores only digests."""
    hashes: set[bytes] = set()
    for document in read_file(file, options).documents:
        hashes |= {digest := compute_digest(document), compute_text_hash(document.text, digest)}
    return hashes
