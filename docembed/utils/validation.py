"""Validation of parameters and input sizes."""

import math
from collections.abc import Sized
from numbers import Integral, Real

from docembed.errors import DocembedError, Parameter, SettingError

MAX_DOCUMENT_LENGTH = 200_000_000


def check_length(text: Sized, id_or_position: str | int) -> None:
    if len(text) > MAX_DOCUMENT_LENGTH:
        label = f"at position {id_or_position}" if isinstance(id_or_position, int) else repr(id_or_position)
        raise DocembedError(
            f"The document {label} has length {len(text):,}, above the limit of {MAX_DOCUMENT_LENGTH:,}. "
            "Split it into several documents."
        )


def check_number(
    name: str, value: object, low: float, high: float = math.inf, *, whole: bool = False
) -> None:
    """Raise `SettingError` unless `value` is a finite number from `low` to `high`, integral if `whole`."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and value != math.inf):  # type: ignore[operator]
        bounds = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise SettingError(Parameter(name), f" is {value!r}. Give a {'whole ' * whole}number {bounds}.")
