"""Paragraph vectors that are fast to train and the same on every run."""

from importlib import import_module
from typing import TYPE_CHECKING

from docembed.errors import DocembedError, DocembedWarning

if TYPE_CHECKING:
    from docembed.estimators import Doc2Vec, Word2Vec
    from docembed.estimators.classifier import Doc2VecClassifier
    from docembed.index.api import Index
    from docembed.index.search.hits import Hit
    from docembed.model.word_vectors import WordVectors

__all__ = [
    "Doc2Vec",
    "Doc2VecClassifier",
    "DocembedError",
    "DocembedWarning",
    "Hit",
    "Index",
    "Word2Vec",
    "WordVectors",
]

# Imported on first use, so that a command loads only what it needs.
_MODULES = {
    "Doc2Vec": "estimators",
    "Doc2VecClassifier": "estimators.classifier",
    "Hit": "index.search.hits",
    "Index": "index.api",
    "Word2Vec": "estimators",
    "WordVectors": "model.word_vectors",
}


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
