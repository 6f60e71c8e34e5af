"""Scores for every slot. A slot that must not be returned scores minus infinity."""

import numpy as np

from docembed.index.search.bm25 import KeywordMatch
from docembed.index.search.phrases import create_phrase_matchers
from docembed.index.search.query_vectors import QueryVector, compute_collection_weight, compute_embedded_mask
from docembed.index.storage.snapshot import Snapshot
from docembed.utils.arrays import Flags, Floats, select_top_k

_FEEDBACK_HITS, _FEEDBACK_DEPTH = 5, 5000
_FEEDBACK_TEMPERATURE = 2.0  # with an encoder, the top hits are weighted by a softmax of their scores
_MIN_PARTIAL_MATCH_WEIGHT = 0.2
_MAX_KEYWORD_SCORE = 25.0
_EXACT_MATCH_DEPTH = 20
_ALL_WORDS_BONUS, _PHRASE_BONUS, _TITLE_BONUS = 0.3, 0.5, 1.2  # as fractions of the best keyword score


def mask_scores(scores: Floats, allowed_mask: Flags) -> Floats:
    return np.where(allowed_mask, scores, np.float32(-np.inf))


def promote_slots(scores: Floats, mask: Flags) -> None:
    """In place, raise the scores of the allowed slots in `mask` above all others."""
    mask = mask & np.isfinite(scores)
    if mask.any() and (gap := scores[~mask].max(initial=-np.inf) - scores[mask].min()) >= 0:
        scores[mask] += gap + 1


def compute_hybrid_scores(
    snapshot: Snapshot,
    phrases: list[list[str]],
    match: KeywordMatch,
    query_vectors: list[QueryVector],
    allowed_mask: Flags,
) -> Floats:
    """A weighted sum of standardized scores, then pseudo-relevance feedback from the top hits."""
    matched_mask = match.scores > 0
    # Squaring separates passages that contain the whole query from those that contain a part.
    keyword_scores = _boost_exact_matches(snapshot, phrases, match, allowed_mask)
    scores = _standardize(np.square(keyword_scores, out=keyword_scores), snapshot.occupied_mask)
    if not query_vectors or not len(scores):
        return mask_scores(scores, allowed_mask & matched_mask)
    # The z-scores of a few matches grow with the collection, and would dominate the vector scores.
    scores *= _MAX_KEYWORD_SCORE / scores.max(initial=_MAX_KEYWORD_SCORE)
    # In a small collection, a paraphrase shares some words with unrelated passages by chance.
    is_paraphrase = snapshot.facts.encoder is not None and not match.all_terms_mask.any()
    if is_paraphrase:
        scores *= max(compute_collection_weight(snapshot), _MIN_PARTIAL_MATCH_WEIGHT)
    for query in query_vectors:
        scores += _standardize(query.passage_vectors @ query.vector, query.embedded_mask, query.weight)
    scores = mask_scores(scores, allowed_mask & (matched_mask | compute_embedded_mask(query_vectors)))
    scores = _add_feedback(scores, query_vectors, _FEEDBACK_TEMPERATURE if snapshot.facts.encoder else np.inf)
    if is_paraphrase:
        return scores
    first, last = snapshot.document_slots[
        [matched_mask.argmax(), len(matched_mask) - 1 - matched_mask[::-1].argmax()]
    ]
    if first == last and np.isfinite(best_matched_score := scores[matched_mask].max(initial=-np.inf)):
        scores[matched_mask] += (
            scores.max() - best_matched_score + 1
        )  # the only document with a word of the query comes first
    return scores


def _add_feedback(scores: Floats, query_vectors: list[QueryVector], temperature: float) -> Floats:
    """Only the top passages are rescored, which avoids a second scan of all vectors."""
    top_slots = select_top_k(scores, _FEEDBACK_DEPTH)
    hit_slots = top_slots[:_FEEDBACK_HITS]
    hit_weights = np.exp((scores[hit_slots] - scores[hit_slots[:1]]) / temperature)
    sample_slots = slice(None, None, len(scores) // _FEEDBACK_DEPTH + 1)
    for _, vectors, embedded_mask, _, weight, _ in query_vectors:
        centroid = hit_weights @ vectors[hit_slots]
        sample = (vectors[sample_slots] @ centroid)[embedded_mask[sample_slots]]
        if len(top_slots) and len(sample) and sample.std():
            feedback_scores = (vectors[top_slots] @ centroid - sample.mean()) * (weight / sample.std())
            feedback_scores *= embedded_mask[top_slots]
            rescored = scores[top_slots] + feedback_scores
            scores += feedback_scores.min()
            scores[top_slots] = rescored
    return scores


def _boost_exact_matches(
    snapshot: Snapshot, phrases: list[list[str]], match: KeywordMatch, allowed_mask: Flags
) -> Floats:
    """BM25, boosted where the whole query occurs, which suggests a known-item search.

    `phrases` are those of `Interpretation.list_exact_phrases`.
    """
    scores, all_terms_slots = match.scores.copy(), np.flatnonzero(match.all_terms_mask)
    slots = all_terms_slots[
        select_top_k(mask_scores(scores[all_terms_slots], allowed_mask[all_terms_slots]), _EXACT_MATCH_DEPTH)
    ].tolist()
    best = scores.max(initial=0)
    if len(phrases[1]) > 1:
        scores[all_terms_slots] += _ALL_WORDS_BONUS * best
    for slot, matcher in zip(slots, create_phrase_matchers(snapshot, slots), strict=True):
        if any(map(matcher.equals_title, phrases[:2])):
            scores[slot] += _TITLE_BONUS * best
        elif any(matcher.contains_phrase(terms) for terms in phrases if len(terms) > 1):
            scores[slot] += _PHRASE_BONUS * best
    return scores


def _standardize(scores: Floats, sample_mask: Flags, weight: float = 1) -> Floats:
    """In place, weighted z-scores among the `sample_mask` slots. The others hold zero, and keep it."""
    count = max(int(np.count_nonzero(sample_mask)), 1)
    scores -= scores.sum() / count
    scores *= sample_mask
    scores *= weight / (np.sqrt(scores @ scores / count) or 1)
    return scores
