"""Documents, and the conversion of rows to documents."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any, Literal

import numpy as np

from docembed.errors import DocembedError, SettingError
from docembed.utils.spill import Spool

MAX_NESTING = 64
MAX_ITERATOR_LENGTH = 1_000_000
_SUBMICROSECOND_UNITS = ("[ns]", "[ps]", "[fs]", "[as]")
TITLE_FIELDS = ("title", "subject")

Unit = Literal["line", "page"] | None


@dataclass(frozen=True, slots=True)
class Document:
    id: str
    text: str
    title: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    unit: Unit = "line"  # the unit of hit locations; form feeds separate pages
    has_positional_id: bool = False  # the id is the row or line number

    def __reduce__(self) -> tuple[Any, ...]:  # several times faster than the default
        return Document, (self.id, self.text, self.title, self.metadata, self.unit, self.has_positional_id)


def estimate_document_size(document: Document) -> int:
    return len(document.text) + 100 * len(document.metadata)


@dataclass(frozen=True)
class ReadOptions:
    text_field: str | Sequence[str] | None = None  # the values of several fields are joined
    id_field: str | None = None
    lines: bool = False  # one document per line
    encoding: str | None = None
    include: Sequence[str] = ()  # patterns as in .gitignore
    exclude: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("include", "exclude"):
            object.__setattr__(self, name, _to_tuple(getattr(self, name)))
        fields = self.text_fields  # normalized, so that equivalent options compare equal
        object.__setattr__(self, "text_field", fields if len(fields) > 1 else next(iter(fields), None))
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise SettingError(f"There is no encoding {self.encoding!r}. Try utf-8 or cp1252.") from None

    @property
    def text_fields(self) -> tuple[str, ...]:
        return _to_tuple(self.text_field)


def _to_tuple(values: str | Sequence[str] | None) -> tuple[str, ...]:
    return tuple(filter(None, [values] if isinstance(values, str) else values or ()))


def document_from_row(
    row: Mapping[Any, Any],
    identifier: str,
    text_fields: tuple[str, ...] = ("text",),
    id_field: str | None = "id",
    has_positional_id: bool = False,
) -> Document:
    if len(text_fields) == 1:
        text = _get_text(row, text_fields[0])
    else:
        text = "\n\n".join(filter(None, (_get_text(row, name) for name in text_fields)))
    metadata_fields, title_fields = classify_fields(tuple(row), text_fields, id_field)
    metadata = {key: to_json_value(row[name], 1) for name, key in metadata_fields}
    title = None
    for name in title_fields:
        if (value := to_json_value(row[name])) not in (None, ""):
            title = str(value)
            break
    return Document(
        escape_surrogates(identifier), escape_surrogates(text), title, metadata, "line", has_positional_id
    )


def _get_text(row: Mapping[Any, Any], name: str) -> str:
    if name not in row:
        raise DocembedError(f"it has no {name!r} field")
    if not isinstance(text := row[name], str):
        raise DocembedError(f"its {name!r} is {text!r:.40}, not text")
    return text


@lru_cache(256)
def classify_fields(
    names: tuple[Any, ...], text_fields: tuple[str, ...], id_field: str | None
) -> tuple[list[tuple[Any, str]], list[Any]]:
    """Return the metadata fields with their JSON keys, and the title fields in order of precedence."""
    metadata = [
        (name, escape_surrogates(str(name))) for name in names if name not in (*text_fields, id_field)
    ]
    titles = [
        name
        for title in TITLE_FIELDS
        for name in names
        if _normalize_name(str(name)) == title and (name,) != text_fields and name != id_field
    ]
    return metadata, titles


def iterate_field_items(
    fields: dict[str, Any], is_nested: bool, prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """Each field with each of its items. With `is_nested`, also the fields within them, by dotted names."""
    for name, value in fields.items():
        for item in value if isinstance(value, list) else (value,):
            yield prefix + name, item
            if is_nested and isinstance(item, dict):
                yield from iterate_field_items(item, is_nested, f"{prefix}{name}.")


def find_field(names: Sequence[str], requested: str) -> str | None:
    """Return the exact name, or else one that differs only in case or surrounding whitespace."""
    matches = (name for name in names if _normalize_name(name) == _normalize_name(requested))
    return requested if requested in names else next(matches, None)


@lru_cache(1024)
def _normalize_name(name: str) -> str:
    return name.strip().strip("\ufeff").casefold().replace(" ", "_")


def format_id(value: object) -> str | None:
    """Return an id as a string, or None for an empty value."""
    if type(value) is int:
        return str(value)
    if isinstance(value, bytes):
        value = decode_bytes(value) or value.hex()
    value = to_json_value(value)
    if isinstance(value, (list, dict)):
        raise DocembedError(f"its id is {value!r:.40}, not text or a number")
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # spreadsheets and data frames turn whole numbers into floats
    return None if value in (None, "") else str(value)


def to_json_value(value: Any, depth: int = 0) -> Any:
    """Convert `value` to strict JSON types. Binary data becomes None."""
    if isinstance(value, str):
        return value if value.isascii() else escape_surrogates(value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, bytes):
        return decode_bytes(value)
    if depth > MAX_NESTING:
        raise DocembedError(f"it is nested deeper than the limit of {MAX_NESTING} levels")
    if isinstance(value, Mapping):
        return {escape_surrogates(str(name)): to_json_value(item, depth + 1) for name, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        items = value if isinstance(value, list | tuple) else sorted(value, key=str)
        return [to_json_value(item, depth + 1) for item in items]
    if type(value).__name__ in ("NaTType", "NAType"):  # pandas' missing values; pandas is optional
        return None
    if isinstance(value, np.generic | np.ndarray) and value.dtype.name.endswith(_SUBMICROSECOND_UNITS):
        value = value.astype(f"{value.dtype.kind}8[us]")  # `tolist` would give integers
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return to_json_value(value.tolist(), depth + 1)
    if isinstance(value, Collection | Iterator) and not isinstance(value, bytes | bytearray):
        if len(items := list(islice(value, MAX_ITERATOR_LENGTH + 1))) > MAX_ITERATOR_LENGTH:
            raise DocembedError(
                f"a {type(value).__name__} has more than the limit of {MAX_ITERATOR_LENGTH:,} items"
            )
        return to_json_value(items, depth)
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def decode_bytes(value: bytes) -> str | None:
    """Return UTF-8 bytes as a string, and None for binary data."""
    try:
        return None if b"\0" in value else value.decode()
    except UnicodeDecodeError:
        return None


def escape_surrogates(text: str) -> str:
    """Escape lone surrogates, which JSON and file names can contain but UTF-8 cannot encode."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


class IdList(Spool[str]):
    def __init__(self, ids: Iterable[str] = ()) -> None:
        super().__init__(len, ids)

    def check_unique(self) -> None:
        """Compare only ids with equal hashes, so that the ids need not fit in memory."""
        if len(self) < 2:
            return
        hashes = np.sort(np.fromiter(map(hash, self), np.int64, len(self)))
        collisions, seen = set(hashes[1:][hashes[1:] == hashes[:-1]].tolist()), set()
        for identifier in (name for name in self if hash(name) in collisions) if collisions else ():
            if identifier in seen:
                raise DocembedError(f"The id {identifier!r} occurs twice. Give each document its own id.")
            seen.add(identifier)
