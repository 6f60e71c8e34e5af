"""The container of a model file: safetensors arrays and a JSON header, with checksums and a version."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from docembed.errors import DocembedError
from docembed.model.schema import FORMAT_VERSION
from docembed.utils.atomic_write import StrPath

_METADATA_KEY = "docembed"  # a single key, since safetensors writes several in a varying order
_LENGTH_BYTES = 8
_KEY_SEARCH_BYTES = 1 << 16

Arrays = dict[str, NDArray[Any]]


class CorruptionError(Exception):
    """Stored data fails a check. The message names the part."""


def is_model_file(path: StrPath) -> bool:
    with Path(path).open("rb") as file:
        return _has_metadata_key(file.read(_KEY_SEARCH_BYTES))


def pack_container(description: dict[str, Any], arrays: Arrays) -> bytes:
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    checksums = {name: zlib.crc32(array.data) for name, array in arrays.items()}
    header = {"format_version": FORMAT_VERSION, **description, "checksums": checksums}
    header["checksum"] = zlib.crc32(json.dumps(header).encode())
    # safetensors panics if it cannot allocate its buffers. This raises MemoryError first.
    np.empty(2 * sum(array.nbytes for array in arrays.values()), np.uint8)
    return safetensors.numpy.save(arrays, {_METADATA_KEY: json.dumps(header)})


def unpack_container(data: bytes, name: str) -> tuple[dict[str, Any], Arrays]:
    """The header and the arrays. `name` identifies the file in messages."""
    if not _has_metadata_key(data[:_KEY_SEARCH_BYTES]):
        raise DocembedError(
            f"{name} is not a docembed model, or its header is damaged. "
            "Give a file written by `docembed train` or `save`."
        )
    start = _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES], "little")
    try:
        layout = json.loads(data[_LENGTH_BYTES:start])
        header: dict[str, Any] = json.loads(layout.pop("__metadata__")[_METADATA_KEY])
    except ValueError, AttributeError, RecursionError:
        raise CorruptionError("its header cannot be read") from None
    if header["format_version"] > FORMAT_VERSION:
        raise DocembedError(
            f"{name} has format version {header['format_version']}, but this docembed reads versions up to "
            f"{FORMAT_VERSION}. Upgrade docembed."
        )
    if header.pop("checksum") != zlib.crc32(json.dumps(header).encode()):
        raise CorruptionError("its header fails its checksum")
    if truncated := [key for key, entry in layout.items() if start + entry["data_offsets"][1] > len(data)]:
        raise CorruptionError(f"it is truncated, in the array {truncated[0]!r}")
    arrays = safetensors.numpy.load(data)
    for key, checksum in header["checksums"].items():
        if key not in arrays:
            raise CorruptionError(f"the array {key!r} is missing")
        if zlib.crc32(arrays[key].data) != checksum:
            raise CorruptionError(f"the array {key!r} fails its checksum")
    return header, arrays


def _has_metadata_key(data: bytes) -> bool:
    return data[_LENGTH_BYTES:].startswith(b"{") and f'"{_METADATA_KEY}"'.encode() in data
