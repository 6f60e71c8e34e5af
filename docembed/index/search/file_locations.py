"""The path of a document's file, and whether that file is still as it was indexed."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from docembed.index.storage.snapshot import Snapshot
from docembed.index.storage.source_store import FileStamp

type FileState = Literal["unchanged", "changed", "missing"]

_STATES: tuple[FileState, ...] = "unchanged", "changed", "missing"  # in order of preference


class FileLocation(NamedTuple):
    path: str | None = None
    state: FileState | None = None


def locate_file(snapshot: Snapshot, document_id: str) -> FileLocation:
    """The source is looked for at its stored path, and at its relative path, as the index may have moved."""
    store = snapshot.source_store
    sources = snapshot.get_cached(
        locate_file, lambda: {source.number: source for source in store.read_sources()}
    )
    if not sources:
        return FileLocation()
    document = snapshot.documents.get_state(document_id)
    if document.file is None or (source := sources.get(document.source or 0)) is None:
        return FileLocation()
    stamp = snapshot.file_fields.find_stamp(source.number, document.file)
    roots = source.path, Path(os.path.normpath(snapshot.directory.resolve() / source.relative_path))
    paths = [source.get_file_path(document.file, root) for root in dict.fromkeys(roots)]
    locations = [FileLocation(str(path), _get_file_state(path, stamp)) for path in paths]
    return min(locations, key=lambda location: _STATES.index(location.state or "unchanged"))


def _get_file_state(path: Path, stamp: FileStamp | None) -> FileState | None:
    try:
        status = path.stat()
    except OSError:
        return "missing"
    if stamp is None or stamp.size is None:  # format 1
        return None
    return "unchanged" if stamp[:2] == (status.st_size, str(status.st_mtime_ns)) else "changed"
