"""The argument of every reader."""

import io
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from operator import methodcaller
from pathlib import PurePath
from typing import IO, Any

from docembed.errors import DocembedError
from docembed.io.content import check_size, get_size, read_all
from docembed.io.document import Document, ReadOptions, Unit, escape_surrogates
from docembed.io.encoding import open_text
from docembed.io.report import ReadReport, SkipError, SkipReason

_DOS_END_OF_FILE = "\x1a"
_READ_LENGTH = 1 << 22


@dataclass
class InputFile:
    """An open, decompressed file."""

    id: str
    content: IO[bytes]
    suffix: str
    in_directory: bool  # False for a file that was named as a source
    options: ReadOptions
    report: ReadReport

    @property
    def text_field(self) -> str:
        """The first requested text field, or the default one."""
        return next(iter(self.options.text_fields), "text")

    def read_bytes(self) -> bytes:
        return read_all(self.content)

    def open_text(self) -> AbstractContextManager[io.TextIOWrapper]:
        return open_text(self.content, self.options.encoding)

    def read_text(self, max_length: int | None = None) -> str:
        check_size(size := get_size(self.content))
        with self.open_text() as text:
            if max_length and size > max_length:
                _check_stream_length(text, max_length)
            return text.read().rstrip(_DOS_END_OF_FILE)

    def create_document(
        self, text: str, title: str | None = None, unit: Unit = None, metadata: dict[str, Any] | None = None
    ) -> Document:
        """Return the only document of this file. The default title is the file name."""
        if (not text or text.isspace()) and not metadata:
            raise SkipError(SkipReason.EMPTY)
        title = " ".join((title or "").split()) or PurePath(self.id).name
        return Document(self.id, escape_surrogates(text), escape_surrogates(title), metadata or {}, unit)


def iter_lines(text: io.TextIOWrapper) -> Iterator[str]:
    """Iterate from the start of `text`, without a final Ctrl-Z."""
    text.seek(0)
    lines: Iterable[str] = map(methodcaller("rstrip", _DOS_END_OF_FILE), text)
    return filter(None, lines)


def _check_stream_length(text: io.TextIOWrapper, max_length: int) -> None:
    """Count characters in constant memory, then rewind."""
    length = 0
    while chunk := text.read(_READ_LENGTH):
        if (length := length + len(chunk)) > max_length:
            raise DocembedError(
                f"it is longer than the limit of {max_length:,} characters. Split it, or add --lines."
            )
    text.seek(0)
