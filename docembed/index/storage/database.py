"""Transactions on the SQLite file that holds a whole index.

It uses a rollback journal, not WAL: that works on read-only and network disks, and retains no removed text.
"""

import os
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from docembed.errors import DECODE_ERRORS, DocembedError, warn
from docembed.index.storage.connections import ConnectionPool
from docembed.index.storage.directory import (
    FILE_NAME,
    contains_index,
    create_database_file,
    create_no_index_error,
)
from docembed.index.storage.schema import APPLICATION_ID, FORMAT_VERSION

_LOCK_TIMEOUT_SECONDS = 600
# A write locks readers out only from its commit, or from when its modified pages exceed the cache.
_READ_CACHE_KIB, _WRITE_CACHE_KIB = 16 << 10, 256 << 10
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another process is writing to it. Try again when that has finished.",
    sqlite3.SQLITE_FULL: "Free some space and try again. The index is unchanged.",
    sqlite3.SQLITE_IOERR: "Check the disk and its free space. The index is unchanged.",
    sqlite3.SQLITE_READONLY: "Copy it to a writable directory to change it.",
    sqlite3.SQLITE_CANTOPEN: "Check its permissions.",
}


class DamagedIndexError(DocembedError):
    """Stored data failed a check."""


class IndexUnavailableError(DocembedError):
    """SQLite cannot perform an operation: the file is locked or read-only, for example."""


class _Transaction(threading.local):
    connection: sqlite3.Connection | None = None
    format_version = 0


class Database:
    """Statements run in the calling thread's transaction."""

    def __init__(self, directory: Path, create: bool = False) -> None:
        self.directory = directory
        if not contains_index(directory) and not create:
            raise create_no_index_error(directory)
        if create:
            create_database_file(directory)
        self.path = (directory / FILE_NAME).absolute()
        self._pool, self._transaction = ConnectionPool(self.path), _Transaction()
        self._write_locks = defaultdict[int, threading.RLock](threading.RLock)  # by process id, for forks

    @property
    def format_version(self) -> int:
        return self._transaction.format_version

    def close(self) -> None:
        self._pool.close()

    def execute(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self._get_connection().execute(sql, values)

    def execute_many(self, sql: str, rows: Iterable[tuple[Any, ...]]) -> None:
        self._get_connection().executemany(sql, rows)

    def fetch_value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.execute(sql, *values).fetchall()
        return rows[0][0] if rows else None

    def register_function(self, name: str, function: Callable[..., Any]) -> None:
        self._get_connection().create_function(name, -1, function)

    @contextmanager
    def begin_read(self) -> Iterator[None]:
        """Within another transaction of this thread, it joins that one."""
        if self._transaction.connection:
            yield
            return
        with self._connect(is_writer=False), self._begin("BEGIN", _READ_CACHE_KIB):
            self.check_format()
            yield

    @contextmanager
    def begin_write(self, wait: bool = True) -> Iterator[None]:
        """Nothing changes unless the block ends without an error. `wait` waits for another process."""
        with self._write_locks[os.getpid()], self._connect(is_writer=True):
            for pragma in ("page_size = 16384", "secure_delete = ON"):
                self._execute_with_retry(f"PRAGMA {pragma}")
            with self._begin("BEGIN IMMEDIATE", _WRITE_CACHE_KIB, wait):
                yield

    def vacuum(self) -> None:
        """Rewrite the file without its unused space."""
        with self._write_locks[os.getpid()], self._connect(is_writer=True):
            self._execute_with_retry("VACUUM")

    def compute_free_fraction(self) -> float:
        return float(self.fetch_value("PRAGMA freelist_count") / self.fetch_value("PRAGMA page_count"))

    def check_format(self) -> None:
        if self.fetch_value("PRAGMA application_id") != APPLICATION_ID:
            raise create_no_index_error(self.directory)
        if (version := self.fetch_value("PRAGMA user_version")) > FORMAT_VERSION:
            raise DocembedError(
                f"The index {self.directory} has format version {version}, but this docembed reads "
                f"versions up to {FORMAT_VERSION}. Upgrade docembed."
            )
        self._transaction.format_version = version

    def create_damage_error(self, cause: object) -> DamagedIndexError:
        return DamagedIndexError(
            f"The index {self.directory} is damaged: {cause}. "
            f"Restore {FILE_NAME} from a backup, or delete it and index the sources again."
        )

    @contextmanager
    def translate_decode_errors(self, table: str) -> Iterator[None]:
        """For a block that only decodes stored values. Format 1 has no checksums that would reject them."""
        try:
            yield
        except DocembedError:
            raise
        except DECODE_ERRORS as error:
            raise self.create_damage_error(f"a value in the table {table!r} is invalid ({error})") from error

    def _get_connection(self) -> sqlite3.Connection:
        assert self._transaction.connection, "a statement needs a transaction"
        return self._transaction.connection

    @contextmanager
    def _connect(self, is_writer: bool) -> Iterator[None]:
        if self._pool.is_closed:
            raise DocembedError(f"The index {self.directory} is closed. Open it again.")
        if self._transaction.connection:
            raise DocembedError(f"The index {self.directory} cannot be changed during another of its calls.")
        try:
            with self._pool.acquire(is_writer) as self._transaction.connection:
                yield
        except sqlite3.Error as error:
            raise self._translate_error(error, is_writer) from None
        except OSError:
            if not self._transaction.connection and not contains_index(self.path.parent):
                raise create_no_index_error(self.directory) from None
            raise
        finally:
            self._transaction.connection = None

    @contextmanager
    def _begin(self, statement: str, cache_kib: int, wait: bool = True) -> Iterator[None]:
        try:
            self._execute_with_retry(statement, wait)
            self._execute_with_retry("SELECT 1 FROM sqlite_master LIMIT 1")  # acquires the read lock
            self.execute(f"PRAGMA cache_size = -{cache_kib}")
            yield
            self._execute_with_retry("COMMIT")
        finally:
            self._get_connection().rollback()

    def _execute_with_retry(self, sql: str, wait: bool = True) -> None:
        deadline, has_warned = time.monotonic() + _LOCK_TIMEOUT_SECONDS * wait, False
        while True:
            try:
                self.execute(sql).fetchall()
                return
            except UnicodeDecodeError:  # SQLite's error message quotes the invalid schema
                raise self.create_damage_error("its schema is invalid") from None
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
            if sql == "BEGIN IMMEDIATE" and not has_warned:
                warn(f"Waiting for another process that is writing to {self.directory}.")
                has_warned = True

    def _translate_error(self, error: sqlite3.Error, is_writer: bool) -> Exception:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return self.create_damage_error(error)
        if not code and isinstance(error, sqlite3.OperationalError):  # raised by the module, not by SQLite
            return self.create_damage_error("a stored text is not UTF-8")
        is_denied = code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR)
        if is_denied and not is_writer and self.path.with_name(f"{FILE_NAME}-journal").exists():
            return DocembedError(
                f"Cannot use the index {self.directory}: a write to it was interrupted, and undoing that "
                "needs write access. Copy the whole directory, with its journal, to a writable disk."
            )
        message = f"Cannot use the index {self.directory}: {error}. {_REMEDIES.get(code, '')}"
        return IndexUnavailableError(message.strip())
