"""`Index`, the public interface of a stored collection."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from docembed.backends.selection import check_device
from docembed.errors import DocembedError
from docembed.index.analysis import neighbors
from docembed.index.encoder_loading import EncoderArgument, EncoderLoader
from docembed.index.encoders import ComputeOptions
from docembed.index.ingestion.change_set import SyncResult
from docembed.index.ingestion.configuration import Configuration
from docembed.index.ingestion.term_versions import warn_if_terms_differ
from docembed.index.ingestion.tombstones import remove_documents, replace_documents
from docembed.index.ingestion.transaction import begin_changes, upgrade_if_writable
from docembed.index.passages import DEFAULT_PASSAGE_SIZE
from docembed.index.search.filters import Where, compute_allowed_mask, select_ids
from docembed.index.search.hits import Hit
from docembed.index.search.query import Query, search_by_vector
from docembed.index.storage.database import Database
from docembed.index.storage.directory import contains_index
from docembed.index.storage.document_store import Entry
from docembed.index.storage.model_store import read_facts, read_version
from docembed.index.storage.snapshot import Snapshot
from docembed.io.document import (
    Document,
    IdList,
    ReadOptions,
    document_from_row,
    format_id,
)
from docembed.io.report import create_no_documents_error
from docembed.model.model import Model
from docembed.model.serialization import describe_model, load_model
from docembed.model.word_vectors import WordVectors
from docembed.utils.arrays import Floats
from docembed.utils.atomic_write import StrPath
from docembed.utils.validation import check_length, check_number

if TYPE_CHECKING:
    from docembed.backends.base import Backend
    from docembed.estimators import Doc2Vec

Rows = Iterable[Mapping[str, Any]]


class Index:
    """Documents on disk, searchable by meaning and by keyword. Get one from `build`, `sync` or `open`.

    Each change is atomic and is on disk when it returns. Each call sees the latest state, even if another
    process wrote it. Threads may share an index.
    """

    def __init__(self, database: Database, n_jobs: int | None, encoder_loader: EncoderLoader) -> None:
        self._database = database
        self._encoder_loader = encoder_loader
        self._n_jobs = n_jobs
        self._snapshot: Snapshot | None = None

    @classmethod
    def build(
        cls,
        path: StrPath,
        documents: Rows,
        *,
        model: Doc2Vec | StrPath | None = None,
        encoder: EncoderArgument = None,
        language: str = "english",
        overwrite: bool = False,
        auto_retrain: bool = True,
        passage_size: int = DEFAULT_PASSAGE_SIZE,
        n_jobs: int | None = None,
        device: object = "cpu",
        verbose: bool = False,
        **settings: Any,
    ) -> Self:
        """Index rows that have an `id` and a `text`. Their other fields are metadata.

        Without a `model`, one is trained, with any `settings` of `Doc2Vec` such as `vector_size`.
        `auto_retrain=False` keeps it through later changes, so that exported vectors stay comparable.
        `encoder` adds a sentence-transformers name or directory, or any object with `encode(list[str])`.
        `device` is where this call trains and embeds, as in `Doc2Vec`. It is not stored.
        """
        check_device(device)
        directory = Path(_check_path(path, "path"))
        validated, provided_model = _validate_documents(documents), _resolve_model(model)
        index = cls(Database(directory, create=True), n_jobs, EncoderLoader(encoder, device))
        with index._close_on_error(), begin_changes(index._database, n_jobs, True, overwrite) as transaction:
            if not transaction.is_new:
                raise DocembedError(f"{path} already holds an index. Open it, or pass overwrite=True.")
            transaction.compute = ComputeOptions(show_progress=verbose, device=device)
            transaction.configure(
                Configuration(
                    provided_model, language, settings, auto_retrain=auto_retrain, passage_size=passage_size
                )
            )
            transaction.set_encoder(index._encoder_loader)
            for document in validated:
                transaction.changes.put(Entry(document))
        return index

    @classmethod
    def open(cls, path: StrPath, *, encoder: EncoderArgument = None, n_jobs: int | None = None) -> Self:
        """`encoder` is needed if the index's is an object, or one that this user has not named before."""
        index = cls(Database(Path(_check_path(path, "path"))), n_jobs, EncoderLoader(encoder))
        with index._close_on_error():
            upgrade_if_writable(index._database, n_jobs)
            with index._database.begin_read():
                encoder_record = read_facts(index._database).encoder
            index._encoder_loader.check_argument(encoder_record)
        return index

    @classmethod
    def sync(
        cls,
        path: StrPath,
        sources: Sequence[StrPath] = (),
        *,
        model: Doc2Vec | StrPath | None = None,
        encoder: EncoderArgument = None,
        language: str | None = None,
        retrain: bool = False,
        auto_retrain: bool | None = None,
        passage_size: int | None = None,
        prune: bool = False,
        restore: bool = False,
        n_jobs: int | None = None,
        device: object = "cpu",
        backend: Backend | None = None,
        verbose: bool = False,
        **settings: Any,
    ) -> SyncResult:
        """Create or refresh an index from files and directories, as `docembed index` does.

        `settings` are that command's other options, for reading (`text_field`) or training (`epochs`).
        """
        from docembed.index.ingestion.sync import Synchronizer
        from docembed.io.reading import check_sources

        check_device(device, uses_cluster=backend is not None)
        directory, paths = Path(_check_path(path, "path")), _list_sources(sources)
        if not contains_index(directory):  # an existing index may store a source that is now missing
            check_sources(paths)
        read_options = {name: settings.pop(name) for name in vars(ReadOptions()) if name in settings}
        configuration = Configuration(
            _resolve_model(model), language, settings, retrain, auto_retrain, passage_size
        )
        with (
            closing(Database(directory, create=bool(paths))) as database,
            begin_changes(database, n_jobs, create=bool(paths)) as transaction,
        ):
            transaction.compute, result = ComputeOptions(backend, verbose, device), transaction.changes.result
            transaction.configure(configuration)
            transaction.set_encoder(EncoderLoader(encoder, device))
            Synchronizer(transaction, prune, restore).sync_sources(paths, read_options)
            if transaction.is_new and not result.added:
                raise create_no_documents_error(result.report)
        return result

    def add(self, documents: Rows) -> SyncResult:
        """Add rows as `build` takes them. An id that is present is replaced."""
        validated = _validate_documents(documents)
        with begin_changes(self._database, self._n_jobs) as transaction:
            transaction.encoder_loader = self._encoder_loader
            transaction.configure(Configuration())
            replace_documents(transaction, validated)
        return transaction.changes.result

    def remove(self, ids: Iterable[str] | None = None, *, where: Where | None = None) -> SyncResult:
        """Erase the documents with `ids`, or those that meet `where`. If an id is unknown, none is erased."""
        if (ids is None) == (not where):
            raise DocembedError("remove needs either ids or a condition in where, but not both.")
        id_list = [] if ids is None else list(map(str, _to_list(ids, "ids")))
        with begin_changes(self._database, self._n_jobs) as transaction:
            remove_documents(transaction, select_ids(Snapshot(self._database), where) if where else id_list)
        return transaction.changes.result

    def forget(self, sources: Iterable[StrPath]) -> SyncResult:
        """Drop stored sources, with their documents."""
        from docembed.index.ingestion.sync import Synchronizer

        paths = _list_sources(sources)
        with begin_changes(self._database, self._n_jobs) as transaction:
            Synchronizer(transaction).forget_sources(paths)
        return transaction.changes.result

    def id_of(self, id_or_file: str) -> str | None:
        """The id itself if the index has it, or else that of the indexed file at this path."""
        from docembed.index.ingestion.source_registry import SourceRegistry

        with self.snapshot() as snapshot:
            if id_or_file in self:
                return id_or_file
            if not os.path.isfile(id_or_file):  # noqa: PTH113  (an id may be too long for a path)
                return None
            registry = snapshot.get_cached(
                SourceRegistry, lambda: SourceRegistry(self._database, snapshot.documents)
            )
            return next((name for name in registry.get_file_ids(Path(id_or_file)) if name in self), None)

    def get(self, id: str) -> Document:
        """A stored document, with its `id`, `text`, `title` and `metadata`."""
        with self.snapshot() as snapshot:
            return snapshot.documents.read(snapshot.documents.get_slot(str(id))).document

    def search(
        self,
        query: str,
        k: int = 10,
        mode: str = "hybrid",
        where: Where | None = None,
        *,
        passages: bool = False,
        plain: bool = False,
    ) -> list[Hit]:
        """The `k` best documents, or `passages`, among those that meet `where`. An empty query lists them.

        `plain` turns the query syntax off.
        """
        return self.search_many([query], k, mode, where, passages=passages, plain=plain)[0]

    def search_many(
        self,
        queries: Iterable[str],
        k: int = 10,
        mode: str = "hybrid",
        where: Where | None = None,
        *,
        passages: bool = False,
        plain: bool = False,
    ) -> list[list[Hit]]:
        """The hits of each query, all from one state of the index."""
        query_list = _to_list(queries, "queries")
        with self.snapshot() as snapshot:
            allowed_mask = compute_allowed_mask(snapshot, where)
            return [
                Query(snapshot, query, mode, allowed_mask, plain).get_hits(k, passages)
                for query in query_list
            ]

    def search_by_vector(
        self, vector: ArrayLike, k: int = 10, where: Where | None = None, *, passages: bool = False
    ) -> list[Hit]:
        """As `search` in the mode "vector", for a vector in the space of `to_arrays`."""
        with self.snapshot() as snapshot:
            return search_by_vector(snapshot, vector, k, compute_allowed_mask(snapshot, where), passages)

    def rank(self, query: str, mode: str = "hybrid", *, plain: bool = False) -> list[str]:
        """The ids of all hits, best first, without the cost of their snippets."""
        with self.snapshot() as snapshot:
            return Query(snapshot, query, mode, snapshot.occupied_mask, plain).rank_ids()

    def similar(self, id: str, k: int = 10, where: Where | None = None, explain: bool = False) -> list[Hit]:
        """The `k` other documents nearest to a stored one. `explain` fills in their `shared_words`."""
        with self.snapshot() as snapshot:
            return neighbors.find_similar_to_stored(snapshot, str(id), k, where, explain)

    def similar_to_text(
        self, text: str, k: int = 10, where: Where | None = None, explain: bool = False
    ) -> list[Hit]:
        """As `similar`, for a document that need not be in the index."""
        with self.snapshot() as snapshot:
            return neighbors.find_similar_to_text(snapshot, text, k, where, explain)

    def duplicates(self, threshold: float = 0.95, where: Where | None = None) -> list[list[str]]:
        """Groups of ids with much the same wording, largest first. A higher `threshold` is stricter."""
        from docembed.index.analysis.duplicates import find_duplicates

        check_number("threshold", threshold, 0, 1)
        with self.snapshot() as snapshot:
            return find_duplicates(snapshot, threshold, compute_allowed_mask(snapshot, where))

    def to_arrays(self) -> tuple[NDArray[np.object_], Floats]:
        """The documents' ids, and their unit vectors in the same order."""
        with self.snapshot() as snapshot:
            return np.array(list(snapshot.ids.values()), object), neighbors.compute_document_vectors(snapshot)

    def ids(self) -> list[str]:
        with self.snapshot() as snapshot:
            return list(snapshot.ids.values())

    def word_vectors(self) -> WordVectors:
        with self.snapshot() as snapshot:
            if snapshot.model is None:
                raise DocembedError("The index has no model yet. Add documents first.")
            return snapshot.model.word_vectors

    def info(self) -> dict[str, Any]:
        from docembed.index.ingestion.source_registry import locate_sources

        with self.snapshot() as snapshot:
            sources = locate_sources(snapshot.source_store.read_sources(), snapshot.directory.resolve())
            encoder = snapshot.facts.encoder
            return {
                "documents": len(snapshot.first_slots),
                "passages": int(snapshot.occupied_mask.sum()),
                "language": snapshot.tokenizer.stemmer,
                "sources": [str(source.path) for source in sources],
                "given_model": bool(snapshot.facts.provided_model_hash),
                "model": snapshot.model and describe_model(snapshot.model),
                **({"encoder": {"name": encoder.name, "revision": encoder.revision}} if encoder else {}),
            }

    def close(self) -> None:
        self._snapshot = None
        self._database.close()

    def __len__(self) -> int:
        with self.snapshot() as snapshot:
            return len(snapshot.documents)

    def __contains__(self, id: object) -> bool:
        with self.snapshot() as snapshot:
            return snapshot.documents.find_state(str(id)) is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        """One state of the index, for use within docembed. A commit waits until the block ends."""
        with self._database.begin_read():
            snapshot = self._snapshot
            if snapshot is None or snapshot.version != read_version(self._database):
                snapshot = Snapshot(self._database)
                snapshot.get_cached(EncoderLoader, lambda: self._encoder_loader)
                self._snapshot = snapshot
                warn_if_terms_differ(snapshot)
            yield snapshot

    @contextmanager
    def _close_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise


