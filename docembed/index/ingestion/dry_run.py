"""Reading sources as a sync does, without writing anything."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from docembed.index.ingestion.source_registry import SourceRegistry
from docembed.index.storage.database import Database
from docembed.index.storage.directory import FILE_NAME, contains_index
from docembed.index.storage.snapshot import Snapshot
from docembed.index.storage.source_store import SourceRecord
from docembed.io.document import ReadOptions
from docembed.io.listing import list_files
from docembed.io.reading import STANDARD_INPUT, read_files, read_standard_input
from docembed.io.report import ReadReport


class FilePreview(NamedTuple):
    id: str
    document_count: int
    report: ReadReport


def preview_sources(
    directory: Path, paths: Sequence[str], options: Mapping[str, Any], n_jobs: int
) -> Iterator[FilePreview]:
    """Yield every file of the sources at `paths`, or of all stored sources, whether read or skipped."""
    for source in _find_sources(directory, paths):
        listing, source_options = ReadReport(), replace(source.options, **options)
        files = list_files(source.path, source_options, listing, source.name)
        files = [file for file in files if not file.path.name.startswith(FILE_NAME)]
        for file, result in zip(files, read_files(files, source_options, n_jobs, False), strict=True):
            yield FilePreview(file.id, len(result.documents), result.report)
        for file_id, reason in listing.skipped_files.items():
            (report := ReadReport()).skip_file(file_id, reason)
            yield FilePreview(file_id, 0, report)
        if listing.problems:
            yield FilePreview(str(source.path), 0, ReadReport(listing.problems))
    if STANDARD_INPUT in paths:
        documents, report = read_standard_input(ReadOptions(**options))
        yield FilePreview(STANDARD_INPUT, len(documents), report)


def _find_sources(directory: Path, paths: Sequence[str]) -> list[SourceRecord]:
    named = [Path(path) for path in paths if path != STANDARD_INPUT]
    if paths and not contains_index(directory):
        return [SourceRecord(0, "", path, ReadOptions()) for path in named]
    with closing(Database(directory)) as database, database.begin_read():  # `Index.open` would migrate it
        registry = SourceRegistry(database, Snapshot(database).documents)
        return list(map(registry.find_or_add, named) if paths else registry.sources.values())
