"""Writing a `ChangeSet` to the stores, within one transaction."""

from itertools import chain

import numpy as np

from docembed.index.encoders import ComputeOptions, fit_passages, get_encoder
from docembed.index.ingestion.change_set import ChangeSet, estimate_entry_size
from docembed.index.ingestion.encoder_vectors import PassageEncoder
from docembed.index.storage.database import Database
from docembed.index.storage.document_store import Entry
from docembed.index.storage.model_store import update_facts, write_model
from docembed.index.storage.snapshot import Snapshot
from docembed.index.tokenized_passages import TokenizedPassages
from docembed.kernels.thread_pool import ThreadPool
from docembed.model.model import Model, warn_zero_vectors
from docembed.model.serialization import settings_from_json
from docembed.utils.arrays import Floats
from docembed.utils.spill import Spool

_MAX_UNSEEN_RATIO = 0.5  # tokens added since training, relative to the training tokens
_MIN_REMAINING_RATIO = 0.5  # training tokens that are still in the index, relative to all of them
_MIN_EMPTY_SLOTS = 1000  # fewer never cause a rebuild


class IndexWriter:
    def __init__(
        self,
        database: Database,
        thread_pool: ThreadPool,
        compute: ComputeOptions,
        passage_encoder: PassageEncoder,
    ) -> None:
        self._passage_encoder = passage_encoder
        self._database, self._thread_pool, self._compute = database, thread_pool, compute

    def apply(self, changes: ChangeSet, rebuild: bool, may_train: bool) -> None:
        """`rebuild` embeds all documents again, after training unless the model was provided.

        `may_train` permits that also when the collection has diverged from the model's training text.
        """
        vanished_terms = self._erase(changes.deleted_slots, keep_encoder_vectors=bool(changes.inserted))
        snapshot = Snapshot(self._database)
        if changes.inserted or rebuild or may_train:
            passages = self._tokenize(snapshot, changes.inserted)
            is_trainable = not snapshot.facts.provided_model_hash
            if is_trainable and (rebuild or (may_train and _needs_training(snapshot, changes, passages))):
                changes.result.trained = self._rebuild(snapshot, changes.inserted, passages, train=True)
                return
            if rebuild or (changes.inserted and _needs_compaction(snapshot, passages)):
                self._rebuild(snapshot, changes.inserted, passages, train=False)
            elif changes.inserted:
                encoder_vectors = self._passage_encoder.encode(passages.iterate_passages(), len(passages))
                self._append(changes.inserted, passages, self._encode(snapshot, passages), encoder_vectors)
        if vanished_terms and not snapshot.facts.provided_model_hash and snapshot.model:
            self._erase_model_words(snapshot.model, vanished_terms)

    def _erase(self, first_slots: set[int], keep_encoder_vectors: bool) -> set[str]:
        """Returns the terms that may no longer occur."""
        if not first_slots:
            return set()
        snapshot = Snapshot(self._database)
        slots = np.flatnonzero(np.isin(snapshot.document_slots, list(first_slots)))
        if keep_encoder_vectors:  # for the unchanged passages of edited or renamed documents
            self._passage_encoder.cache_stored_vectors(snapshot, slots)
        snapshot.documents.delete(first_slots)
        snapshot.vector_store.erase(slots)
        return snapshot.inverted_index.erase(slots)

    def _erase_model_words(self, model: Model, terms: set[str]) -> None:
        """The words of a model that the index trained are terms of the inverted index."""
        inverted_index = Snapshot(self._database).inverted_index
        candidates = terms.intersection(model.vocabulary.words)
        if absent_words := [word for word in candidates if not inverted_index.contains_term(word)]:
            write_model(self._database, model.remove_words(absent_words))

    def _rebuild(
        self, snapshot: Snapshot, entries: Spool[Entry], passages: TokenizedPassages, train: bool
    ) -> bool:
        """Returns whether a model was trained."""
        facts, model = snapshot.facts, None
        if len(snapshot.documents):
            entries = Spool(estimate_entry_size, chain(snapshot.documents.iterate_entries(), entries))
            passages = self._tokenize(snapshot, entries)
        if not train:
            vectors = self._encode(snapshot, passages)
        elif len(passages.tokens.corpus.ids):
            model, vectors = fit_passages(passages, settings_from_json(facts.settings or {}), self._compute)
        else:
            vectors = np.zeros((len(passages), facts.vector_size), np.float32)
        self._passage_encoder.cache_stored_vectors(snapshot, np.flatnonzero(snapshot.occupied_mask))
        encoder_vectors = self._passage_encoder.encode(passages.iterate_passages(), len(passages))
        # Nothing large is written before this point, so training does not lock readers out.
        for store in (snapshot.documents, snapshot.vector_store, snapshot.inverted_index):
            store.clear()
        if train:
            write_model(self._database, model)
            trained_length = int(passages.lengths.sum()) if model else 0
            update_facts(self._database, trained_length=trained_length, has_outdated_terms=False)
        trained_count = (
            len(vectors) if train else int(snapshot.occupied_mask[: facts.trained_slot_count].sum())
        )
        update_facts(self._database, trained_slot_count=trained_count, vector_size=vectors.shape[1])
        self._append(entries, passages, vectors, encoder_vectors)
        return model is not None

    def _tokenize(self, snapshot: Snapshot, entries: Spool[Entry]) -> TokenizedPassages:
        return TokenizedPassages(
            lambda: (entry.document for entry in entries),
            snapshot.tokenizer,
            self._thread_pool,
            snapshot.facts.passage_size,
        )

    def _encode(self, snapshot: Snapshot, passages: TokenizedPassages) -> Floats:
        if encoder := get_encoder(snapshot, self._compute):
            return encoder.encode_passages(passages)
        return np.zeros((len(passages), snapshot.facts.vector_size), np.float32)

    def _append(
        self,
        entries: Spool[Entry],
        passages: TokenizedPassages,
        vectors: Floats,
        encoder_vectors: Floats | None,
    ) -> None:
        if not entries:
            return
        snapshot, records = Snapshot(self._database), passages.create_records(vectors)
        document_weights = np.add.reduceat(records["weight"], passages.offsets[:-1])
        warn_zero_vectors(document_weights[:, None], (entry.document.id for entry in entries))
        slots = snapshot.vector_store.append(records, vectors, encoder_vectors)
        snapshot.documents.insert(
            map(int, slots[passages.offsets[:-1]]), entries, snapshot.facts.passage_size
        )
        snapshot.inverted_index.append(slots, passages.terms, passages.count_terms)


def _needs_compaction(snapshot: Snapshot, new_passages: TokenizedPassages) -> bool:
    occupied_count = int(snapshot.occupied_mask.sum())
    return len(snapshot.passages) - occupied_count > _MIN_EMPTY_SLOTS + occupied_count + len(new_passages)


def _needs_training(snapshot: Snapshot, changes: ChangeSet, new_passages: TokenizedPassages) -> bool:
    facts, lengths = snapshot.facts, snapshot.passages["length"]
    if not facts.trained_length:  # there is no model
        return bool(changes.inserted)
    if not facts.auto_retrain:
        return False
    remaining_length, unseen_length = (part.sum() for part in np.split(lengths, [facts.trained_slot_count]))
    unseen_length += new_passages.lengths.sum() if changes.inserted else 0
    return bool(
        facts.has_outdated_terms
        or unseen_length > _MAX_UNSEEN_RATIO * facts.trained_length
        or remaining_length < _MIN_REMAINING_RATIO * facts.trained_length
    )
