"""What a sync stores about its sources and their files."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from docembed.index.storage.database import Database
from docembed.index.storage.schema import FILES, SOURCES, StoredReadOptions, hash_string
from docembed.index.storage.table import Table
from docembed.io.document import ReadOptions
from docembed.io.report import SkipReason


@dataclass
class SourceRecord:
    """If `name_hash` is set, the source's file name is not stored, and the paths are of its directory."""

    number: int
    name: str  # the prefix of its ids, which a move does not change
    path: Path
    options: ReadOptions
    relative_path: str = ""  # from the index directory
    name_hash: bytes | None = None

    def get_file_path(self, file_id: str, root: Path) -> Path:
        """The path of one of its files, if the source is at `root`."""
        return root.joinpath(*file_id.removeprefix(self.name).split("/"))


class FileStamp(NamedTuple):
    """Times are nanoseconds, as text since they can exceed 64 bits."""

    size: int | None
    modified: str | None
    changed: str | None  # None if the file must be read again
    reader_version: int


class FileRecord(NamedTuple):
    stamp: FileStamp
    skipped: Counter[SkipReason]
    row_keys: bytes  # see `row_alignment`


class SourceStore:
    """Files are stored by the hash of their id, which may be that of a removed document."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._sources, self._files = Table(database, SOURCES), Table(database, FILES)

    def read_sources(self) -> list[SourceRecord]:
        rows = self._sources.select_all()
        with self._database.translate_decode_errors(SOURCES.name):
            return [
                SourceRecord(
                    number,
                    name,
                    Path(os.fsdecode(path)),
                    _decode_options(options),
                    os.fsdecode(relative),
                    name_hash,
                )
                for number, name, path, relative, options, name_hash in rows
            ]

    def write_source(self, source: SourceRecord) -> None:
        paths = os.fsencode(source.path), os.fsencode(source.relative_path)
        options = msgspec.convert(source.options, StoredReadOptions, from_attributes=True)
        self._sources.write(
            [(source.number, source.name, *paths, json.dumps(msgspec.to_builtins(options)), source.name_hash)]
        )

    def delete_source(self, source: int) -> None:
        for table in (self._sources, self._files):
            table.delete("source", [(source,)])

    def read_files(self, source: int) -> dict[bytes, FileRecord]:
        rows = self._files.select("WHERE source = ?", source) if self._database.format_version > 1 else ()
        return {
            file_hash: FileRecord(FileStamp(*stamp), _decode_skipped(skipped), row_keys)
            for _, file_hash, *stamp, skipped, row_keys in rows
        }

    def find_stamp(self, source: int, file: str) -> FileStamp | None:
        if self._database.format_version == 1:
            return None
        row = self._files.find("source, file_hash", source, hash_string(file))
        return FileStamp(*row[2:6]) if row else None

    def write_file(self, source: int, file_hash: bytes, file: FileRecord) -> None:
        self._files.write([(source, file_hash, *file.stamp, json.dumps(file.skipped), file.row_keys)])

    def invalidate_stamps(self, source: int, files: dict[bytes, FileRecord]) -> None:
        """Make the next sync read `files` again."""
        for file_hash, (stamp, _, row_keys) in files.items():
            self.write_file(source, file_hash, FileRecord(stamp._replace(changed=None), Counter(), row_keys))

    def delete_files(self, source: int, file_hashes: Iterable[bytes]) -> None:
        self._files.delete("source, file_hash", ((source, file_hash) for file_hash in file_hashes))

    def contains_file(self, file_hash: bytes) -> bool:
        return any(self._files.select("WHERE file_hash = ? LIMIT 1", file_hash))


def _decode_options(text: str) -> ReadOptions:
    return ReadOptions(**msgspec.structs.asdict(msgspec.convert(json.loads(text), StoredReadOptions)))


def _decode_skipped(text: str) -> Counter[SkipReason]:
    return Counter(msgspec.json.decode(text, type=dict[SkipReason, int]))
