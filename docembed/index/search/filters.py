"""Conditions on metadata."""

import fnmatch
import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from docembed.errors import DocembedError, SettingError, warn
from docembed.index.search.comparison import FORMATS, Truth, ValueComparator, ValueFormat, is_missing
from docembed.index.search.values import parse_numbers, parse_periods
from docembed.index.storage.snapshot import Snapshot
from docembed.io.document import Document, find_field, format_id, iterate_field_items, to_json_value
from docembed.text.normalization import normalize_text
from docembed.utils.arrays import Flags
from docembed.utils.formatting import format_count

Where = Mapping[str, Any]

_OPERATORS = ("!=", "<=", ">=", "=", "<", ">")
_CONDITION = re.compile(rf"\s*([^!<>=]*[^!<>=\s])\s*({'|'.join(_OPERATORS)})=?\s*(.*?)\s*", re.DOTALL)


def parse_conditions(conditions: list[str]) -> dict[str, Any]:
    """Parse `--where` options. A field that is given several values with = may have any of them."""
    where: dict[str, dict[str, list[str]]] = {}
    for condition in conditions:
        if not (parts := _CONDITION.fullmatch(condition)):
            raise SettingError(
                f"Cannot read the condition {condition!r}. Write FIELD=VALUE, or 'FIELD>=VALUE'."
            )
        where.setdefault(parts[1], {}).setdefault(parts[2], []).append(parts[3])
    return where


def compute_allowed_mask(snapshot: Snapshot, where: Where | None) -> Flags:
    if where is not None and not isinstance(where, Mapping):
        raise SettingError(f"where is {where!r:.60}. Give a dictionary, such as {{'year': {{'>=': 2020}}}}.")
    allowed_mask = snapshot.occupied_mask.copy()
    for key, condition in (where or {}).items():
        name, value_format = _split_format(str(key))
        column = snapshot.get_cached(
            (_Column, name, value_format), partial(_Column, snapshot, name, value_format)
        )
        if not column.values and snapshot.occupied_mask.any():
            available = ", ".join(column.field_names[:30]) or "none"
            warn(f"No document has the field {name!r}. There are: {available}.")
        comparisons = to_json_value(condition if isinstance(condition, Mapping) else {"=": condition})
        allowed_mask &= column.match_comparisons(comparisons)[snapshot.document_slots]
    return allowed_mask


def select_ids(snapshot: Snapshot, where: Where) -> list[str]:
    allowed_mask = compute_allowed_mask(snapshot, where)
    return [identifier for slot, identifier in snapshot.ids.items() if allowed_mask[slot]]


def _split_format(key: str) -> tuple[str, ValueFormat]:
    """Split a key such as "sent:day-first". Any other colon is part of the field's name."""
    name, _, suffix = key.rpartition(":")
    return (name, FORMATS[suffix]) if name and suffix in FORMATS else (key, ValueFormat())


def _normalize_path(path: str) -> str:
    return posixpath.normpath(normalize_text(path))


def _compile_path_patterns(operands: list[Any]) -> re.Pattern[str] | None:
    """`*` matches across directories, `**/` also matches no directory, and brackets are literal.

    A pattern that matches a directory matches every path below it.
    """
    texts = [
        _normalize_path(operand).replace("[", "[[]")
        for operand in operands
        if operand and isinstance(operand, str)
    ]
    patterns = [
        fnmatch.translate(variant + suffix)
        for text in texts
        for variant in {text, text.replace("**/", "")}
        for suffix in ("", "/*")
    ]
    return re.compile("|".join(patterns)) if patterns else None


class _Column:
    """A field's distinct values, and the documents that have each. A list counts as each of its items."""

    def __init__(self, snapshot: Snapshot, name: str, value_format: ValueFormat) -> None:
        self._name, self._slot_count = name, len(snapshot.passages)
        is_field_match: dict[str, bool] = {}
        codes: dict[tuple[type, Any], int] = {}
        slots, slot_codes = [], []
        is_id, self._is_path = (find_field([field], name) is not None for field in ("id", "path"))
        for slot, identifier, _, metadata in snapshot.documents.iterate_headers():
            for field, item in iterate_field_items(metadata, "." in name):
                if field not in is_field_match:
                    is_field_match[field] = find_field([field], name) is not None
                if is_field_match[field]:
                    scalar = json.dumps(item) if isinstance(item, list | dict) else item
                    slots.append(slot)
                    slot_codes.append(codes.setdefault((type(scalar), scalar), len(codes)))
            if is_id and not (slots and slots[-1] == slot):  # a document's own field "id" has precedence
                slots.append(slot)
                slot_codes.append(codes.setdefault((Document, identifier), len(codes)))
        self.values, self.field_names = [value for _, value in codes], list(is_field_match)
        self._codes_by_id = {value: code for (kind, value), code in codes.items() if kind is Document}
        self._slots, self._codes = np.array(slots, np.int64), np.array(slot_codes, np.int64)
        self._comparator = ValueComparator(name, self.values, value_format)

    def match_comparisons(self, comparisons: dict[str, Any]) -> Flags:
        """A mask of the first slots of the documents that certainly meet all `comparisons`."""
        slot_truth = Truth(*np.ones((2, self._slot_count), np.bool_))
        undecided_mask = np.zeros(len(self.values), np.bool_)
        for operator, truth in self._compare_values(comparisons):
            certain = possible = self._compute_slot_mask(truth.certain)
            if truth.undecided.any():
                undecided_mask |= truth.undecided
                possible = self._compute_slot_mask(truth.possible)
            any_item = Truth(certain, possible)
            slot_truth &= ~any_item if operator == "!=" else any_item
        if undecided_mask.any():
            codes = self._codes[undecided_mask[self._codes] & slot_truth.undecided[self._slots]]
            if len(codes):
                is_range = not comparisons.keys() <= {"=", "!="}
                self._report_undecided(codes.tolist(), comparisons, is_range)
        return slot_truth.certain

    def _compare_values(self, comparisons: dict[str, Any]) -> Iterator[tuple[str, Truth]]:
        """For "!=", the result is that of "="."""
        for operator, expected in comparisons.items():
            operands = expected if isinstance(expected, list) else [expected]
            if operator not in _OPERATORS:
                message = f"There is no comparison {operator!r}. Choose from: {' '.join(_OPERATORS)}"
                if operator[:1].isalnum():
                    nested_name = f"{self._name}.{operator}"
                    message += f". For a nested field, write {{{nested_name!r}: {expected!r:.60}}}."
                raise SettingError(message)
            if operator in ("=", "!="):
                yield operator, self._match_any(operands)
            else:
                truth = Truth(*np.ones((2, len(self.values)), np.bool_))
                for operand in operands:
                    truth &= self._comparator.match_range(operator, operand)
                yield operator, truth

    def _match_any(self, operands: list[Any]) -> Truth:
        """An id equals only the same string. A path may also match a pattern."""
        if len(self._codes_by_id) < len(self.values):
            truth = self._comparator.match_any(operands)
        else:
            truth = Truth(*np.zeros((2, len(self.values)), np.bool_))
        matched_codes = []
        if self._codes_by_id:
            for mask in truth:
                mask[list(self._codes_by_id.values())] = False
            ids = self._codes_by_id.keys() & map(format_id, operands)
            matched_codes = [self._codes_by_id[identifier] for identifier in ids]
        elif self._is_path and (pattern := _compile_path_patterns(operands)):
            paths = (_normalize_path(str(value)) for value in self.values)
            matched_codes = [code for code, path in enumerate(paths) if pattern.match(path)]
        for mask in truth:
            mask[matched_codes] = True
        return truth

    def _compute_slot_mask(self, value_mask: Flags) -> Flags:
        slot_mask = np.zeros(self._slot_count, np.bool_)
        slot_mask[self._slots[value_mask[self._codes]]] = True
        return slot_mask

    def _report_undecided(self, codes: list[int], comparisons: dict[str, Any], is_range: bool) -> None:
        """A range that no value can be compared with is an error, since the condition itself is wrong."""
        example = self.values[codes[0]]
        condition = " and ".join(f"{operator} {operand!r:.60}" for operator, operand in comparisons.items())
        message = (
            f"Cannot compare {format_count(len(codes), 'value')} of the field {self._name!r} "
            f"with {condition}, such as {example!r:.60}."
        )
        remedy = self._describe_remedy(example, is_range)
        undecided_codes = set(codes)
        if is_range and all(
            code in undecided_codes or is_missing(value) for code, value in enumerate(self.values)
        ):
            raise DocembedError(f"{message} {remedy}")
        warn(f"{message} Documents with such values are excluded. {remedy}")

    def _describe_remedy(self, value: Any, is_range: bool) -> str:
        numbers, periods = parse_numbers(value), parse_periods(value)
        if len(periods) > 1:
            formats = "day-first", "month-first"
        elif len(numbers) > 1:
            formats = "decimal-point", "decimal-comma"
        elif numbers and periods and numbers[0] > 9999:
            formats = "date", "number"
        elif numbers and not periods and not is_range:
            return f"If it is a number and not a version, write the field as '{self._name}:number'."
        else:
            return "Store numbers like 1234.5, and dates like 2024-01-31 or 2024-01-31T09:30-06:00."
        first, second = (repr(f"{self._name}:{suffix}") for suffix in formats)
        return f"{value!r:.60} can be read as two values: write the field as {first} or {second}."
