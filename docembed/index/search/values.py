"""Parsing formatted numbers and dates. A value is parsed alone, and an ambiguous one has two parses."""

import re
import unicodedata
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any, NamedTuple

MAX_EXACT_FLOAT = 2**53

_NUMBER = r"[+-]?(?:(?:[^\D0]\d{0,2}(?:[%s]\d{3})+|\d+)(?:%s\d*)?|%s\d+)(?:[eE][+-]?\d+)?"
_NUMBER_STYLES = {".": re.compile(_NUMBER % (",", r"\.", r"\.")), ",": re.compile(_NUMBER % (".", ",", ","))}
_DECORATION = re.compile(r"[\s'’$€£¥%]")
_YEAR_OR_MONTH = re.compile(r"(\d{4})(?:[-/](0[1-9]|1[0-2]))?")
_COMPACT_DATE = re.compile(r"((?:19|20)\d{6})(\d{6})?")
_YEAR_FIRST = re.compile(r"(?<![\d./-])\d{4}[./ -] ?\d\d?[./ -] ?\d\d?(?![\d:])")
_SPACED_DATE = re.compile(r"\d\d? \d\d? \d{4}|\d{4} \d\d? \d\d?")
_DOTTED_DATE = re.compile(r"\d\. ?\d\d?\. ?\d\d")
# dateutil reverses the sign of "GMT+3", and rejects the comment that JavaScript appends.
_ZONE_DECORATION = re.compile(r"(?:GMT|UTC)(?=[+-]\d)|\([^()]*\)$")
# Abbreviations that denote several zones, such as CST, IST and BST, are omitted.
_ZONE_HOURS = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONE_HOURS |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11}
_UNKNOWN_ZONE = timezone(timedelta(0), "unknown")
_MICROSECOND, _HOUR = timedelta(microseconds=1), 3_600_000_000
_MIN_OFFSET, _MAX_OFFSET = -12 * _HOUR, 14 * _HOUR


class Period(NamedTuple):
    """The first and the last microsecond of a date as written, and the bounds of its offset from UTC."""

    first: int
    last: int
    has_zone: bool = False
    min_offset: int = 0
    max_offset: int = 0

    @property
    def is_day(self) -> bool:
        return self.last - self.first == 24 * _HOUR - 1


def parse_number(value: Any) -> float | None:
    """With a decimal point."""
    return _parse_decimal(value, ".")


def parse_numbers(value: Any, decimal_mark: str | None = None) -> list[float]:
    """The distinct parses, that with a decimal point first. `decimal_mark` selects one of two."""
    with_point = _parse_decimal(value, ".")
    with_comma = (
        _parse_decimal(value, ",")
        if isinstance(value, str) and (decimal_mark or "," in value or "€" in value)
        else None
    )
    if with_point is None or with_comma is None or with_point == with_comma:
        return [number for number in (with_point, with_comma) if number is not None][:1]
    if decimal_mark or re.search("[$£¥]", value):
        return [with_comma if decimal_mark == "," else with_point]
    return [with_point, with_comma]


def parse_periods(value: Any, day_first: bool | None = None) -> list[Period]:
    """The distinct parses: "2024-03" is all of March. `day_first` selects one of two."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # spreadsheets store years as floats
    if isinstance(value, int) and 1000 <= value < MAX_EXACT_FLOAT:
        value = str(value)
    if not isinstance(value, str) or not 4 <= len(text := value.strip()) <= 80:
        return []
    # dateutil raises `decimal` errors and IndexError too.
    with suppress(ValueError, ArithmeticError, IndexError):
        if month := _YEAR_OR_MONTH.fullmatch(text):
            return [_create_month_period(int(month[1]), int(month[2] or 1), int(month[2] or 12))]
        if compact := _COMPACT_DATE.fullmatch(text):
            return [_create_period(datetime.fromisoformat("T".join(filter(None, compact.groups()))), text)]
        if not text.isdigit():
            with suppress(ValueError):
                return [_create_period(datetime.fromisoformat(text), text)]
            return _parse_free_form(text, day_first)
    return []


def _parse_decimal(value: Any, decimal_mark: str) -> float | None:
    """An integer stays an `int`, since a float would round a 64-bit id or timestamp."""
    if not isinstance(value, str):
        is_number = isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300
        return value if is_number else None
    text = _DECORATION.sub("", unicodedata.normalize("NFKC", value)).replace("\u2212", "-")
    text = f"-{text[1:-1]}" if text.startswith("(") and text.endswith(")") else text  # accounting notation
    if not _NUMBER_STYLES[decimal_mark].fullmatch(text):
        return None
    text = text.replace("," if decimal_mark == "." else ".", "").replace(",", ".")
    return int(text) if len(text) < 300 and text.lstrip("+-").isdecimal() else float(text)


def _parse_free_form(text: str, day_first: bool | None) -> list[Period]:
    if len(text) < 6 or len(re.findall(r"\d", text)) < 2:
        return []
    if parse_numbers(text) and not _SPACED_DATE.fullmatch(text):
        return []
    from dateutil import parser

    text = _ZONE_DECORATION.sub("", text)
    if _YEAR_FIRST.search(text):
        day_first = False
    elif day_first is None and _DOTTED_DATE.search(text):
        day_first = True

    def parse_date(is_day_first: bool, default: datetime = datetime(2000, 1, 1)) -> datetime:
        return parser.parse(text, default=default, dayfirst=is_day_first, tzinfos=_resolve_zone)

    # A component that the text lacks differs between two defaults.
    date, other = parse_date(bool(day_first)), parse_date(bool(day_first), datetime(2004, 5, 2))
    if (date.year, date.month) != (other.year, other.month):
        return []
    if date.day != other.day:
        return [_create_month_period(date.year, date.month, date.month)]
    dates = [date, parse_date(True)] if day_first is None and date.day <= 12 else [date]
    return list(dict.fromkeys(_create_period(date, text) for date in dates))


def _resolve_zone(name: str | None, offset_seconds: int | None) -> tzinfo | None:
    if offset_seconds is not None:
        return timezone(timedelta(seconds=offset_seconds))
    if name is None:
        return None
    return timezone(timedelta(hours=_ZONE_HOURS[name])) if name in _ZONE_HOURS else _UNKNOWN_ZONE


def _create_period(date: datetime, text: str) -> Period:
    first = _count_microseconds(date.replace(tzinfo=None))
    if date.tzinfo is _UNKNOWN_ZONE:
        return Period(first, first, True, _MIN_OFFSET, _MAX_OFFSET)
    if (offset := date.utcoffset()) is not None:
        return Period(first, first, True, offset // _MICROSECOND, offset // _MICROSECOND)
    has_time = ":" in text or first % (24 * _HOUR)
    return Period(first, first if has_time else first + 24 * _HOUR - 1)


def _create_month_period(year: int, first_month: int, last_month: int) -> Period:
    start, stop = datetime(year, first_month, 1), datetime(year + last_month // 12, last_month % 12 + 1, 1)
    return Period(_count_microseconds(start), _count_microseconds(stop) - 1)


def _count_microseconds(date: datetime) -> int:
    return (date - datetime.min) // _MICROSECOND
