"""Comparing a field's values with operands. Each result depends only on that value and the condition."""

import json
import re
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from docembed.errors import SettingError
from docembed.index.search.values import MAX_EXACT_FLOAT, Period, parse_numbers, parse_periods
from docembed.text.normalization import normalize_text
from docembed.utils.arrays import Flags, Longs

_RANGE_OPERATORS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
_ISO_DATE = re.compile(r"\d{4}(-\d\d(-\d\d.*)?)?|\d{8}")
_VERSION = re.compile(r"\s*\d+\.0*[1-9]\d*\s*")
_DATE_FIELD_WORDS = {"date", "day", "created", "modified", "updated", "published"}
_COMPACT_DATE_YEARS = range(1900, 2100)
_MIN_YEAR_MICROSECONDS = 364 * 86_400 * 10**6


class ValueFormat(NamedTuple):
    """What a condition declares about a field's values."""

    type: str | None = None  # "number" or "date"
    day_first: bool | None = None
    decimal_mark: str | None = None


FORMATS = {
    "number": ValueFormat("number"),
    "date": ValueFormat("date"),
    "day-first": ValueFormat("date", day_first=True),
    "month-first": ValueFormat("date", day_first=False),
    "decimal-point": ValueFormat("number", decimal_mark="."),
    "decimal-comma": ValueFormat("number", decimal_mark=","),
}


class Truth(NamedTuple):
    """Three-valued logic. An element is undecided if it is `possible` but not `certain`."""

    certain: Flags
    possible: Flags

    @property
    def undecided(self) -> Flags:
        return self.possible & ~self.certain

    def __and__(self, other: Truth) -> Truth:
        return Truth(self.certain & other.certain, self.possible & other.possible)

    def __invert__(self) -> Truth:
        return Truth(~self.possible, ~self.certain)


class _Outcomes(NamedTuple):
    """The result of a comparison for each parse, and the index of the value that the parse belongs to."""

    indexes: Longs
    certain: Flags
    possible: Flags


