"""The index behind a server. Other processes may refresh, replace or delete it at any time."""

import secrets
import threading
import time
import weakref
from collections.abc import Callable
from pathlib import Path

from docembed.errors import DocembedError
from docembed.index.api import Index
from docembed.index.storage.directory import FILE_NAME

REPLACEMENT_TIMEOUT_SECONDS = 30.0
_POLL_SECONDS = 0.02


class LiveIndex:
    """Runs each operation on the file that is at the index's path, and never on a deleted one."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._handle: _IndexHandle | None = _IndexHandle(directory)
        self._deadline: float | None = None  # set while the index cannot be opened
        self._lock, self._stopping = threading.Lock(), threading.Event()

    def call[Result](self, operation: Callable[[Index], Result]) -> Result:
        """Return `operation(index)`. If it fails while the file changes, it is retried on the new file."""
        return self._call_with_retry(lambda handle: operation(handle.index))

    def get_version(self) -> str:
        """Return a string that differs after any change to the index."""
        return self._call_with_retry(_IndexHandle.get_version)

    def cancel_waits(self) -> None:
        """Make operations fail at once if the index is missing, so that the server can shut down."""
        self._stopping.set()

    def close(self) -> None:
        self.cancel_waits()
        self._handle = None

    def _call_with_retry[Result](self, operation: Callable[[_IndexHandle], Result]) -> Result:
        while True:
            handle = self._get_handle()
            try:
                return operation(handle)
            except Exception:
                if handle.is_current():
                    raise

    def _get_handle(self) -> _IndexHandle:
        """Reopen a changed file. A replacement is rarely atomic, so wait for it until the timeout."""
        with self._lock:
            handle = self._handle
            while not (handle and handle.is_current()):
                handle = self._handle = None
                try:
                    handle = self._handle = _IndexHandle(self._directory)
                    self._deadline = None
                    break
                except DocembedError, OSError:
                    self._deadline = self._deadline or time.monotonic() + REPLACEMENT_TIMEOUT_SECONDS
                    if time.monotonic() >= self._deadline or self._stopping.wait(_POLL_SECONDS):
                        raise
            return handle


class _IndexHandle:
    """An open index, which is closed when the last operation that uses it releases this object."""

    def __init__(self, directory: Path) -> None:
        self._path, self._nonce = directory / FILE_NAME, secrets.token_hex(4)
        self._signature = self._read_signature()  # before opening, so that a concurrent change is noticed
        self.index = Index.open(directory)
        weakref.finalize(self, self.index.close)

    def is_current(self) -> bool:
        return self._read_signature() == self._signature

    def get_version(self) -> str:
        with self.index.snapshot() as snapshot:
            return "{}-{}-{}".format(self._nonce, *snapshot.version)

    def _read_signature(self) -> tuple[int, int, int] | None:
        """A copy over the file keeps its inode, and may keep SQLite's change counter too."""
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns
