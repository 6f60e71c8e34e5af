"""Keeping the stored terms consistent with the installed stemmer and tokenizer."""

import unicodedata
from dataclasses import replace

import numpy as np
import Stemmer

from docembed.errors import Parameter, warn
from docembed.index.storage.database import Database
from docembed.index.storage.model_store import update_facts, write_model
from docembed.index.storage.snapshot import Snapshot
from docembed.index.tokenized_passages import TokenizedPassages
from docembed.kernels.thread_pool import ThreadPool
from docembed.model.model import Model

_TOKENIZER_VERSION = 2  # increment it when a text yields other index terms
_SAMPLE_PASSAGE_COUNT = 100


def get_term_versions() -> dict[str, str]:
    return {
        "stemmer": Stemmer.version(),
        "tokenizer": str(_TOKENIZER_VERSION),
        "unicode": unicodedata.unidata_version,
    }


def update_terms(database: Database, thread_pool: ThreadPool) -> None:
    """If the versions differ, rebuild the inverted index from the stored texts. No vector changes."""
    snapshot = Snapshot(database)
    if snapshot.facts.term_versions == get_term_versions():
        return
    split_slots = snapshot.document_slots[snapshot.passages["rank"] == 2].tolist()
    split_documents = map(snapshot.documents.read, split_slots)
    passages = TokenizedPassages(
        lambda: (entry.document for entry in snapshot.documents.iterate_entries()),
        snapshot.tokenizer,
        thread_pool,
        snapshot.facts.passage_size,
        {stored.document.id: stored.bounds for stored in split_documents},
    )
    slots, records = np.flatnonzero(snapshot.occupied_mask), snapshot.passages.copy()
    if not np.array_equal(passages.ranks, records["rank"][slots]):
        raise database.create_damage_error("its texts do not match its passages")
    records["length"][slots] = passages.lengths
    if not snapshot.facts.provided_model_hash and snapshot.model:
        _update_model(database, snapshot, snapshot.model, passages)
    snapshot.vector_store.replace_passages(records)
    snapshot.inverted_index.clear()
    snapshot.inverted_index.append(slots, passages.terms, passages.count_terms)
    update_facts(database, term_versions=get_term_versions())


def warn_if_terms_differ(snapshot: Snapshot) -> None:
    """For an index that `update_terms` could not write to."""
    stored, installed = snapshot.facts.term_versions, get_term_versions()
    if stored == installed:
        return
    has_other_stemmer = snapshot.facts.language and stored.get("stemmer") not in (None, installed["stemmer"])
    if has_other_stemmer or _sample_has_unknown_terms(snapshot):
        warn(
            f"The index {snapshot.directory} was built with another version of the stemmer or tokenizer, so "
            "some words are not found. Opening it with write access updates it."
        )


def _sample_has_unknown_terms(snapshot: Snapshot) -> bool:
    slots = np.flatnonzero(snapshot.occupied_mask)
    sample = snapshot.read_passages(slots[:: len(slots) // _SAMPLE_PASSAGE_COUNT + 1].tolist())
    terms = snapshot.tokenizer(passage.text for passage in sample).words
    return not all(map(snapshot.inverted_index.contains_term, terms))


def _update_model(database: Database, snapshot: Snapshot, model: Model, passages: TokenizedPassages) -> None:
    """Erase the words that no document yields: outdated stems, and in format 1, removed documents' words."""
    absent_words = set(model.vocabulary.words).difference(passages.tokenize_with(model.tokenizer).words)
    if any(map(snapshot.inverted_index.contains_term, absent_words)):
        update_facts(database, has_outdated_terms=True)
        if not snapshot.facts.auto_retrain:
            warn(
                "The stemmer has changed, so some words have no vectors. Pass ",
                Parameter("retrain", True),
                ".",
            )
    if snapshot.facts.trained_length is None:
        remaining_length = int(snapshot.passages["length"][: snapshot.facts.trained_slot_count].sum())
        update_facts(database, trained_length=max(model.token_count, remaining_length))
    tokenizer = replace(model.tokenizer, stemmer_version=Stemmer.version())
    write_model(database, replace(model.remove_words(absent_words), tokenizer=tokenizer))
