"""Streaming rows of results to CSV, JSON Lines or Parquet."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import batched, chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from docembed.errors import SettingError
from docembed.utils.atomic_write import check_writable, write_atomically

_ROW_GROUP = 1 << 15
_PARQUET_TYPES = {str: "string", int: "int64", float: "float64", bool: "bool"}
# Spreadsheets skip leading whitespace, and some accept full-width signs. A negative number is no formula.
_FORMULA_START = re.compile(r"(?!-\d+(\.\d+)?\Z)([\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")

type Columns = Mapping[str, type]  # each column's name, and str, int, float or bool
type Rows = Iterable[Sequence[Any]]


def check_rows_path(path: Path) -> None:
    """Call this first, so that an invalid path fails before the rows are computed."""
    if path.suffix.lower() not in _WRITERS:
        raise SettingError(f"Cannot infer the format of {path}. End its name in {', '.join(_WRITERS)}.")
    check_writable(path)


def write_rows(path: Path, columns: Columns, rows: Rows) -> None:
    """Write atomically, in the format of the suffix. Any value may be None."""
    check_rows_path(path)
    with write_atomically(path) as file:
        _WRITERS[path.suffix.lower()](file, columns, rows)


def format_csv_lines(columns: Columns, rows: Rows, sanitize: Callable[[str], str] = str) -> Iterator[str]:
    """The header and the rows, without terminators. `sanitize` is applied to each string."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    remaining = iter(rows)
    first_rows = list(islice(remaining, 1))  # an error at the start then precedes the header
    for row in chain([list(columns)], first_rows, remaining):
        buffer.seek(0)
        buffer.truncate()
        writer.writerow(
            _escape_formula(sanitize(value)) if isinstance(value, str) else value for value in row
        )
        yield buffer.getvalue().removesuffix(writer.dialect.lineterminator)


def _escape_formula(text: str) -> str:
    return f"'{text}" if _FORMULA_START.match(text) else text


def _write_csv(file: BinaryIO, columns: Columns, rows: Rows) -> None:
    file.writelines(f"{line}\n".encode(errors="backslashreplace") for line in format_csv_lines(columns, rows))


def _write_json_lines(file: BinaryIO, columns: Columns, rows: Rows) -> None:
    file.writelines(f"{json.dumps(dict(zip(columns, row, strict=True)))}\n".encode() for row in rows)


def _write_parquet(file: BinaryIO, columns: Columns, rows: Rows) -> None:
    import pyarrow.parquet

    schema = pyarrow.schema({name: _PARQUET_TYPES[column_type] for name, column_type in columns.items()})
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for batch in batched(rows, _ROW_GROUP, strict=False):
            writer.write_table(pyarrow.table(list(map(list, zip(*batch, strict=True))), schema=schema))


_WRITERS: dict[str, Callable[[BinaryIO, Columns, Rows], None]] = {
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
}