class ValueComparator:
    def __init__(self, field_name: str, values: list[Any], value_format: ValueFormat) -> None:
        self._values, self._format = values, value_format
        name_words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", field_name)}
        self._is_date_field = bool(name_words & _DATE_FIELD_WORDS)

    def match_range(self, operator: str, bound: Any) -> Truth:
        """A value without a parse of the bound's type is undecided."""
        numbers, periods = self._parse_numbers(bound), self._parse_periods(bound)
        if not numbers and not periods:
            raise SettingError(f"{operator} needs a number or a date such as 2024-01-31, not {bound!r:.60}.")
        if len(periods) > 1 or (periods and periods[0].min_offset != periods[0].max_offset):
            raise SettingError(
                f"The date {bound!r} is ambiguous. Write it like 2024-01-31 or 2024-01-31T09:30-06:00."
            )
        truth, has_parse = self._compare(operator, numbers[:1], periods)
        return Truth(truth.certain, truth.possible | ~(has_parse | self._missing_mask))

    def match_any(self, operands: Iterable[Any]) -> Truth:
        """Equality with one of `operands`. Text is equal in any letter case."""
        certain, possible = np.zeros((2, len(self._values)), np.bool_)
        for operand in operands:
            certain[self._indexes_by_text.get(_normalize_value(operand), [])] = True
            numbers = [] if self._is_code(operand) else self._parse_numbers(operand)[:1]
            for index, is_ambiguous in self._indexes_by_number.get(numbers[0], []) if numbers else ():
                possible[index] = True
                certain[index] |= not is_ambiguous and not self._are_versions(operand, self._values[index])
            is_date = self._format.type == "date" or _ISO_DATE.fullmatch(_normalize_value(operand))
            periods = self._parse_periods(operand) if is_date else []
            if len(periods) == 1 and (not numbers or self._has_dates):
                truth, _ = self._compare("=", numbers, periods)
                certain |= truth.certain
                possible |= truth.possible
        return Truth(certain, possible | certain)

    def _compare(self, operator: str, numbers: list[float], periods: list[Period]) -> tuple[Truth, Flags]:
        """A comparison is certain if it holds for every parse. Also returns which values have a parse."""
        outcomes = [self._compare_numbers(operator, number) for number in numbers]
        outcomes += [self._compare_periods(operator, period) for period in periods]
        if numbers and periods:
            outcomes = self._select_parses(numbers[0], *outcomes)
        has_parse, is_refuted, possible = np.zeros((3, len(self._values)), np.bool_)
        for outcome in outcomes:
            has_parse[outcome.indexes] = True
            is_refuted[outcome.indexes[~outcome.certain]] = True
            possible[outcome.indexes[outcome.possible]] = True
        return Truth(has_parse & ~is_refuted, possible), has_parse

    def _select_parses(self, operand: float, as_numbers: _Outcomes, as_dates: _Outcomes) -> list[_Outcomes]:
        """For an operand such as 2024 and a value such as 20230101, which are both numbers and dates."""
        is_number, is_date = np.zeros((2, len(self._values)), np.bool_)
        is_number[as_numbers.indexes], is_date[as_dates.indexes] = True, True
        if self._is_date_field:
            is_number &= ~is_date
        else:
            is_date &= ~is_number | (self._string_mask & (operand in _COMPACT_DATE_YEARS))
        return [
            _Outcomes(*(array[mask[outcome.indexes]] for array in outcome))  # type: ignore[arg-type]
            for outcome, mask in ((as_numbers, is_number), (as_dates, is_date))
        ]

    def _compare_numbers(self, operator: str, operand: float) -> _Outcomes:
        indexes, numbers = self._numbers
        result = np.asarray(_RANGE_OPERATORS.get(operator, np.equal)(numbers, operand), np.bool_)
        return _Outcomes(indexes, result, result)

    def _compare_periods(self, operator: str, operand: Period) -> _Outcomes:
        indexes, (first, last, has_zone, min_offset, max_offset) = self._periods
        if operand.has_zone:  # convert the values that have a zone to the operand's zone
            first = first + has_zone * (operand.min_offset - max_offset)
            last = last + has_zone * (operand.max_offset - min_offset)
        limits = np.iinfo(np.int64)
        lower, upper = {
            "=": (operand.first, operand.last),
            "<": (limits.min, operand.first - 1),
            "<=": (limits.min, operand.last),
            ">": (operand.last + 1, limits.max),
            ">=": (operand.first, limits.max),
        }[operator]
        return _Outcomes(indexes, (first >= lower) & (last <= upper), (last >= lower) & (first <= upper))

    def _parse_numbers(self, value: Any) -> list[float]:
        return [] if self._format.type == "date" else parse_numbers(value, self._format.decimal_mark)

    def _parse_periods(self, value: Any) -> list[Period]:
        return [] if self._format.type == "number" else parse_periods(value, self._format.day_first)

    def _is_code(self, value: Any) -> bool:
        """A code such as "007" is not the number 7."""
        return self._format.type is None and isinstance(value, str) and bool(re.match(r"\s*0\d", value))

    def _are_versions(self, *values: Any) -> bool:
        """The strings "1.1" and "1.10" are equal as numbers, but not as versions."""
        return self._format.type is None and all(
            isinstance(value, str) and _VERSION.fullmatch(value) for value in values
        )

    def _compute_mask(self, predicate: Callable[[Any], bool]) -> Flags:
        return np.fromiter(map(predicate, self._values), np.bool_, len(self._values))

    @cached_property
    def _missing_mask(self) -> Flags:
        return self._compute_mask(is_missing)

    @cached_property
    def _string_mask(self) -> Flags:
        return self._compute_mask(lambda value: isinstance(value, str))

    @cached_property
    def _indexes_by_text(self) -> dict[str, list[int]]:
        return _group_pairs((_normalize_value(value), index) for index, value in enumerate(self._values))

    @cached_property
    def _indexes_by_number(self) -> dict[float, list[tuple[int, bool]]]:
        """The indexes of the values that have a number as a parse, and whether they have another."""
        indexes, numbers = self._numbers
        is_ambiguous = (np.bincount(indexes) > 1).tolist()
        return _group_pairs(
            (number, (index, is_ambiguous[index]))
            for index, number in zip(indexes.tolist(), numbers.tolist(), strict=True)
            if not self._is_code(self._values[index])
        )

    @cached_property
    def _numbers(self) -> tuple[Longs, NDArray[Any]]:
        indexes, numbers = self._parse_values(self._parse_numbers)
        is_exact = max(map(abs, numbers), default=0) < MAX_EXACT_FLOAT
        return indexes, np.array(numbers, np.float64 if is_exact else object)

    @cached_property
    def _periods(self) -> tuple[Longs, Longs]:
        """An array row for each field of `Period`. A stored day compares as its midnight."""
        indexes, periods = self._parse_values(self._parse_periods)
        rows = [Period(period.first, period.first) if period.is_day else period for period in periods]
        return indexes, np.array(rows, np.int64).reshape(-1, len(Period._fields)).T.copy()

    @cached_property
    def _has_dates(self) -> bool:
        """Bare years do not count: they are matched as numbers, without a scan for each operand."""
        first, last, *_ = self._periods[1]
        return bool((last - first < _MIN_YEAR_MICROSECONDS).any())

    def _parse_values[Parse](self, parse: Callable[[Any], list[Parse]]) -> tuple[Longs, list[Parse]]:
        parses = list(map(parse, self._values))
        indexes = np.repeat(np.arange(len(parses)), list(map(len, parses)))
        return indexes, [item for items in parses for item in items]


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _normalize_value(value: Any) -> str:
    return normalize_text(value.strip()) if isinstance(value, str) else json.dumps(value)


def _group_pairs[Key: Hashable, Item](pairs: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups
