"""Decompression and size limits."""

import importlib
import io
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import contextmanager
from pathlib import PurePath
from typing import IO

from docembed.errors import DocembedError
from docembed.io.encoding import check_not_binary
from docembed.io.suffixes import COMPRESSION_MODULES
from docembed.utils import spill

MAX_BYTES = 4 << 30
DECOMPRESSION_ERRORS = (OSError, EOFError, lzma.LZMAError, zlib.error, zstd.ZstdError)
_UNCHECKED_BYTES = 256 << 20  # the ratio applies only above this size
_MAX_RATIO = 200  # prose compresses by a factor of 3 to 5, and logs by up to 50
_READ_SIZE = 1 << 22
_PROBE_SIZE = 1 << 16


def check_size(size: int) -> None:
    """Check the size of data that is loaded into memory as a whole."""
    if size > MAX_BYTES:
        raise DocembedError(f"it contains more than the limit of {MAX_BYTES >> 30} GiB. Split it.")


def check_ratio(size: int, compressed_size: int) -> None:
    if size > max(_UNCHECKED_BYTES, _MAX_RATIO * compressed_size):
        raise DocembedError(
            f"it expands to more than the limit of {_MAX_RATIO} times its size. Check the file."
        )


def open_zip(content: IO[bytes]) -> zipfile.ZipFile:
    """Open an archive after checking its declared sizes, which `zipfile` enforces while it reads."""
    archive = zipfile.ZipFile(content)
    size = sum(member.file_size for member in archive.infolist())
    check_size(size)
    check_ratio(size, get_size(content))
    for member in archive.infolist():
        check_ratio(member.file_size, member.compress_size)
    return archive


@contextmanager
def open_decompressed(file: IO[bytes], name: str, text_only: bool = False) -> Iterator[IO[bytes]]:
    """Yield a seekable stream of the content. With `text_only`, a large binary file is skipped unread."""
    compression = COMPRESSION_MODULES.get(PurePath(name.lower()).suffix)
    stream = importlib.import_module(f"compression.{compression}").open(file) if compression else file
    block = stream.read(_PROBE_SIZE)
    if len(block) < _PROBE_SIZE:
        yield io.BytesIO(block)
        return
    if text_only:
        check_not_binary(block)
    if not compression and file.seekable() and file.tell() == len(block):
        file.seek(0)
        yield file
        return
    with tempfile.SpooledTemporaryFile(spill.MAX_MEMORY_BYTES) as copy:
        while block:
            if compression and file.seekable():  # against the bytes consumed so far, to fail early
                check_ratio(copy.tell() + len(block), file.tell())
            with spill.translate_spill_errors():
                copy.write(block)
            block = stream.read(_READ_SIZE)
        copy.seek(0)
        yield copy


def get_size(content: IO[bytes]) -> int:
    return content.seek(0, io.SEEK_END)


def read_all(content: IO[bytes]) -> bytes:
    check_size(get_size(content))
    content.seek(0)
    return content.read()
