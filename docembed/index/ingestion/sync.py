"""Synchronizing an index with its sources. Only proof of absence deletes a document."""

import time
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from docembed.errors import DocembedError, SettingError
from docembed.index.ingestion.row_alignment import Row, compute_row_key, merge_retained_rows
from docembed.index.ingestion.tombstones import TombstoneFilter
from docembed.index.ingestion.transaction import WriteTransaction
from docembed.index.storage.claim_store import ClaimStore
from docembed.index.storage.directory import FILE_NAME
from docembed.index.storage.document_store import Entry
from docembed.index.storage.schema import hash_string
from docembed.index.storage.source_store import FileRecord, FileStamp, SourceRecord, SourceStore
from docembed.io.document import ReadOptions
from docembed.io.listing import SourceFile, list_files
from docembed.io.reading import READER_VERSION, STANDARD_INPUT, ReadResult, read_files, read_standard_input
from docembed.io.report import ReadReport, SkipReason
from docembed.utils.paths import is_absent

_FINE_TICK_NS, _COARSE_TICK_NS = 50_000_000, 2_000_000_000
_PRUNE_HINT = "Its documents were kept; --prune drops them."
_PARSING_OPTIONS = ("text_field", "id_field", "encoding")
# A file that had documents and is skipped for one of these reasons may only be damaged.
_INCONCLUSIVE_REASONS = frozenset(
    {SkipReason.BINARY, SkipReason.PDF_WITHOUT_TEXT, SkipReason.TABLE_WITHOUT_TEXT}
)


@dataclass
class _Scan:
    """The state of one source's synchronization."""

    source: SourceRecord
    document_counts: dict[str, int]  # the stored ones, by file id
    records: dict[bytes, FileRecord]
    start_time: int = field(default_factory=time.time_ns)
    stale_files: set[str] = field(default_factory=set)  # their documents are deleted unless they were read
    has_rows: bool = False  # whether any file contains a document, even a removed one
    has_unreadable_documents: bool = False


