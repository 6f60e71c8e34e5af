"""Atomic file replacement: a reader sees either the old content or the new, even after a crash."""

import os
import secrets
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from docembed.errors import DocembedError

StrPath = str | os.PathLike[str]

_DESCRIPTOR_DIRECTORY = Path("/proc/self/fd")
_STALE_SECONDS = 60  # a file that was modified more recently may belong to a concurrent writer


def check_writable(path: StrPath) -> None:
    """Validate an output path, so that a long computation can fail before it starts."""
    target = Path(path)
    if target.exists() and not target.is_file():
        raise DocembedError(f"{path} is not a regular file. Give the name of a file to write.")
    if not target.parent.is_dir():
        raise DocembedError(f"Cannot write {path}: there is no directory {target.parent}. Create it first.")
    if not os.access(target.parent, os.W_OK):
        raise DocembedError(f"Cannot write {path}: its directory is read-only. Choose another directory.")


@contextmanager
def write_atomically(path: StrPath) -> Iterator[BinaryIO]:
    check_writable(path)
    target = Path(path).resolve()  # replace a symbolic link's target, not the link
    prefix = f".docembed-{zlib.crc32(os.fsencode(target.name)):08x}-"
    temporary_path = target.with_name(f"{prefix}{secrets.token_hex(6)}.tmp")
    if (unnamed_file := _open_unnamed_file(target.parent)) is None:
        _remove_stale_files(target.parent, prefix)
    try:
        with unnamed_file or temporary_path.open("xb") as file:
            if target.exists():
                os.fchmod(file.fileno(), target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if unnamed_file:
                os.link(_DESCRIPTOR_DIRECTORY / str(file.fileno()), temporary_path, follow_symlinks=True)
        temporary_path.replace(target)
    except OSError as error:
        if error.errno and error.filename is None:  # a failed `write` does not name its file
            error.filename = os.fspath(path)
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def _open_unnamed_file(directory: Path) -> BinaryIO | None:
    """Open a file that the kernel deletes if this process is killed. Most Linux file systems support that."""
    if hasattr(os, "O_TMPFILE") and _DESCRIPTOR_DIRECTORY.is_dir():
        with suppress(OSError):
            return os.fdopen(os.open(directory, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _remove_stale_files(directory: Path, prefix: str) -> None:
    """Delete the temporary files that killed processes left while writing the same target."""
    for path in directory.glob(f"{prefix}*.tmp"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _STALE_SECONDS:
                path.unlink()
