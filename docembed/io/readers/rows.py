"""Conversion of table rows to documents, and the choice of the text and id fields."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from docembed.errors import DocembedError
from docembed.io.document import (
    TITLE_FIELDS,
    Document,
    classify_fields,
    decode_bytes,
    document_from_row,
    find_field,
    format_id,
)
from docembed.io.readers.input_file import InputFile
from docembed.io.report import SkipError, SkipReason, TableFields


class RowError(NamedTuple):
    message: str
    content: str  # the unparsed row


# A line or row number, and the row's fields, or the reason to skip it, or its error.
type Row = tuple[int, dict[str, Any] | SkipReason | RowError]

_MAX_LEADING_ROWS = 10_000  # the leading rows determine the text and id fields
_MAX_LEADING_LENGTH = 1 << 25  # characters
_SAMPLE_ROWS = 1000
_MIN_PROSE_RATIO = 3  # between the text column and any other column
_MAX_LISTED_ROWS = 10
_MAX_LISTED_FIELDS = 30
_TOTALS_LABEL = re.compile(r"(?:sub|grand )?totals?:?|sum|summe|gesamt|合[计計]|итого", re.IGNORECASE)


def convert_rows(
    file: InputFile, rows: Iterable[Row], unit: str, skip_empty: bool = False
) -> Iterator[Document]:
    """Yield a document per row, and report every other row. `unit` precedes row numbers in messages.

    With `skip_empty`, rows without text are skipped: spreadsheets have them for totals and units.
    """
    rows = iter(rows)
    leading = list(_iter_leading_rows(rows))
    records = [cells for _, cells in leading if isinstance(cells, dict) and cells]
    text_fields, id_field = _select_fields(file, records)
    used_ids = {str(cells.get(id_field)) for cells in records if id_field and file.in_directory}
    skip_counts, skipped_rows = Counter[SkipReason](), defaultdict[SkipReason, list[str]](list)

    def skip_row(number: int, reason: SkipReason) -> None:
        skip_counts[reason] += 1
        if skip_counts[reason] <= _MAX_LISTED_ROWS:
            skipped_rows[reason].append(str(number))

    position = 0
    for number, cells in chain(leading, rows):
        if isinstance(cells, SkipReason):
            skip_row(number, cells)
            continue
        position += 1
        if isinstance(cells, RowError):
            file.report.add_invalid_row(f"{file.id}, {unit} {number}: {cells.message}", None, cells.content)
            continue
        row_id = None
        try:
            if len(text_fields) > 1 or type(cells.get(text_fields[0])) is not str:
                _normalize_text_values(cells, text_fields)
            row_id = format_id(cells.get(id_field)) if id_field else None
            identifier = row_id if row_id and not file.in_directory else f"{file.id}#{row_id or position}"
            if not row_id and used_ids and (str(position) in used_ids or position > len(leading)):
                identifier = f"{file.id}#row-{position}"
            document = document_from_row(cells, identifier, text_fields, id_field, not row_id)
        except DocembedError as error:
            file.report.add_invalid_row(
                f"{file.id}, {unit} {number}: {error}", row_id and identifier, repr(cells)
            )
            continue
        if skip_empty and len(document.text) < 16 and _has_no_text(document):
            skip_row(number, SkipReason.ROW_WITHOUT_TEXT)
        else:
            yield document
    file.report.skipped += skip_counts
    for reason, numbers in skipped_rows.items():
        more = " and more" * (skip_counts[reason] > len(numbers))
        file.report.notes.append(f"{file.id}: skipped {unit} {', '.join(numbers)}{more} ({reason}).")


def measure_prose(value: Any) -> int:
    """Return the length of a prose value, and 0 for single words, codes, addresses and dates."""
    if isinstance(value, bytes):
        value = decode_bytes(value)
    if not isinstance(value, str):
        return 0
    letter_count = sum(map(str.isalpha, start := value[:200]))
    has_several_words = " " in value.strip() or (letter_count > 3 and max(start) >= "\u0e00")
    return len(value) if has_several_words and 2 * letter_count > len(start) else 0


def _iter_leading_rows(rows: Iterator[Row]) -> Iterator[Row]:
    length = 0
    for row in islice(rows, _MAX_LEADING_ROWS):
        yield row
        if isinstance(cells := row[1], dict):
            length += sum([len(cell) for cell in cells.values() if isinstance(cell, str)])
        if length > _MAX_LEADING_LENGTH:
            return


def _select_fields(file: InputFile, records: list[dict[str, Any]]) -> tuple[tuple[str, ...], str | None]:
    if not records:
        return file.options.text_fields or ("text",), None
    names = list(dict.fromkeys(chain.from_iterable(records)))
    if file.options.id_field:
        id_field: str | None = _require_field(names, file.options.id_field, "--id-field")
    else:
        id_field = find_field(names, "id") or find_field(names, "_id")
    text_fields = tuple(
        dict.fromkeys(_require_field(names, name, "--text-field") for name in file.options.text_fields)
    )
    if not text_fields:
        text_fields = (find_field(names, "text") or _infer_text_field(file, records, names, id_field),)
    metadata, titles = classify_fields(tuple(names), text_fields, id_field)
    file.report.tables[file.id] = TableFields(
        text_fields, id_field, next(iter(titles), None), tuple(key for _, key in metadata)
    )
    return text_fields, id_field


def _require_field(names: list[str], requested: str, option: str) -> str:
    if (name := find_field(names, requested)) is None:
        raise DocembedError(
            f"it has no field {requested!r}. Name one with {option}: {', '.join(names[:_MAX_LISTED_FIELDS])}"
        )
    return name


def _infer_text_field(
    file: InputFile, records: list[dict[str, Any]], names: list[str], id_field: str | None
) -> str:
    lengths = Counter[str]()
    for cells in records[:: len(records) // _SAMPLE_ROWS + 1]:
        lengths.update({name: measure_prose(value) for name, value in cells.items() if name != id_field})
    candidates = [name for name, length in lengths.most_common() if length]
    candidates = [name for name in candidates if not find_field(TITLE_FIELDS, name)] or candidates
    if not candidates and file.in_directory:
        raise SkipError(SkipReason.TABLE_WITHOUT_TEXT)
    if not candidates or (
        candidates[1:] and lengths[candidates[0]] < _MIN_PROSE_RATIO * lengths[candidates[1]]
    ):
        listed = (candidates or [name for name in names if name != id_field])[:_MAX_LISTED_FIELDS]
        raise DocembedError(
            f"it has no field 'text'. Name one or more with --text-field: {', '.join(listed)}"
        )
    file.report.notes.append(
        f"{file.id}: the text is taken from {candidates[0]!r}. --text-field chooses another."
    )
    return candidates[0]


def _normalize_text_values(cells: dict[str, Any], text_fields: tuple[str, ...]) -> None:
    """Decode bytes, and replace null with "". A row needs only one of several text fields."""
    if any(name in cells for name in text_fields):
        for name in text_fields:
            if (value := cells.get(name)) is None:
                cells[name] = ""
            elif isinstance(value, bytes) and (text := decode_bytes(value)) is not None:
                cells[name] = text


def _has_no_text(document: Document) -> bool:
    """Whether the text and the title are empty, or only label a row of totals."""
    text = f"{document.title or ''}{document.text}"
    if not _TOTALS_LABEL.fullmatch(text):
        return not text
    values = "".join(value for value in document.metadata.values() if value != text)
    return document.has_positional_id and bool(values) and not any(map(str.isalpha, values))
