"""Diagnostics of a read: errors, intentional skips and notes."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from docembed.errors import DocembedError

_MAX_LISTED_MESSAGES = 10


class SkipReason(StrEnum):
    """Why input was skipped intentionally. The values are JSON keys, and indexes store them."""

    HIDDEN = "hidden"
    SYMBOLIC_LINK = "symbolic link"
    NOT_A_FILE = "not a file"
    GITIGNORED = "in .gitignore"
    EXCLUDED = "excluded"
    NOT_INCLUDED = "not included"
    EMPTY = "empty"
    BINARY = "binary"
    PRIVATE_KEY = "private key"
    CREDENTIALS = "credentials"
    PDF_WITHOUT_TEXT = "PDF without text"
    TABLE_WITHOUT_TEXT = "table without text"
    HIDDEN_SHEET = "hidden sheet"
    ROW_ABOVE_HEADER = "row above the header"
    REPEATED_HEADER = "repeated header"
    ROW_WITHOUT_TEXT = "row without text"
    REMOVED = "removed or replaced by hand"

    @property
    def is_secret(self) -> bool:
        return self in (SkipReason.PRIVATE_KEY, SkipReason.CREDENTIALS)


class SkipError(Exception):
    """Raised by a reader for a file that contains no document."""

    def __init__(self, reason: SkipReason) -> None:
        super().__init__(reason)
        self.reason = reason


class TableFields(NamedTuple):
    """The roles that were assigned to the fields of a table."""

    text: tuple[str, ...]
    id: str | None
    title: str | None
    metadata: tuple[str, ...]


class InvalidRow(NamedTuple):
    """A row that could not be read. An index keeps the stored documents that it may be."""

    position: int  # the number of documents before it in its file
    id: str | None  # if the row's own id is readable
    content: str  # identifies the row between reads; empty if unavailable


@dataclass
class ReadReport:
    problems: list[str] = field(default_factory=list)  # input that could not be read
    skipped: Counter[SkipReason] = field(default_factory=Counter)  # files, and parts of files
    notes: list[str] = field(default_factory=list)
    skipped_files: dict[str, SkipReason] = field(default_factory=dict)  # by id; a directory's ends in "/"
    tables: dict[str, TableFields] = field(default_factory=dict)  # by file id, or by "FILE#SHEET"
    # The following locate `problems` within one file or listing, so `extend` does not merge them.
    invalid_rows: list[InvalidRow] = field(default_factory=list)
    valid_row_count: int = 0
    unlisted_ids: list[str] = field(default_factory=list)  # files and directories that could not be listed

    def add_invalid_row(self, problem: str, identifier: str | None, content: str) -> None:
        self.problems.append(problem)
        self.invalid_rows.append(InvalidRow(self.valid_row_count, identifier, content))

    def skip_file(self, file_id: str, reason: SkipReason) -> None:
        self.skipped[reason] += 1
        self.skipped_files[file_id] = reason
        if reason.is_secret:
            self.notes.append(f"{file_id} was skipped ({reason}). To read it, name it as a source.")
        elif reason is SkipReason.PDF_WITHOUT_TEXT:
            self.notes.append(f"{file_id} has no text. If it is a scan, run it through OCR first.")

    def extend(self, other: ReadReport) -> None:
        self.problems += other.problems
        self.skipped += other.skipped
        self.notes += other.notes
        self.skipped_files |= other.skipped_files
        self.tables |= other.tables


def create_no_documents_error(report: ReadReport) -> DocembedError:
    lines = [
        "No documents were read. Check the sources.",
        *report.problems[:_MAX_LISTED_MESSAGES],
        *report.notes[:_MAX_LISTED_MESSAGES],
        *(f"{count:,} skipped: {reason}" for reason, count in report.skipped.items()),
    ]
    return DocembedError("\n".join(lines))
