"""One state of an index. Each part is loaded on first use, within a transaction that sees this state."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from docembed.index.passages import Passage
from docembed.index.storage.database import Database
from docembed.index.storage.document_store import DocumentStore, StoredDocument
from docembed.index.storage.file_fields import FileFields
from docembed.index.storage.inverted_index import InvertedIndex
from docembed.index.storage.model_store import read_facts, read_model, read_version
from docembed.index.storage.schema import Facts
from docembed.index.storage.source_store import SourceStore
from docembed.index.storage.vector_store import VectorStore
from docembed.model.model import Model
from docembed.text.tokenizer import Tokenizer
from docembed.utils.arrays import Flags, Floats, Longs

_MIN_CACHED_LENGTH = 500_000  # characters


class Snapshot:
    """Threads share a snapshot, so its arrays and cached values must not be modified."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._cache: dict[Hashable, Any] = {}
        self.file_fields = FileFields(database)
        self.directory = database.directory
        self.version = read_version(database)

    def get_cached[Value](self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """The result of `compute`, kept under `key` for the lifetime of this state."""
        if key not in self._cache:
            self._cache[key] = compute()
        value: Value = self._cache[key]
        return value

    def read_document(self, first_slot: int) -> StoredDocument:
        """The latest long document is cached: ranking, phrase matching and snippets each read it."""
        cached_slot, stored = self._cache.get(StoredDocument, (None, None))
        if cached_slot != first_slot:
            stored = self.documents.read(first_slot)
            if len(stored.document.text) >= _MIN_CACHED_LENGTH:
                self._cache[StoredDocument] = first_slot, stored
        return cast(StoredDocument, stored)

    def read_passages(self, slots: Sequence[int]) -> list[Passage]:
        """Each document is read once, however many of `slots` it has."""
        first_slots = self.document_slots[list(slots)].tolist()
        stored = {first: self.read_document(first) for first in set(first_slots)}
        return [
            stored[first].get_passage(slot - first) for slot, first in zip(slots, first_slots, strict=True)
        ]

    @property
    def documents(self) -> DocumentStore:
        return DocumentStore(self._database, lambda: self.first_slots, self.file_fields)

    @property
    def source_store(self) -> SourceStore:
        return SourceStore(self._database)

    @cached_property
    def facts(self) -> Facts:
        return read_facts(self._database)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer of the inverted index. A provided model may have another."""
        return Tokenizer(stemmer=self.facts.language)

    @cached_property
    def model(self) -> Model | None:
        """None until the collection has words to train on."""
        return read_model(self._database)

    @cached_property
    def vector_store(self) -> VectorStore:
        encoder = self.facts.encoder
        return VectorStore(self._database, self.facts.vector_size, encoder.vector_size if encoder else 0)

    @cached_property
    def inverted_index(self) -> InvertedIndex:
        return InvertedIndex(self._database, len(self.passages))

    @cached_property
    def passages(self) -> NDArray[Any]:
        """A `PASSAGE_DTYPE` record for each slot."""
        return self.vector_store.read_passages()

    @cached_property
    def vectors(self) -> Floats:
        return self.vector_store.read_vectors()

    @cached_property
    def encoder_vectors(self) -> Floats:
        """The pretrained encoder's unit vectors. Only for an index that has one."""
        return self.vector_store.read_encoder_vectors()

    @cached_property
    def encoded_mask(self) -> Flags:
        return np.asarray(self.encoder_vectors.any(axis=1))

    @cached_property
    def occupied_mask(self) -> Flags:
        return np.asarray(self.passages["rank"] > 0)

    @cached_property
    def embedded_mask(self) -> Flags:
        return np.asarray(self.passages["weight"] > 0)

    @cached_property
    def document_slots(self) -> Longs:
        """For each slot, the first slot of its document. An empty slot maps to itself."""
        return np.asarray(np.arange(len(self.passages)) - np.maximum(self.passages["rank"] - 1, 0))

    @cached_property
    def first_slots(self) -> Longs:
        return np.flatnonzero(self.passages["rank"] == 1)

    @cached_property
    def ids(self) -> dict[int, str]:
        """Each document's id by its first slot, in slot order."""
        return self.documents.read_ids()