class Synchronizer:
    def __init__(self, transaction: WriteTransaction, prune: bool = False, restore: bool = False) -> None:
        self._transaction, self._prune, self._restore = transaction, prune, restore
        self._registry, self._documents = transaction.registry, transaction.documents
        self._changes, self._report = transaction.changes, transaction.changes.result.report
        self._store, self._claims = SourceStore(transaction.database), ClaimStore(transaction.database)
        self._tombstones = TombstoneFilter(transaction, restore)

    def sync_sources(self, paths: Sequence[str], options: Mapping[str, Any]) -> None:
        """Synchronize the sources at `paths`, or all stored sources if there are none.

        `options` are fields of `ReadOptions`. A source keeps its stored values of the other fields.
        """
        named = [self._registry.find_or_add(Path(path)) for path in paths if path != STANDARD_INPUT]
        sources = {source.number: source for source in named} if paths else self._registry.sources
        for source in list(sources.values()):
            previous, problem_count = source.options, len(self._report.problems)
            self._sync_source(source, replace(previous, **options))
            if len(self._report.problems) > problem_count and (stored := _format_options(previous, options)):
                self._report.notes.append(f"{source.path} was given {stored} before. '' clears an option.")
        if self._prune and not paths:
            for number in self._registry.delete_unlocated():
                self._tombstones.detach_source(number)
        if STANDARD_INPUT in paths:
            documents, report = read_standard_input(ReadOptions(**options))
            self._report.extend(report)
            for document in documents:
                self._claim(Entry(document))
        self._delete_unclaimed()

    def forget_sources(self, paths: Sequence[str]) -> None:
        for path in paths:
            if (source := self._registry.find(Path(path))) is None:
                raise DocembedError(f"{path} is not a source of this index. `docembed info` lists them.")
            self._forget_source(source)
        self._delete_unclaimed()

    def _sync_source(self, source: SourceRecord, options: ReadOptions) -> None:
        listing, previous_options = ReadReport(), source.options
        if (files := self._list_files(source, options, listing)) is None:
            return
        self._report.extend(listing)
        source.options = options
        self._registry.mark_modified(source)
        self._tombstones.begin_source(source.number)
        scan = _Scan(
            source, self._documents.count_by_file(source.number), self._store.read_files(source.number)
        )
        self._read_modified_files(scan, files, read_all=self._restore or options != previous_options)
        if not self._prune:
            self._check_new_options(scan, previous_options, has_files=bool(files))
        unlisted_files = scan.document_counts.keys() - {file.id for file in files}
        scan.stale_files |= {file for file in unlisted_files if _is_proven_absent(file, listing)}
        is_intended = (
            self._prune or listing.skipped[SkipReason.EXCLUDED] or listing.skipped[SkipReason.NOT_INCLUDED]
        )
        # An unmounted disk looks like an empty directory.
        is_emptied = bool(scan.document_counts) and scan.stale_files >= scan.document_counts.keys()
        if is_emptied and not scan.has_rows and not is_intended:
            self._report.problems.append(f"{source.path}: it is suddenly empty. {_PRUNE_HINT}")
            scan.stale_files = set()
            self._invalidate_stamps(scan, scan.document_counts)
        self._claims.mark_stale(source.number, scan.stale_files)
        retained_files = unlisted_files - scan.stale_files
        self._invalidate_stamps(scan, retained_files)
        known_hashes = {*map(hash_string, retained_files), *(hash_string(file.id) for file in files)}
        self._store.delete_files(source.number, scan.records.keys() - known_hashes)

    def _list_files(
        self, source: SourceRecord, options: ReadOptions, listing: ReadReport
    ) -> list[SourceFile] | None:
        if is_absent(source.path):
            if self._prune:
                self._forget_source(source)
            else:
                self._report.problems.append(f"{source.path}: it is missing. {_PRUNE_HINT}")
            return None
        try:
            files = list_files(source.path, options, listing, source.name)
        except OSError as error:
            self._report.problems.append(f"{source.path}: {error.strerror}. Its documents were kept.")
            return None
        files = [file for file in files if not file.path.name.startswith(FILE_NAME)]
        return files if source.name else self._registry.assign_name(source, files)

    def _read_modified_files(self, scan: _Scan, files: list[SourceFile], read_all: bool) -> None:
        modified_files = []
        for file in files:
            record = scan.records.get(hash_string(file.id))
            if record and record.stamp == _get_stamp(file) and not read_all:
                self._report.skipped.update(record.skipped)
                scan.has_rows |= bool(record.row_keys)
                self._changes.result.unchanged += scan.document_counts.get(file.id, 0)
            else:
                modified_files.append(file)
        n_jobs, show_progress = self._transaction.thread_pool.count, self._transaction.compute.show_progress
        results = read_files(modified_files, scan.source.options, n_jobs, show_progress)
        for file, result in zip(modified_files, results, strict=True):
            self._sync_file(scan, file, result)

    def _sync_file(self, scan: _Scan, file: SourceFile, result: ReadResult) -> None:
        (documents, report), number, file_hash = result, scan.source.number, hash_string(file.id)
        is_indexed, previous = file.id in scan.document_counts, scan.records.get(file_hash)
        row_keys = previous.row_keys if previous else b""
        reasons = _INCONCLUSIVE_REASONS.intersection(report.skipped)
        if is_indexed and reasons and not documents and not self._prune:
            report = ReadReport([f"{file.id}: it now reads as: {min(reasons)}. {_PRUNE_HINT}"])
        self._report.extend(report)
        scan.has_rows |= bool(documents)
        if (
            previous
            and previous.stamp[:3] == _get_stamp(file)[:3]
            and previous.stamp.reader_version < READER_VERSION
        ):
            for document in (document for document in documents if document.id == file.id):
                self._tombstones.rehash_file(Entry(document, number, file.id))
        if not documents and len(report.problems) > len(report.invalid_rows):
            scan.has_unreadable_documents |= is_indexed
        else:
            rows: Iterable[Row] = ((document, compute_row_key(document)) for document in documents)
            if report.problems:
                stored = [] if self._prune and documents else self._documents.find_by_file(number, file.id)
                rows = merge_retained_rows(documents, report, stored, row_keys, self._documents)
            row_keys, document_count = self._claim_rows(number, file, rows)
            scan.has_unreadable_documents |= document_count > len(documents)
            scan.stale_files |= {file.id} if is_indexed else set()
        stamp = _get_stamp(file)
        if report.problems or not _is_stamp_reliable(file, scan.start_time):
            stamp = stamp._replace(changed=None)
        scan.records[file_hash] = FileRecord(stamp, report.skipped, row_keys)
        self._store.write_file(number, file_hash, scan.records[file_hash])

    def _claim_rows(self, source: int, file: SourceFile, rows: Iterable[Row]) -> tuple[bytes, int]:
        """Returns the rows' keys, and the number of documents among them."""
        keys, document_count = bytearray(), 0
        for document, key in rows:
            keys += key
            if document:
                document_count += 1
                if self._tombstones.admit(entry := Entry(document, source, file.id), file.status):
                    self._claim(entry)
        return bytes(keys), document_count

    def _invalidate_stamps(self, scan: _Scan, files: Iterable[str]) -> None:
        file_hashes = scan.records.keys() & map(hash_string, files)
        self._store.invalidate_stamps(scan.source.number, {key: scan.records[key] for key in file_hashes})

    def _check_new_options(self, scan: _Scan, previous: ReadOptions, has_files: bool) -> None:
        """Options are stored, so a probable typing error is rejected."""
        options = scan.source.options
        is_reparsed = any(getattr(options, name) != getattr(previous, name) for name in _PARSING_OPTIONS)
        if scan.document_counts and not has_files and options.include and options.include != previous.include:
            cause = f"No file in {scan.source.path} matches --include {' '.join(options.include)}"
        elif scan.has_unreadable_documents and is_reparsed:
            cause = f"These options make an indexed file unreadable: {self._report.problems[-1]}"
        else:
            return
        raise SettingError(
            f"{cause}\nNothing was changed. Correct the option, or add --prune if it is meant."
        )

    def _claim(self, entry: Entry) -> None:
        identifier = entry.document.id
        if not self._claims.claim_id(identifier, entry.source):
            raise self._create_conflict_error(identifier, self._claims.get_claimant(identifier), entry.source)
        previous = self._changes.put(entry)
        if previous and previous.source != entry.source:
            self._claims.record_transfer(identifier, previous.source, previous.file)

    def _delete_unclaimed(self) -> None:
        """An id may pass from one source to another only if the first no longer has it."""
        for entry in self._tombstones.iterate_surviving_copies(self._claims.is_stale):
            self._claim(entry)
        for conflict in self._claims.find_conflicts():
            raise self._create_conflict_error(*conflict)
        self._changes.remove(self._claims.find_unclaimed_slots())

    def _create_conflict_error(self, identifier: str, *numbers: int | None) -> DocembedError:
        first, second = (
            self._registry.sources[number].path if number else "standard input or Index.add"
            for number in numbers
        )
        return DocembedError(
            f"The id {identifier!r} comes from both {first} and {second}. Nothing was changed. Give them "
            "distinct ids, or take one out with `docembed remove ID` or `docembed index --forget SOURCE`."
        )

    def _forget_source(self, source: SourceRecord) -> None:
        self._claims.mark_stale(source.number, self._documents.count_by_file(source.number))
        self._tombstones.detach_source(source.number)
        self._registry.delete(source)


