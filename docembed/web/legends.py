"""Legends that color the map by a metadata field."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

import numpy as np

from docembed.index.search.values import parse_number

_MAX_CATEGORIES, _RANGE_COUNT, _MAX_FIELDS, _MAX_VALUE_LENGTH = 24, 7, 30, 60
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Legend(TypedDict):
    names: list[str]
    ordered: bool
    codes: list[int]  # each document's index in `names`, or -1


def build_field_legends(metadata: Sequence[dict[str, Any]]) -> Iterator[tuple[str, Legend]]:
    """Yield the name and legend of each field that partitions the documents into categories or ranges."""
    for field, _ in Counter(field for row in metadata for field in row).most_common(_MAX_FIELDS):
        values = [format_field_value(row.get(field))[:_MAX_VALUE_LENGTH] for row in metadata]
        counts = Counter(filter(None, values))
        if len(counts) > _MAX_CATEGORIES and (legend := _build_range_legend(values, list(counts))):
            yield field, legend
        elif counts and (len(counts) <= _MAX_CATEGORIES or 2 * len(counts) <= counts.total()):
            names = sorted(dict(counts.most_common(_MAX_CATEGORIES)))
            codes = {name: code for code, name in enumerate(names)}
            yield field, Legend(names=names, ordered=False, codes=[codes.get(value, -1) for value in values])


def format_field_value(value: Any) -> str:
    """A list is represented by its first item. Null and nested values give an empty string."""
    value = value[0] if isinstance(value, list) and value else value
    return "" if value is None or isinstance(value, list | dict) else str(value).strip()


def _build_range_legend(values: list[str], distinct_values: list[str]) -> Legend | None:
    """Return quantile ranges, or None unless the values are all dates or all numbers."""
    sort_keys: dict[str, Any] = {value: value[:10] for value in distinct_values}
    if not all(map(_ISO_DATE.match, distinct_values)):
        if not all(parse_number(value) is not None for value in distinct_values):
            return None
        sort_keys = {value: parse_number(value) for value in distinct_values}
    sorted_keys = np.sort([sort_keys[value] for value in values if value])
    starts = np.unique(sorted_keys[np.arange(_RANGE_COUNT) * len(sorted_keys) // _RANGE_COUNT])
    range_indices = np.searchsorted(starts, list(sort_keys.values()), "right") - 1
    codes = dict(zip(sort_keys, range_indices.tolist(), strict=True))
    names = [
        f"from {start:.10g}" if isinstance(start, float) else f"from {start}" for start in starts.tolist()
    ]
    return Legend(names=names, ordered=True, codes=[codes.get(value, -1) for value in values])
