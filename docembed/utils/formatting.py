"""Formatting of values in messages."""


def format_count(count: int, noun: str) -> str:
    """`noun` is a singular whose plural ends in "s"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
