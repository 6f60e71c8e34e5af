"""An index of the bundled World Factbook, stored in the user's cache directory."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import metadata, resources
from pathlib import Path

import platformdirs

from docembed.errors import DocembedError
from docembed.index.api import Index


def get_corpus_path() -> Path:
    return Path(str(resources.files("docembed_data") / "factbook.jsonl"))


@contextmanager
def open_demo_index() -> Iterator[Path]:
    """Yield the index's directory, after building the index if necessary."""
    directory = platformdirs.user_cache_path("docembed") / f"demo-{metadata.version('docembed')}"
    with ExitStack() as stack:
        try:
            Index.open(directory).close()
        except DocembedError, OSError:
            try:
                _build_index(directory)
            except DocembedError, OSError:  # the cache directory may be missing or read-only
                _build_index(directory := Path(stack.enter_context(tempfile.TemporaryDirectory())))
        yield directory


def _build_index(directory: Path) -> None:
    Index.sync(directory, [get_corpus_path()], encoding="utf-8", verbose=True)
