"""Errors and warnings for users. The commands print them without a traceback."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

# What Python raises on decoded data whose structure differs from what was written.
DECODE_ERRORS = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


class Parameter(NamedTuple):
    """A parameter in a message, with an optional value. The CLI formats it as an option."""

    name: str
    value: object = ...

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.value!r}"


class Diagnostic(Exception):
    """An exception whose arguments are the consecutive parts of its message: strings and `Parameter`s."""

    @property
    def parameter(self) -> str | None:
        """The name of the first parameter in the message."""
        return next((part.name for part in self.args if isinstance(part, Parameter)), None)

    def format_message(self, format_parameter: Callable[[Parameter], str] = str) -> str:
        return "".join(
            format_parameter(part) if isinstance(part, Parameter) else str(part) for part in self.args
        )

    def __str__(self) -> str:
        return self.format_message()


class DocembedError(Diagnostic, ValueError):
    """Bad input. The message names the cause and the remedy."""


class SettingError(DocembedError):
    """A parameter or option has an invalid value."""


class EmptyVocabularyError(DocembedError):
    """No term is frequent enough to train on."""


class DeviceUnavailableError(DocembedError):
    """PyTorch is not installed, or this machine lacks the requested device."""


class SpillError(DocembedError):
    """A temporary file cannot be written. The input is valid."""


class UnknownKeyError(DocembedError, KeyError):
    """An id that is not in the index, or a word that is not in the model."""


class NoWordVectorsError(DocembedError, AttributeError):
    """The model has no word vectors. It is an AttributeError so that `hasattr` returns False."""


class DocembedWarning(Diagnostic, UserWarning):
    """The operation succeeded, but its result needs an explanation."""


_captured_warnings: ContextVar[list[str] | None] = ContextVar("captured_warnings", default=None)


def warn(*parts: str | Parameter) -> None:
    warning = DocembedWarning(*parts)
    if (captured := _captured_warnings.get()) is None:
        warnings.warn(warning, stacklevel=3)
    else:
        captured.append(str(warning))


@contextmanager
def capture_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings. `warnings.catch_warnings` would capture those of all threads."""
    captured: list[str] = []
    with _captured_warnings.set(captured):
        yield captured
