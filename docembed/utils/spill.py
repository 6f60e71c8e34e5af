"""Intermediate data that spills to a temporary file when it is large. Spilling never changes a result.

The files are unlinked, so the operating system reclaims them however the process exits.
"""

import ctypes
import errno
import math
import mmap
import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from docembed.errors import SpillError

MAX_MEMORY_BYTES = 128 << 20  # per array or spool
_ITEM_BYTES = 300  # the approximate overhead of a small Python object and its fields
_BATCHES_IN_MEMORY = 64
_MAP_FIXED = 0x10  # on Linux, macOS and BSD; `mmap` does not export it

_shared_mappings = weakref.WeakKeyDictionary[mmap.mmap, int]()  # with their file descriptors


def allocate_empty(length: int, dtype: DTypeLike) -> NDArray[Any]:
    is_small = length * np.dtype(dtype).itemsize <= MAX_MEMORY_BYTES
    return np.empty(length, dtype) if is_small else allocate_zeros(length, dtype)


def allocate_zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    size = (math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
    if size <= MAX_MEMORY_BYTES:
        return np.zeros(shape, dtype)
    with translate_spill_errors(), tempfile.TemporaryFile() as file:
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):  # a full disk then raises OSError here, not SIGBUS later
            os.posix_fallocate(file.fileno(), 0, size)
        return _map_file(file, dtype).reshape(shape)


class ArrayBuilder:
    """A flat array that is appended to in chunks, and then read."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = dtype
        self._chunks: list[NDArray[Any]] = []
        self._byte_count = 0
        self._file: IO[bytes] | None = None

    def append(self, chunk: NDArray[Any]) -> None:
        self._chunks.append(np.ascontiguousarray(chunk, self._dtype).ravel())
        self._byte_count += self._chunks[-1].nbytes
        if self._byte_count > MAX_MEMORY_BYTES:
            with translate_spill_errors():
                self._file = self._file or _create_temporary_file(self)
                self._file.writelines(chunk.data for chunk in self._chunks)
                self._file.flush()
            self._chunks.clear()

    def to_array(self, map_function: Callable[[Any, Any], Iterable[Any]] = map) -> NDArray[Any]:
        """Concatenate the chunks. `map_function` may copy them in parallel."""
        if self._file:
            with translate_spill_errors():
                return _map_file(self._file, self._dtype)
        if len(self._chunks) != 1:
            chunks, offsets = self._chunks, [0, *accumulate(map(len, self._chunks))]
            array = np.empty(offsets[-1], self._dtype)

            def copy_chunk(index: int) -> None:
                array[offsets[index] : offsets[index + 1]] = chunks[index]

            list(map_function(copy_chunk, range(len(chunks))))
            self._chunks = [array]
        return self._chunks[0]


class Spool[Item]:
    """An append-only list that is read sequentially. `get_size` returns the bytes of an item's text."""

    def __init__(self, get_size: Callable[[Item], int], items: Iterable[Item] = ()) -> None:
        self._get_size = get_size
        self._batches: list[list[Item] | int] = []  # or a batch's offset in the file
        self._pending: list[Item] = []
        self._item_count = self._byte_count = self._pending_bytes = 0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()
        self.extend(items)

    def append(self, item: Item) -> None:
        self._pending.append(item)
        self._item_count += 1
        self._pending_bytes += _ITEM_BYTES + self._get_size(item)
        if self._pending_bytes > MAX_MEMORY_BYTES // _BATCHES_IN_MEMORY:
            self._byte_count += self._pending_bytes
            self._batches.append(
                self._pending if self._byte_count <= MAX_MEMORY_BYTES else self._write_batch(self._pending)
            )
            self._pending, self._pending_bytes = [], 0

    def extend(self, items: Iterable[Item]) -> None:
        for item in items:
            self.append(item)

    def __len__(self) -> int:
        return self._item_count

    def __iter__(self) -> Iterator[Item]:
        for batch in self._batches:
            yield from batch if isinstance(batch, list) else self._read_batch(batch)
        yield from self._pending

    def __reduce__(self) -> tuple[Any, ...]:
        return Spool, (self._get_size,), None, iter(self)

    def _write_batch(self, batch: list[Item]) -> int:
        with translate_spill_errors():
            self._file = self._file or _create_temporary_file(self)
            offset = self._file.seek(0, os.SEEK_END)
            pickle.dump(batch, self._file)
            self._file.flush()
        return offset

    def _read_batch(self, offset: int) -> list[Item]:
        assert self._file
        with self._lock:
            self._file.seek(offset)
            return list(pickle.load(self._file))  # trusted: this process wrote the unlinked file


@contextmanager
def translate_spill_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENOMEM:  # `mmap` exceeded the address space limit
            raise MemoryError from error
        raise SpillError(
            f"Cannot write a temporary file: {error.strerror}. Set TMPDIR to a directory with free space."
        ) from None


def _create_temporary_file(owner: object) -> IO[bytes]:
    file = tempfile.TemporaryFile()  # noqa: SIM115
    weakref.finalize(owner, file.close)
    return file


def _map_file(file: IO[bytes], dtype: DTypeLike) -> NDArray[Any]:
    """Map `file` as shared memory. Unlike a private mapping, that does not count against RLIMIT_DATA."""
    descriptor = os.dup(file.fileno())
    mapping = mmap.mmap(descriptor, 0)
    weakref.finalize(mapping, os.close, descriptor)
    _shared_mappings[mapping] = descriptor
    return np.frombuffer(mapping, dtype)


def _make_mappings_private() -> None:
    """Remap each array in place as copy-on-write, so that no write is visible across a fork."""
    while _shared_mappings:
        mapping, descriptor = _shared_mappings.popitem()
        address = ctypes.c_void_p(np.frombuffer(mapping, np.uint8).ctypes.data)
        size, protection = ctypes.c_size_t(len(mapping)), mmap.PROT_READ | mmap.PROT_WRITE
        flags = mmap.MAP_PRIVATE | mmap.MAP_NORESERVE | _MAP_FIXED
        remap = ctypes.PyDLL(None, use_errno=True).mmap
        remap.restype = ctypes.c_void_p
        if remap(address, size, protection, flags, descriptor, ctypes.c_int64(0)) != address.value:
            raise OSError(ctypes.get_errno(), "Cannot remap a spilled array as copy-on-write")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_make_mappings_private)
