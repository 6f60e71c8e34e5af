"""Finding the header of a CSV file or a worksheet, and naming the cells below it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from docembed.errors import DocembedError
from docembed.io.document import find_field
from docembed.io.readers.input_file import InputFile
from docembed.io.readers.rows import Row, RowError, measure_prose
from docembed.io.report import SkipError, SkipReason

# A line or row number, and the stripped cells of a non-empty row, or its error.
type Record = tuple[int, list[str] | RowError]

SAMPLE_RECORDS = 100
_MAX_PREAMBLE_ROWS = 10
_YEAR = re.compile(r"(?:19|20)\d\d")
_COLUMN_NAME = re.compile(
    r"(?i)[\w.-]{1,30}|(?:\w+ ){1,2}(?:text|body|comment|content|description|feedback|message|note|review)s?"
)


def find_header(sample: Sequence[Record], text_field: str) -> int:
    """Return the index of the header: the first row that spans the table. Narrower rows are its title.

    A row with a cell `text_field` takes precedence if it comes earlier. If it comes later, it can be data,
    so the earlier row must be distinguishable from a header.
    """
    rows = _list_cells(sample)
    weights, filled_counts = Counter[int](), Counter[int]()
    for cells in rows:
        weights[_get_width(cells)] += (count := _count_filled(cells))
        filled_counts[count] += count
    width, filled_count = (
        max(counts, key=lambda n: (counts[n], n), default=0) for counts in (weights, filled_counts)
    )
    spans_table = (
        _count_filled(cells) >= filled_count - 1
        and (_get_width(cells) == width or (_get_width(cells) > width and not cells[0].startswith("#")))
        for cells in rows
    )
    first = next((index for index, spans in enumerate(spans_table) if spans), 0)
    named = [
        index
        for index, cells in enumerate(rows[: first + _MAX_PREAMBLE_ROWS])
        if find_field(cells, text_field)
    ]
    if not named:
        has_gap = first + 2 < len(rows) and "" in rows[first][1 : _get_width(rows[first])]
        is_group_row = has_gap and all(rows[first + 1][1:width]) and not is_data_row(rows, first + 1)
        return first + is_group_row  # merged cells that name groups of columns
    if first in named and not is_data_row(rows, first):
        return first
    if (index := named[0]) <= first:
        return index
    follows_preamble = (
        sample[index][0] > sample[index - 1][0] + 1  # an empty row precedes it
        or (find_field(rows[index], "id") and not find_field(rows[first], "id"))
        or _count_filled(rows[index]) > _count_filled(rows[first])
        or is_data_row(rows[:index] + rows[index + 1 :], first)
    )
    return index if follows_preamble and not is_data_row(rows, index) else first


def is_data_row(rows: Sequence[list[str]], index: int) -> bool:
    """Whether `rows[index]` resembles the rows below it rather than a header."""
    header, below = rows[index], [cells for cells in rows[index + 1 :] if cells != rows[index]]
    if len(header) == 1:
        return not _COLUMN_NAME.fullmatch(header[0])
    columns = [[cells[number] for cells in below if number < len(cells)] for number in range(len(header))]
    for name, values in zip(header, columns, strict=True):
        if name and name in values:
            return True
        if (
            re.search(r"[\d@]", name)
            and not _YEAR.fullmatch(name)
            and get_pattern(name) in map(get_pattern, values)
        ):
            return True
    pairs = zip(header, columns, strict=True)
    name, _ = max(pairs, key=lambda pair: len(pair[0]) + sum(map(len, pair[1])), default=("", []))
    return name.endswith((".", "!", "。")) or (len(name.split()) >= 4 and not name.endswith(("?", ":", ")")))


def get_pattern(value: str) -> str:
    """Abstract a value to its character classes: "AB-123" becomes "a-9"."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", value[:100]))


def name_cells(records: Iterable[Record], file: InputFile, unit: str, remedy: str) -> Iterator[Row]:
    """Yield each record as a row with the header's names. `remedy` is for a row with too many cells."""
    records = iter(records)
    if not (sample := list(islice(records, SAMPLE_RECORDS))):
        raise SkipError(SkipReason.EMPTY)
    index = find_header(sample, file.text_field)
    number, header = sample[index]
    if isinstance(header, RowError):
        raise DocembedError(f"its header in {unit} {number} is invalid: {header.message}")
    rows = _list_cells(sample)
    if not find_field(header, file.text_field) and (index == len(rows) - 1 or is_data_row(rows, index)):
        if file.in_directory and not any(map(measure_prose, chain.from_iterable(rows[index + 1 :] or rows))):
            raise SkipError(SkipReason.TABLE_WITHOUT_TEXT)
        if is_data_row(rows, index):
            raise DocembedError(
                f"its {unit} {number} looks like data. Add a header that names the columns. If this is the "
                "header, name the text's column with --text-field. For one document per line, add --lines."
            )
    names = _create_names(header, file.text_field)
    unnamed = [name for name, cell in zip(names, header, strict=True) if not cell]
    for number, _ in sample[:index]:
        yield number, SkipReason.ROW_ABOVE_HEADER
    for number, cells in chain(sample[index + 1 :], records):
        if isinstance(cells, RowError):
            yield number, cells
        elif cells == header and len(header) > 1:  # concatenated exports
            yield number, SkipReason.REPEATED_HEADER
        elif len(cells) > len(names) and any(cells[len(names) :]):
            yield number, RowError(f"it has more cells than the header; {remedy}", repr(cells))
        else:
            fields = dict(zip(names, cells + [""] * (len(names) - len(cells)), strict=False))
            for name in unnamed:
                if not fields[name]:
                    del fields[name]
            yield number, fields


def _create_names(header: list[str], text_field: str) -> list[str]:
    """Return a unique, non-empty name for each column."""
    if header.count(find_field(header, text_field) or text_field) > 1:
        raise DocembedError(f"two of its columns are called {text_field!r}. Rename one")
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = cell or f"column {number}"
        while name in names:
            name = f"{name} {number}"
        names[name] = None
    return list(names)


def _list_cells(records: Iterable[Record]) -> list[list[str]]:
    return [cells if isinstance(cells, list) else [] for _, cells in records]


def _count_filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _get_width(cells: list[str]) -> int:
    """Return the number of columns up to the last filled cell."""
    return next((len(cells) - offset for offset, cell in enumerate(reversed(cells)) if cell), 0)
