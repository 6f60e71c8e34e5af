"""A pool of SQLite connections, so that each thread has its own transaction."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from urllib.parse import quote

_BUSY_TIMEOUT_SECONDS = 0.5  # short, since Ctrl-C cannot interrupt SQLite's own waiting
_MAX_IDLE_CONNECTIONS = 4

type _FileIdentity = tuple[int, int]  # process id and inode


class _ForkGuard:
    """Delays a fork until other threads leave SQLite, whose locks a child would inherit and never release."""

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._drain, after_in_parent=self._resume, after_in_child=self._reset)

    @contextmanager
    def enter(self, is_writer: bool = False) -> Iterator[None]:
        thread = threading.get_ident()
        with self._condition:
            # While the fork waits for a long write, new readers proceed.
            self._condition.wait_for(
                lambda: (
                    not self._fork_count or any(writer or other == thread for other, writer in self._users)
                )
            )
            self._users.append((thread, is_writer))
        try:
            yield
        finally:
            with self._condition:
                self._users.remove((thread, is_writer))
                self._condition.notify_all()

    def _drain(self) -> None:
        self._condition.acquire()
        self._fork_count += 1
        # A thread that forks within a transaction may hold the lock that the others wait for.
        if all(thread != threading.get_ident() for thread, _ in self._users):
            self._condition.wait_for(lambda: not self._users)

    def _resume(self) -> None:
        self._fork_count -= 1
        self._condition.notify_all()
        self._condition.release()

    def _reset(self) -> None:
        self._condition, self._fork_count = threading.Condition(), 0
        self._users: list[tuple[int, bool]] = []


_fork_guard = _ForkGuard()


class ConnectionPool:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._idle: list[tuple[_FileIdentity, sqlite3.Connection]] = []
        self.is_closed = False
        weakref.finalize(self, _close_connections, self._idle)  # calling `close` is optional

    @contextmanager
    def acquire(self, is_writer: bool) -> Iterator[sqlite3.Connection]:
        """Connections from before a fork, or to a file that was since replaced, are not reused."""
        with _fork_guard.enter(is_writer):
            identity = os.getpid(), self._path.stat().st_ino
            connection = self._take_idle(identity) or self._connect()
            try:
                yield connection
            finally:
                self._idle.append((identity, connection))
                _close_connections(self._idle, 0 if self.is_closed else _MAX_IDLE_CONNECTIONS)

    def close(self) -> None:
        """A connection in use is closed when its transaction ends."""
        self.is_closed = True
        with _fork_guard.enter():
            _close_connections(self._idle)

    def _take_idle(self, identity: _FileIdentity) -> sqlite3.Connection | None:
        while entry := _pop(self._idle):
            if entry[0] == identity:
                return entry[1]
            entry[1].close()
        return None

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(
            format_uri(self._path),
            timeout=_BUSY_TIMEOUT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )


def format_uri(path: PurePath) -> str:
    """Separators are escaped too: SQLite rejects the host that `Path.as_uri` extracts from a UNC path."""
    return f"file:{quote(os.fsencode(path), safe='')}?mode=rw"


def _close_connections(idle: list[tuple[_FileIdentity, sqlite3.Connection]], keep_count: int = 0) -> None:
    while len(idle) > keep_count and (entry := _pop(idle)):
        entry[1].close()


def _pop[Item](items: list[Item]) -> Item | None:
    """Atomic, unlike a test followed by `pop`."""
    try:
        return items.pop()
    except IndexError:
        return None
