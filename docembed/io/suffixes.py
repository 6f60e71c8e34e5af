"""File name suffixes."""

from pathlib import PurePath

# The module of the `compression` package that decompresses each suffix.
COMPRESSION_MODULES = {".gz": "gzip", ".xz": "lzma", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd"}


def strip_compression_suffix(name: str) -> str:
    """Return the lowercase file name without a suffix such as ".gz"."""
    path = PurePath(name.lower())
    return path.stem if path.suffix in COMPRESSION_MODULES else path.name


def get_suffix(name: str) -> str:
    """Return the suffix that identifies the format: ".csv" for "a.CSV.gz"."""
    return PurePath(strip_compression_suffix(name)).suffix
