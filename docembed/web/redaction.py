"""Detecting the titles and metadata fields that would disclose ids or paths in an exported map."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from docembed.index.storage.document_store import DocumentHeader
from docembed.web.legends import format_field_value

_IDENTIFIER_FIELDS = {"id", "_id", "path"}
_MIN_DISTINCTIVE_LENGTH = 5
# An absolute path, or a document's file name. Programs that write PDFs often store one as the title.
_PATH = re.compile(
    r"(?<!\S)(?:[a-z]:[\\/]\w|\\\\\w|~/|file:/|/[\w.-]+/)"
    r"|\w\.(?:docx?|pptx?|xlsx?|od[tps]|rtf|pdf|txt|md|tex|dvi|indd)$",
    re.IGNORECASE,
)


def get_public_title(header: DocumentHeader) -> str | None:
    """Return the title, unless it is derived from the id, or contains the id or a path."""
    title, id_parts = header.title, _split_id(header.id)
    if not title or _contains_identifier(title, id_parts):
        return None
    # The row {"id": "wiki/Paris", "title": "Paris"} has its own title, unlike the file notes/README.
    is_own_title = title in header.metadata.values() and title not in (header.id, *header.id.split("#"))
    return title if is_own_title or title not in id_parts else None


def find_identifying_fields(headers: Sequence[DocumentHeader], fields: Iterable[str]) -> list[str]:
    """Return those of `fields` whose values repeat ids, contain an id or a path, or refer to other ids."""
    id_parts = [_split_id(header.id) for header in headers]
    all_parts = {part for parts in id_parts for part in parts if _is_distinctive(part) and not part.isdigit()}

    def is_identifying(field: str) -> bool:
        values = (format_field_value(header.metadata.get(field)) for header in headers)
        pairs = [(value, parts) for value, parts in zip(values, id_parts, strict=True) if value]
        return all(value in parts for value, parts in pairs) or any(
            value in all_parts or _contains_identifier(value, parts) for value, parts in pairs
        )

    return [field for field in fields if field.casefold() in _IDENTIFIER_FIELDS or is_identifying(field)]


def _split_id(document_id: str) -> set[str]:
    """Return the id, its parts (`notes/rows.csv#7` has a path and a row id), and their base names."""
    parts = {document_id, *document_id.split("#")}
    return parts | {PurePath(part).name for part in parts}


def _contains_identifier(text: str, id_parts: set[str]) -> bool:
    folded_text = text.casefold()
    return bool(_PATH.search(text)) or any(
        _is_distinctive(part) and part.casefold() in folded_text for part in id_parts
    )


def _is_distinctive(id_part: str) -> bool:
    """Short numbers and plain words occur in text by coincidence."""
    return len(id_part) >= _MIN_DISTINCTIVE_LENGTH and not id_part.replace(" ", "").isalpha()
