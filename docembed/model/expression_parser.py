"""A parser for word-vector expressions such as "king - man + woman"."""

import re
from collections.abc import Container

from docembed.errors import SettingError

_MINUS_SIGNS = str.maketrans("\u2212\u2013\u2014", "---")


def parse_expression(expression: str, vocabulary: Container[str]) -> tuple[list[str], list[str]]:
    """The words to add, and the words to subtract. A hyphen within a word belongs to the word."""
    positive: list[str] = []
    negative: list[str] = []
    sign = None
    for chunk in expression.split():
        for token in [chunk] if chunk in vocabulary else _split_operators(chunk.translate(_MINUS_SIGNS)):
            if token not in ("+", "-"):
                (negative if sign == "-" else positive).append(token)
                sign = None
            elif sign is None:
                sign = token
            else:
                raise _create_syntax_error(expression)
    if sign is not None or not (positive or negative):
        raise _create_syntax_error(expression)
    return positive, negative


def _split_operators(chunk: str) -> list[str]:
    # In a chunk with an inner "+", such as "king-man+woman", hyphens are minus signs.
    pattern = r"([+-])" if "+" in chunk.strip("+") else r"(^[+-]|[+-]$)"
    return [token for token in re.split(pattern, chunk) if token]


def _create_syntax_error(expression: str) -> SettingError:
    return SettingError(f"Cannot read {expression!r:.80}. Write words and signs, as in 'king - man + woman'.")
