"""Comparing whole documents."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from docembed.errors import DocembedError, warn
from docembed.index.encoders import get_encoder
from docembed.index.search.bm25 import get_scorer
from docembed.index.search.filters import Where, compute_allowed_mask
from docembed.index.search.hits import Hit, make_hit
from docembed.index.search.ranking import mask_scores
from docembed.index.search.spelling import count_stems
from docembed.index.storage.document_store import StoredDocument
from docembed.index.storage.snapshot import Snapshot
from docembed.index.tokenized_passages import TokenizedPassages
from docembed.io.document import Document
from docembed.kernels.thread_pool import ThreadPool
from docembed.utils.arrays import Floats, select_top_k
from docembed.utils.validation import check_number

_MAX_SHARED_WORDS, _MIN_RELATIVE_WEIGHT = 8, 0.12  # relative to the highest weight
_MAX_EXPLAINED_PASSAGES = 32


class _EmbeddedText(NamedTuple):
    """A document's passages: their vectors, their weights in the document's vector, and their texts."""

    vectors: Floats
    weights: Floats
    get_text: Callable[[int], str]

    def compute_vector(self) -> Floats:
        return self.weights @ self.vectors

    def select_text(self, other_vector: Floats) -> str:
        """The text to explain a match by. A long one is reduced to the passages nearest to `other_vector`."""
        nearest = select_top_k(self.vectors @ other_vector, _MAX_EXPLAINED_PASSAGES)
        return " ".join(map(self.get_text, sorted(nearest.tolist())))


def find_similar_to_stored(
    snapshot: Snapshot, identifier: str, k: int, where: Where | None, explain: bool
) -> list[Hit]:
    slot = snapshot.documents.get_slot(identifier)
    query = _get_embedded_text(snapshot, slot, snapshot.read_document(slot))
    neighbors = _find_nearest(snapshot, query.compute_vector(), k, where, slot)
    return _create_hits(snapshot, neighbors, query if explain else None)


def find_similar_to_text(
    snapshot: Snapshot, text: str, k: int, where: Where | None, explain: bool
) -> list[Hit]:
    if not isinstance(text, str):
        raise DocembedError(f"The text is {text!r:.40}. Give a string.")
    if (encoder := get_encoder(snapshot)) is None:
        return []
    with ThreadPool(1) as thread_pool:
        passages = TokenizedPassages(
            lambda: [Document("", text)], snapshot.tokenizer, thread_pool, snapshot.facts.passage_size
        )
        vectors = encoder.encode_passages(passages)
    texts = list(passages.iterate_texts())
    query = _EmbeddedText(vectors, passages.create_records(vectors)["weight"], texts.__getitem__)
    neighbors = _find_nearest(snapshot, query.compute_vector(), k, where, None)
    return _create_hits(snapshot, neighbors, query if explain else None)


def compute_document_vectors(snapshot: Snapshot) -> Floats:
    """A unit vector for each document, in the order of their slots; or zeros."""
    from scipy.sparse import csr_array

    count = len(snapshot.passages)
    rows = snapshot.passages["weight"].copy(), np.arange(count), np.append(snapshot.first_slots, count)
    start = rows[2][0]  # empty slots may come before the first document
    weight_matrix = csr_array(
        (rows[0][start:], rows[1][start:], rows[2] - start), shape=(len(rows[2]) - 1, count)
    )
    return np.asarray(weight_matrix @ snapshot.vectors, np.float32)


def _find_nearest(
    snapshot: Snapshot, vector: Floats, k: int, where: Where | None, excluded_slot: int | None
) -> list[tuple[int, float]]:
    """For each of the nearest documents, its nearest passage and the cosine of the whole document."""
    check_number("k", k, 1, whole=True)
    if not vector.any():
        warn("The document has no word that the model knows, so nothing is similar to it.")
        return []
    first_slots, passage_cosines = snapshot.first_slots, snapshot.vectors @ vector
    if not len(first_slots):
        return []
    cosines = np.clip(np.add.reduceat(passage_cosines * snapshot.passages["weight"], first_slots), -1, 1)
    allowed_mask = compute_allowed_mask(snapshot, where)[first_slots] & np.logical_or.reduceat(
        snapshot.embedded_mask, first_slots
    )
    ends, passage_cosines = (
        np.append(first_slots[1:], len(passage_cosines)),
        mask_scores(passage_cosines, snapshot.embedded_mask),
    )
    best = select_top_k(
        mask_scores(
            cosines, allowed_mask & (first_slots != excluded_slot if excluded_slot is not None else True)
        ),
        k,
    )
    return [
        (int(first_slots[n] + passage_cosines[first_slots[n] : ends[n]].argmax()), cosines[n]) for n in best
    ]


def _get_embedded_text(snapshot: Snapshot, first_slot: int, stored: StoredDocument) -> _EmbeddedText:
    slots = slice(first_slot, first_slot + stored.passage_count)
    return _EmbeddedText(
        snapshot.vectors[slots],
        snapshot.passages["weight"][slots],
        lambda index: stored.get_passage(index).text,
    )


def _create_hits(
    snapshot: Snapshot, neighbors: list[tuple[int, float]], explained_query: _EmbeddedText | None
) -> list[Hit]:
    if explained_query is None:
        return [
            make_hit(snapshot, snapshot.read_passages([slot])[0], cosine, set()) for slot, cosine in neighbors
        ]
    compute_idf, count_text_stems = (
        cache(get_scorer(snapshot).compute_idf),
        lru_cache(2)(partial(count_stems, snapshot)),
    )
    query_vector, hits = explained_query.compute_vector(), []
    for slot, cosine in neighbors:
        first_slot = int(snapshot.document_slots[slot])
        stored = snapshot.read_document(first_slot)
        neighbor = _get_embedded_text(snapshot, first_slot, stored)
        query_counts, _ = count_text_stems(explained_query.select_text(neighbor.compute_vector()))
        hit_counts, words = count_text_stems(neighbor.select_text(query_vector))
        shared_counts = {
            term: count for term, count in (hit_counts & query_counts).items() if _is_informative(words[term])
        }
        shared_terms = _select_shared_terms(shared_counts, compute_idf)
        hit = make_hit(snapshot, stored.get_passage(slot - first_slot), cosine, set(shared_terms))
        hits.append(replace(hit, shared_words=tuple(words[term] for term in shared_terms)))
    return hits


def _select_shared_terms(shared_counts: dict[str, int], compute_idf: Callable[[str], float]) -> list[str]:
    weights = {term: math.sqrt(count) * compute_idf(term) ** 2 for term, count in shared_counts.items()}
    min_weight = _MIN_RELATIVE_WEIGHT * max(weights.values(), default=0)
    top_terms = sorted(weights, key=lambda term: -weights[term])[:_MAX_SHARED_WORDS]
    return [term for term in top_terms if weights[term] >= min_weight]


def _is_informative(word: str) -> bool:
    return len(word) > 1 or not word.isascii()
