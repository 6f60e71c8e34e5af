"""CSV and TSV in any dialect, with recovery from stray quotes."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

from docembed.io.document import Document, find_field
from docembed.io.readers.header import (
    SAMPLE_RECORDS,
    Record,
    find_header,
    get_pattern,
    is_data_row,
    name_cells,
)
from docembed.io.readers.input_file import InputFile, iter_lines
from docembed.io.readers.rows import RowError, convert_rows
from docembed.utils.validation import MAX_DOCUMENT_LENGTH

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\uffff"  # a noncharacter, so that each line is one cell
_SAMPLE_LINES = 1000
_MIN_CONSISTENCY = 0.9
_DELIMITER_HINT = re.compile(r"(?i)sep=.\s*")  # for Excel
_CODE_FENCE = re.compile(r"```\w*\s*")


class Dialect(NamedTuple):
    delimiter: str
    quotechar: str = '"'
    escapechar: str | None = None


def read_delimited(file: InputFile) -> Iterator[Document]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_DOCUMENT_LENGTH + 1))
    with file.open_text() as text:
        lines = iter_lines(text)
        sample = list(islice(lines, _SAMPLE_LINES))
        if sample and _CODE_FENCE.fullmatch(sample[0]):  # copied from Markdown
            lines = ("\n" if _CODE_FENCE.fullmatch(line) else line for line in chain(sample, lines))
            sample = list(islice(lines, _SAMPLE_LINES))
        if sample and _DELIMITER_HINT.fullmatch(sample[0]):
            sample[0] = "\n"
        dialect = detect_dialect(sample, file.text_field)
        detector = _StrayQuoteDetector(file, sample, dialect)
        records = split_records(chain(sample, lines), dialect, detector.has_stray_quotes, detector.width)
        rows = name_cells(records, file, "line", f"quote each cell that contains {dialect.delimiter!r}")
        yield from convert_rows(file, rows, "line", skip_empty=True)


def detect_dialect(lines: Sequence[str], text_field: str = "text") -> Dialect:
    """Return the dialect that finds `text_field` in the header and gives the most rows of its width.

    `csv.Sniffer` is not used: it fails on titles above the header, and on prose with punctuation.
    """
    text = "".join(lines[:SAMPLE_RECORDS])
    candidates = [Dialect(delimiter) for delimiter in _DELIMITERS if delimiter in text]
    if re.search(r"(?m)(?:^|[,;\t|])'", text):
        candidates += [dialect._replace(quotechar="'") for dialect in candidates]
    if re.search(r"\\[\"',;\t|\n]", text):
        candidates += [dialect._replace(escapechar="\\") for dialect in candidates]
    scores = {dialect: _score_dialect(lines, dialect, text_field) for dialect in candidates}
    best = max(candidates, key=scores.__getitem__, default=None)
    return best if best and any(scores[best]) else Dialect(_NO_DELIMITER)


def split_records(
    lines: Iterable[str],
    dialect: Dialect,
    has_stray_quotes: Callable[[int, list[str]], bool] | None = None,
    width: int = 0,
) -> Iterator[Record]:
    """Yield the non-empty records. After a quoting error, each line that it consumed is parsed alone."""
    record_lines: list[str] = []
    pending: list[str] = []
    remaining = iter(lines)

    def track_lines() -> Iterator[str]:
        for line in chain([pending.pop()] if pending else [], remaining):
            record_lines.append(line)
            yield line

    reader, number = _create_reader(track_lines(), dialect), 1
    while True:
        try:
            cells = next(reader, None)
        except csv.Error:
            cells = _parse_padded_record(record_lines, dialect)
        if not record_lines:
            return
        if cells is None or (
            len(record_lines) > 1 and has_stray_quotes and has_stray_quotes(number, record_lines)
        ):
            if cells is None and len(record_lines) > 1:  # the last line can start a valid multiline record
                pending.append(record_lines.pop())
                reader = _create_reader(track_lines(), dialect)
            for offset, line in enumerate(record_lines):
                if not line.isspace():
                    yield number + offset, _parse_single_line(line, dialect, width)
        elif any(cells := list(map(str.strip, cells))):
            yield number, cells
        number += len(record_lines)
        record_lines.clear()


class _StrayQuoteDetector:
    """Detects rows that were merged because one cell starts with a quote and a later one ends with one."""

    def __init__(self, file: InputFile, lines: Sequence[str], dialect: Dialect) -> None:
        self._file, self._delimiter = file, dialect.delimiter
        sample = _split_sample(lines, dialect)
        rows = [
            cells for _, cells in sample[find_header(sample, file.text_field) :] if isinstance(cells, list)
        ]
        self.width = len(rows[0]) if rows else 0
        self._columns = [{cells[n] for cells in rows[1:] if n < len(cells)} for n in range(self.width)]

    def has_stray_quotes(self, number: int, lines: list[str]) -> bool:
        if self.width < 2 or any(
            line.count(self._delimiter) != self.width - 1 for line in lines if line.strip()
        ):
            return False
        rows = [[cell.strip() for cell in line.split(self._delimiter)] for line in lines if line.strip()]
        quoted_column = next((n for n, cell in enumerate(rows[0]) if cell.startswith('"')), 0)
        is_stray = any(
            self._continues_column(values, n > quoted_column, self._columns[n])
            for n, values in enumerate(zip(*rows, strict=True))
        )
        location = f"{self._file.id}, lines {number} to {number + len(lines) - 1}"
        if is_stray:
            self._file.report.notes.append(
                f"{location}: the quotes were read as text, and each line as a row."
            )
        elif self._delimiter == "\t":
            self._file.report.notes.append(
                f"{location} were read as one row, since quotes enclose them. If they are separate "
                "rows, save the file with quoting, or add --lines."
            )
        return is_stray

    def _continues_column(self, values: tuple[str, ...], is_after_quote: bool, known: set[str]) -> bool:
        """Whether `values`, one per line, are consecutive ids; or, in TSV, resemble their column."""
        outside, inside = (values[-1], values[:-1]) if is_after_quote else (values[0], values[1:])
        if all(value.isdecimal() and len(value) < 20 for value in values):
            is_consecutive = all(int(a) + 1 == int(b) for a, b in pairwise(values))
            if is_consecutive and known.isdisjoint(inside):
                return True
        # Prose contains commas, so only tabs support weaker evidence.
        is_code = bool(re.search(r"\d|^\w$", outside))
        return self._delimiter == "\t" and all(
            (value and value in known) or (is_code and get_pattern(value) == get_pattern(outside))
            for value in inside
        )


def _score_dialect(lines: Sequence[str], dialect: Dialect, text_field: str) -> tuple[bool, float, int]:
    """Return whether the header has `text_field`, the fraction of rows with its width, and that width."""
    sample = _split_sample(lines, dialect)
    index = find_header(sample, text_field)
    rows = [cells if isinstance(cells, list) else [] for _, cells in sample[index:]] or [[]]
    is_named = bool(find_field(rows[0], text_field))
    consistency = sum(len(cells) == len(rows[0]) for cells in rows) / len(rows)
    # In one column of prose, the first line with a comma resembles a header below a title.
    is_prose = (
        index > 0
        and not is_named
        and (consistency < _MIN_CONSISTENCY or ", " in lines[sample[index][0] - 1] or is_data_row(rows, 0))
        and all(len(cells) == 1 for _, cells in sample[:index])
    )
    return (False, 0, 0) if len(rows[0]) < 2 or is_prose else (is_named, consistency, len(rows[0]))


def _split_sample(lines: Sequence[str], dialect: Dialect) -> list[Record]:
    return list(islice(split_records(lines, dialect), SAMPLE_RECORDS))


def _create_reader(lines: Iterable[str], dialect: Dialect) -> Iterator[list[str]]:
    options: dict[str, Any] = dialect._asdict()
    return csv.reader(lines, strict=True, skipinitialspace=True, **options)


def _parse_padded_record(lines: list[str], dialect: Dialect) -> list[str] | None:
    """Parse a record that may have spaces after its closing quotes. Return None if it is invalid."""
    text = re.sub(rf'" +(?={re.escape(dialect.delimiter)}|\n?\Z)', '"', "".join(lines))
    try:
        return next(_create_reader([text], dialect), None)
    except csv.Error:
        return None


def _parse_single_line(line: str, dialect: Dialect, width: int) -> list[str] | RowError:
    """Parse a line of a record with a quoting error. Its quotes are text if it then has `width` cells."""
    cells = _parse_padded_record([line], dialect)
    # A comma-separated cell that has text after its closing quote may be truncated or merged.
    if cells is None and (dialect.delimiter not in ",;" or line.count('"') == 1):
        cells = line.split(dialect.delimiter)
    if cells is None or (width and len(cells) != width):
        return RowError(
            "its quotes, or those of an earlier line, are unbalanced. Double a quote in a cell", line
        )
    return [cell.strip() for cell in cells]
