"""Errors that name the replacement of what gensim's and scikit-learn's users type."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn


def create_hint_property(replacement: str) -> Any:
    """A property that raises AttributeError, so that `hasattr` is still False."""

    def raise_error(estimator: object) -> NoReturn:
        raise AttributeError(
            f"{type(estimator).__name__} does not have this gensim attribute. Use {replacement}."
        )

    return property(raise_error)


def accept_raw_documents(method: Callable[..., Any]) -> Callable[..., Any]:
    """scikit-learn's `set_output` wrapper renames the first parameter to X. This accepts both names."""

    @wraps(method)
    def call_method(self: object, *arguments: Any, **keywords: Any) -> Any:
        if "raw_documents" in keywords:
            keywords["X"] = keywords.pop("raw_documents")
        return method(self, *arguments, **keywords)

    return call_method
