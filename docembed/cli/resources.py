"""Resolving arguments to indexes, word vectors, clusters and output files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from docembed.cli.options import DEFAULT_INDEX
from docembed.errors import DocembedError, SettingError

if TYPE_CHECKING:
    from docembed.backends.dask.backend import DaskBackend
    from docembed.index.api import Index
    from docembed.model.word_vectors import WordVectors


def find_index(index_directory: Path | None) -> Path:
    """Return `index_directory`, or else the default index in the working directory or nearest ancestor."""
    from docembed.index.storage.directory import contains_index

    if index_directory is not None:
        return index_directory
    for directory in (Path(), *Path.cwd().parents):
        if contains_index(directory / DEFAULT_INDEX):
            return directory / DEFAULT_INDEX
    raise DocembedError(
        "There is no index here or in a parent directory. Create one with `docembed index SOURCE`, "
        "or specify one with -i."
    )


def open_index(index_directory: Path | None) -> Index:
    from docembed.index.api import Index

    return Index.open(find_index(index_directory))


def open_word_vectors(path: Path) -> WordVectors:
    """Load the word vectors of a model file, an index directory or a word2vec file."""
    from docembed.model.serialization import load_word_vectors

    if path.is_dir():
        with open_index(path) as index:
            return index.word_vectors()
    return load_word_vectors(path)


@contextmanager
def connect_cluster(
    cluster_options: dict[str, Any], n_jobs: int, device: str
) -> Iterator[DaskBackend | None]:
    if not cluster_options:
        yield None
        return
    from docembed.backends.selection import check_device

    check_device(device, uses_cluster=True)
    with require_extra("dask", "--scheduler and --workers need Dask; --threads does not"):
        from docembed.backends.dask.connection import connect
    with connect(**cluster_options, threads=n_jobs) as cluster:
        yield cluster


@contextmanager
def require_extra(extra: str, reason: str) -> Iterator[None]:
    """Translate an `ImportError` to instructions for installing `extra`."""
    try:
        yield
    except ImportError as error:
        raise DocembedError(
            f"{reason} ({error}). In docembed's source directory, run: pip install '.[{extra}]'"
        ) from None


def check_output_is_not_input(output: Path, inputs: Sequence[str | Path | None]) -> None:
    """Reject an existing `output` that is one of `inputs`, or is inside one."""
    enclosing_paths = [output.resolve(), *output.resolve().parents] if output.exists() else []
    if any(path and Path(path).resolve() in enclosing_paths for path in inputs):
        raise SettingError(f"{output} is also an input, and would be overwritten. Choose another name.")
