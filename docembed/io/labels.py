"""Class labels of documents, from a metadata field or from their directories."""

import json
from collections.abc import Iterable, Sequence

from docembed.errors import DocembedError
from docembed.io.document import Document, find_field, format_id, iterate_field_items

_DIRECTORY_FIELDS = ("label", "folder")


def extract_labels(documents: Sequence[Document], label_field: str = "label") -> list[str | None]:
    """Return one label per document, or None for an unlabelled one.

    Without such a field, the labels are the names of the sources' subdirectories.
    """
    items = (item for document in documents for item in iterate_field_items(document.metadata, True))
    names = list(dict.fromkeys(name for name, _ in items))
    field = find_field(names, label_field)
    if field is None and label_field in _DIRECTORY_FIELDS and any(labels := _label_by_directory(documents)):
        return labels
    if field is None:
        raise DocembedError(
            f"No document has the metadata field {label_field!r}; the text field and the id field cannot "
            "be labels. Name the label with --label-field "
            f"({', '.join(names[:30]) or 'there are none'}), or give each of two or more labels a "
            "subdirectory and pass --label-field folder."
        )
    return [_format_label(document, field) for document in documents]


def list_field_names(documents: Iterable[Document]) -> list[str]:
    """Return the metadata keys in order of first occurrence."""
    return list(dict.fromkeys(name for document in documents for name in document.metadata))


def _label_by_directory(documents: Sequence[Document]) -> list[str | None]:
    """The immediate subdirectories of the sources, or else the sources. An id starts with its source."""
    directories = [document.id.split("/")[:-1] for document in documents]
    for depth in (1, 0):
        labels = [parts[depth] if len(parts) > depth else None for parts in directories]
        if len(set(labels) - {None}) > 1:
            return labels
    return []


def _format_label(document: Document, field: str) -> str | None:
    values = [item for name, item in iterate_field_items(document.metadata, "." in field) if name == field]
    value = values if len(values) > 1 else next(iter(values), None)
    if isinstance(value, list | dict):
        nested_name = f"{field}.{next(iter(value))}" if value and isinstance(value, dict) else None
        raise DocembedError(
            f"The field {field!r} of {document.id!r} is {value!r:.40}. Give one label for each document"
            + (f", or name a nested field, such as {nested_name!r}." if nested_name else ".")
        )
    label = json.dumps(value) if isinstance(value, bool) else format_id(value)
    return label if label and label.strip() else None
