"""The metadata fields `path`, `type` and `modified` of documents that come from files.

They are derived when a document is read, and are not part of its digest. So a file that is touched or
renamed is not embedded again, and a removed document does not return.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any

from docembed.index.storage.database import Database
from docembed.index.storage.source_store import FileStamp, SourceStore
from docembed.io.document import find_field
from docembed.io.suffixes import get_suffix

_FIELD_NAMES = ("path", "type", "modified")
_CACHED_FILE_COUNT = 1024  # the record of a large table is slow to read


class FileFields:
    """An instance caches values, so it belongs to one snapshot."""

    def __init__(self, database: Database) -> None:
        self.find_stamp = lru_cache(_CACHED_FILE_COUNT)(SourceStore(database).find_stamp)
        self._get_values = lru_cache(_CACHED_FILE_COUNT)(partial(_read_values, self.find_stamp))

    def add_to(self, metadata: dict[str, Any], source: int | None, file: str | None) -> None:
        """Add the fields that `metadata` lacks in any letter case."""
        if source is None or file is None:
            return
        if values := self._get_values(source, file):
            for name in _list_missing_fields(tuple(metadata)):
                metadata[name] = values[name]


def _read_values(
    find_stamp: Callable[[int, str], FileStamp | None], source: int, file: str
) -> dict[str, Any]:
    """A file of a format 1 index has no fields until a sync reads it."""
    if not (stamp := find_stamp(source, file)) or not stamp.reader_version:
        return {}
    modified = None
    with suppress(ValueError, OverflowError, OSError):  # outside the range of `datetime`
        modified = datetime.fromtimestamp(int(stamp.modified or "") // 10**9, UTC).astimezone().isoformat()
    return {"path": file, "type": get_suffix(file)[1:], "modified": modified}


@lru_cache(256)
def _list_missing_fields(names: tuple[str, ...]) -> list[str]:
    return [name for name in _FIELD_NAMES if not find_field(names, name)]
