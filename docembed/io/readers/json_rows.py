"""JSON and JSON Lines."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from docembed.errors import DocembedError
from docembed.io.content import MAX_BYTES, get_size
from docembed.io.document import Document, find_field
from docembed.io.readers.input_file import InputFile, iter_lines
from docembed.io.readers.plain_text import read_plain_text
from docembed.io.readers.rows import Row, RowError, convert_rows


def read_json_lines(file: InputFile) -> Iterator[Document]:
    size = get_size(file.content)
    with file.open_text() as text:
        _, first_row = next(_parse_lines(text), (0, None))
        if isinstance(first_row, RowError) and size <= MAX_BYTES:  # possibly one JSON value under this suffix
            rows = None
            with suppress(ValueError, RecursionError):
                rows = _extract_rows(_decode_json("".join(iter_lines(text))), file.text_field)
            if rows:
                yield from convert_rows(file, rows, "item")
                return
        yield from convert_rows(file, _parse_lines(text), "line")


def read_json(file: InputFile) -> Iterator[Document] | list[Document]:
    """JSON that is not a collection of records, such as a configuration file, is read as text."""
    text, rows = file.read_text(), None
    try:
        rows = _extract_rows(_decode_json(text), file.text_field)
    except RecursionError:
        raise DocembedError("it is nested too deeply") from None
    except ValueError as error:
        if isinstance(_parse_line(text.lstrip().partition("\n")[0]), dict):
            return read_json_lines(file)
        if re.search(r"(?m)^\[", text[:500]):
            raise DocembedError(f"it is not valid JSON ({error})") from None
    return convert_rows(file, rows, "item") if rows else read_plain_text(file)


def _decode_json(text: str) -> Any:
    """msgspec is several times faster, but rejects the NaN and lone surrogates that Python programs write."""
    try:
        return msgspec.json.decode(text)
    except ValueError:
        return json.loads(text)


def _parse_lines(text: io.TextIOWrapper) -> Iterator[Row]:
    return (
        (number, _parse_line(line)) for number, line in enumerate(iter_lines(text), 1) if not line.isspace()
    )


def _parse_line(line: str) -> dict[str, Any] | RowError:
    try:
        value = _decode_json(line.lstrip("\ufeff"))  # concatenated files repeat the byte order mark
    except (ValueError, RecursionError) as error:
        return RowError(
            f"it is not valid JSON ({getattr(error, 'msg', 'it is too deep or too long')})", line.strip()
        )
    return _check_object(value)


def _check_object(value: Any) -> dict[str, Any] | RowError:
    return value if isinstance(value, dict) else RowError("it is not a JSON object", repr(value))


def _extract_rows(value: Any, text_field: str) -> list[Row] | None:
    if isinstance(value, dict):
        value = _unwrap_object(value, text_field)
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        value = [{text_field: item} for item in value]
    if not isinstance(value, list) or not any(isinstance(item, dict) for item in value):
        return None
    return [(number, _check_object(item)) for number, item in enumerate(value, 1)]


def _unwrap_object(value: dict[str, Any], text_field: str) -> list[Any] | None:
    """Return the records of a single record, of one of pandas' layouts, or of an API response."""
    text = value.get(find_field(list(value), text_field) or text_field)
    if isinstance(text, str):
        return [value]
    if isinstance(text, dict) and all(isinstance(column, dict) for column in value.values()):  # by column
        return [{name: column.get(key) for name, column in value.items()} for key in text]
    if all(isinstance(row, dict) and find_field(list(row), text_field) for row in value.values()):  # by index
        return list(value.values())
    names, data = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        return [dict(zip(map(str, names), row, strict=False)) for row in data]
    lists = [item for item in value.values() if isinstance(item, list) and item and isinstance(item[0], dict)]
    return lists[0] if len(lists) == 1 else None