def _to_list(items: Iterable[Any], name: str) -> list[Any]:
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise DocembedError(f"Expected a list of {name}, not {items!r:.40}. Put it in a list.")
    return list(items)


def _check_path(path: StrPath, name: str) -> str:
    if not isinstance(path, str | os.PathLike):
        raise DocembedError(f"{name} is {path!r:.40}. Give a location on disk, as a string or a Path.")
    return os.fspath(path)


def _list_sources(sources: Iterable[StrPath]) -> list[str]:
    return [_check_path(source, "An item of sources") for source in _to_list(sources, "sources")]


def _validate_documents(rows: Rows) -> list[Document]:
    documents = []
    if hasattr(rows, "columns") and hasattr(rows, "to_dict"):  # a data frame
        rows = rows.to_dict("records")
    for position, row in enumerate(_to_list(rows, "documents")):
        try:
            if not isinstance(row, Mapping) or (identifier := format_id(row.get("id"))) is None:
                raise DocembedError("it has no 'id' field")
            documents.append(document_from_row(row, identifier))
        except DocembedError as error:
            raise DocembedError(
                f"Cannot use the document at position {position}: {error}. "
                "Give dictionaries such as {'id': 'a', 'text': '...'}."
            ) from None
        check_length(documents[-1].text, identifier)
    IdList(document.id for document in documents).check_unique()
    return documents


def _resolve_model(model: Doc2Vec | StrPath | None) -> Model | None:
    if model is None:
        return None
    if isinstance(model, str | os.PathLike):
        return load_model(model)
    if not isinstance(getattr(model, "model_", None), Model):
        raise DocembedError(f"model is {model!r:.60}. Give a fitted Doc2Vec, or the path of a saved one.")
    return model.model_
