"""Executing a query."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from docembed.errors import DocembedError, SettingError, warn
from docembed.index.search.bm25 import get_scorer
from docembed.index.search.hits import Hit, make_hit
from docembed.index.search.interpretation import Interpretation
from docembed.index.search.phrases import SlotMatch
from docembed.index.search.query_vectors import (
    QueryVector,
    compute_cosines,
    compute_embedded_mask,
    encode_query,
)
from docembed.index.search.ranking import compute_hybrid_scores, mask_scores, promote_slots
from docembed.index.search.relevance import RelevanceEstimator
from docembed.index.storage.snapshot import Snapshot
from docembed.utils.arrays import Flags, Floats, select_top_k
from docembed.utils.validation import check_number

MODES = ("hybrid", "vector", "keyword")
MAX_QUERY_LENGTH = 100_000


class Query:
    def __init__(self, snapshot: Snapshot, text: str, mode: str, allowed_mask: Flags, plain: bool) -> None:
        if mode not in MODES:
            raise SettingError(f"mode is {mode!r}. Choose from: {', '.join(MODES)}.")
        if not isinstance(text, str):
            raise DocembedError(f"The query is {text!r:.40}. Give a string.")
        if len(text) > MAX_QUERY_LENGTH:
            raise DocembedError(
                f"The query is above the limit of {MAX_QUERY_LENGTH:,} characters. Use `similar`."
            )
        self._snapshot, self._is_listing = snapshot, not text.strip()
        self._query = Interpretation(snapshot, text, plain)
        self._match = get_scorer(snapshot).match_terms(self._query.list_terms())
        self._vectors: list[QueryVector] = []
        if self._is_listing:
            self._scores = mask_scores(self._match.scores, allowed_mask)
        else:
            self._query.report_words()
            self._scores = self._compute_scores(mode, self._apply_constraints(allowed_mask))

    def get_hits(self, k: int, passages: bool = False) -> list[Hit]:
        check_number("k", k, 1, whole=True)
        snapshot, query, hits = self._snapshot, self._query, []
        estimator = RelevanceEstimator(query, self._match.scores, self._vectors)
        for slot, passage_count in islice(self._iterate_matches(4 * k, passages), min(k, len(self._scores))):
            first, *others = snapshot.read_passages(range(slot, slot + passage_count))
            passage = first._replace(stop=others[-1].stop) if others else first
            hits.append(
                make_hit(
                    snapshot,
                    passage,
                    self._scores[slot],
                    query.term_names,
                    relevance=1.0 if self._is_listing else estimator.compute_relevance(slot),
                    has_query_word=bool(self._match.scores[slot] > 0),
                    corrections=dict(query.corrections),
                    unknown_words=query.unknown_words,
                )
            )
        if not hits and query.required and query.term_names:
            warn(
                "No document has what the query quotes. Without the quotation marks, its words are optional."
            )
        return hits

    def rank_ids(self) -> list[str]:
        slots = [match.slot for match in self._iterate_matches(len(self._scores) + 1, passages=False)]
        return [
            self._snapshot.ids[first_slot] for first_slot in self._snapshot.document_slots[slots].tolist()
        ]

    def _apply_constraints(self, allowed_mask: Flags) -> Flags:
        """The constraints that the inverted index decides. The others are checked against the hits' texts."""
        if required := self._query.required:
            allowed_mask = allowed_mask & required.compute_candidate_mask()
        if excluded := self._query.excluded:
            allowed_mask = allowed_mask & ~excluded.compute_certain_mask()
        return allowed_mask

    def _compute_scores(self, mode: str, allowed_mask: Flags) -> Floats:
        snapshot, query, match = self._snapshot, self._query, self._match
        if mode != "keyword":
            self._vectors = encode_query(
                snapshot, query.format_keywords(), query.format_sentence(), bool(query.term_names)
            )
        if mode == "vector":
            if not self._vectors and query.term_names:
                warn("The query's words are too rare to have vectors. Hybrid and keyword search find them.")
            return _score_by_cosine(self._vectors, allowed_mask)
        if mode == "hybrid":
            scores = compute_hybrid_scores(
                snapshot, query.list_exact_phrases(), match, self._vectors, allowed_mask
            )
        else:
            scores = mask_scores(match.scores, allowed_mask & (match.scores > 0))
        if query.has_marks:  # the other spellings have too little weight to outrank vector neighbors
            promote_slots(scores, match.all_terms_mask)
        if (exact_mask := query.compute_exact_mask()) is not None:
            promote_slots(scores, exact_mask & match.all_terms_mask)
        return scores

    def _iterate_matches(self, depth: int, passages: bool) -> Iterator[SlotMatch]:
        required, excluded = self._query.required, self._query.excluded
        slots = _iterate_top_slots(self._snapshot, self._scores, depth, passages)
        if excluded:
            slots = (slot for slot in slots if not excluded.matches_document(slot, self._scores))
        if required is None:
            return map(SlotMatch, slots)
        iterate = required.iterate_passage_matches if passages else required.iterate_matches
        return iterate(slots, self._scores)


def search_by_vector(
    snapshot: Snapshot, vector: ArrayLike, k: int, allowed_mask: Flags, passages: bool
) -> list[Hit]:
    check_number("k", k, 1, whole=True)
    unit_vector = _normalize_vector(vector, snapshot.facts.vector_size)
    if unit_vector is None:
        return []
    scores = _score_by_cosine(
        [QueryVector(unit_vector, snapshot.vectors, snapshot.embedded_mask, 1, 0)], allowed_mask
    )
    slots = islice(_iterate_top_slots(snapshot, scores, 4 * k, passages), min(k, len(scores)))
    return [make_hit(snapshot, snapshot.read_passages([slot])[0], scores[slot], set()) for slot in slots]


def _normalize_vector(vector: ArrayLike, size: int) -> Floats | None:
    """A matrix of one row, as `transform` returns, counts as that row."""
    try:
        array = np.asarray(vector, np.float64)
    except TypeError, ValueError:
        raise DocembedError(f"The vector is {vector!r:.40}. Give {size} numbers.") from None
    if array.shape not in ((size,), (1, size)):
        raise DocembedError(f"The vector has the shape {array.shape}, but the index needs {size} numbers.")
    if not np.isfinite(array).all():
        raise DocembedError("The vector has NaN or infinite values. Give finite numbers.")
    if not array.any():
        warn("The vector is zero, so nothing is similar to it.")
        return None
    array = array.ravel() / np.abs(array).max()
    return np.asarray(array / np.linalg.norm(array), np.float32)


def _score_by_cosine(query_vectors: list[QueryVector], allowed_mask: Flags) -> Floats:
    if not query_vectors:
        return np.full(len(allowed_mask), -np.inf, np.float32)
    return mask_scores(compute_cosines(query_vectors), allowed_mask & compute_embedded_mask(query_vectors))


def _iterate_top_slots(snapshot: Snapshot, scores: Floats, depth: int, passages: bool) -> Iterator[int]:
    """Best first: every slot with `passages`, or else the best slot of each document."""
    seen: set[int] = set()
    consumed_count = 0
    while slots := select_top_k(scores, depth)[consumed_count:].tolist():
        for slot in slots:
            if (key := slot if passages else int(snapshot.document_slots[slot])) not in seen:
                seen.add(key)
                yield slot
        consumed_count, depth = depth, 8 * depth