def _is_proven_absent(file_id: str, listing: ReadReport) -> bool:
    """Whether a file that is not in `listing` is gone or excluded, rather than in an unreadable directory."""
    if len(listing.problems) > len(listing.unlisted_ids):
        return False
    return not any(f"{file_id}/".startswith(f"{unlisted}/") for unlisted in listing.unlisted_ids)


def _format_options(options: ReadOptions, omitted: Container[str]) -> str:
    values = {name: [getattr(options, name)] for name in _PARSING_OPTIONS} | {
        "text_field": options.text_fields
    }
    return " ".join(
        f"--{name.replace('_', '-')} {value}"
        for name in values
        for value in values[name]
        if value and name not in omitted
    )


def _is_stamp_reliable(file: SourceFile, now: int) -> bool:
    """A file can change again within one tick of the file system's clock, without a change of its stamp."""
    tick = _FINE_TICK_NS if file.status.st_mtime_ns % 10**9 else _COARSE_TICK_NS
    return max(file.status.st_ctime_ns, min(file.status.st_mtime_ns, now)) < now - tick


def _get_stamp(file: SourceFile) -> FileStamp:
    status = file.status
    return FileStamp(status.st_size, str(status.st_mtime_ns), str(status.st_ctime_ns), READER_VERSION)
