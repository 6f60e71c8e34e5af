"""Decoding bytes to text: by a declared charset, or by chardet's detection."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from docembed.errors import DocembedError
from docembed.io.report import SkipError, SkipReason

_DETECTION_BYTES = 32 << 20
_WESTERN_ENCODING = "cp1252"


@contextmanager
def open_text(content: IO[bytes], encoding: str | None) -> Iterator[io.TextIOWrapper]:
    """Yield a text stream with universal newlines. `encoding=None` detects the encoding."""
    size = content.seek(0, io.SEEK_END)
    content.seek(0)
    sample = content.read(min(size, _DETECTION_BYTES))
    errors = "strict"
    if not encoding:
        encoding = detect_encoding(sample)
    else:
        if b"\0" in sample and b"\0" not in "a".encode(encoding):  # UTF-16 and UTF-32 text has NULs
            check_not_binary(sample)
        if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
            encoding, errors = "utf-8-sig", "replace" if _is_corrupt_utf8(sample) else "strict"
    del sample
    content.seek(0)
    text = io.TextIOWrapper(content, encoding, errors)
    try:
        yield text
    finally:
        if not content.closed:
            text.detach()  # otherwise its finalizer closes `content`


def decode_text(data: bytes, charset: str | None, encoding: str | None = None) -> str:
    """Decode `data` by its declared `charset`. If that is missing or unknown, use `encoding` or detect it."""
    if codec := _find_codec(charset or ""):
        return data.decode(codec, "replace")
    with open_text(io.BytesIO(data), encoding) as text:
        return text.read()


def detect_encoding(data: bytes) -> str:
    """Raise `SkipError` for binary data, and `DocembedError` if the encoding is uncertain."""
    import chardet

    result = chardet.detect(data, max_bytes=len(data) + 1, prefer_superset=not data.isascii())
    if (encoding := result["encoding"]) is None:
        raise SkipError(SkipReason.BINARY)
    if (name := codecs.lookup(encoding).name).startswith("utf"):
        return encoding
    if name == "ascii":
        return "utf-8"  # for any bytes after the sample
    if _is_corrupt_utf8(data):  # chardet rules out UTF-8 at the first invalid byte
        raise DocembedError("it is UTF-8 with invalid bytes. To replace them, add --encoding utf-8.")
    # A few accented letters always score low, so a guess that agrees with the web's default is accepted.
    if result["confidence"] >= chardet.MINIMUM_THRESHOLD or (
        data.decode(encoding, "replace") == data.decode(_WESTERN_ENCODING, "replace")
    ):
        return encoding
    if b"\0" in data:
        raise SkipError(SkipReason.BINARY)
    raise DocembedError(
        f"its encoding is uncertain ({encoding} has a confidence of {result['confidence']:.3f}). "
        "Name it with --encoding, or save the file as UTF-8."
    )


def check_not_binary(data: bytes) -> None:
    import chardet

    if chardet.detect(data)["encoding"] is None:
        raise SkipError(SkipReason.BINARY)


def _is_corrupt_utf8(data: bytes) -> bool:
    """Whether `data` has invalid UTF-8 sequences, but at least as many valid multibyte sequences."""
    text = data.decode(errors="replace")
    if not (invalid_count := text.count("\ufffd")):
        return False
    return len(text) - len(text.encode("ascii", "ignore")) >= 2 * invalid_count


def _find_codec(charset: str) -> str | None:
    """Resolve a label by the WHATWG Encoding Standard, or else by Python's registry."""
    import webencodings

    if (standard := webencodings.lookup(charset)) and standard.name not in ("replacement", "x-user-defined"):
        return (
            "gb18030" if standard.name == "gbk" else str(standard.codec_info.name)
        )  # the standard's decoder
    with suppress(LookupError, ValueError):
        b"a".decode(charset, "replace")  # rejects codecs that are not text encodings
        return charset
    return None
