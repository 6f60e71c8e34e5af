"""How well a passage fits a query. Unlike a score, it is comparable between queries."""

import math

from docembed.index.search.interpretation import Interpretation
from docembed.index.search.query_vectors import QueryVector
from docembed.utils.arrays import Floats

LOW_RELEVANCE = 0.3  # if no hit reaches it, nothing fits well

# A logistic regression that separates a collection's own queries from those of other collections.
_INTERCEPT, _KEYWORD_WEIGHT, _COSINE_WEIGHT, _LENGTH_WEIGHT = -6.7, 6.2, 2.6, 0.7
_MAX_WORD_COUNT = 30
_CORRECTION_PENALTY = 1.0  # if every word was corrected
_DEFAULT_COSINE_FACTOR = 0.7  # without a vector, the cosine is estimated from the keywords
_ENCODER_MIDPOINT, _ENCODER_SLOPE = 0.3, 15.0
_ENCODER_SAMPLE_SIZE = 1000


class RelevanceEstimator:
    def __init__(self, query: Interpretation, keyword_scores: Floats, vectors: list[QueryVector]) -> None:
        self._keyword_scores, self._total_weight = keyword_scores, query.compute_total_weight() or 1
        self._model_vector = next((vector for vector in vectors if not vector.is_pretrained), None)
        self._encoder_vector = next((vector for vector in vectors if vector.is_pretrained), None)
        word_count = max(query.word_count, 1)
        # A passage that fits a long query has a smaller part of its words.
        self._intercept = _INTERCEPT + _LENGTH_WEIGHT * math.log(min(word_count, _MAX_WORD_COUNT))
        self._intercept -= _CORRECTION_PENALTY * len(query.corrections) / word_count
        self._mean_encoder_cosine = _sample_mean_cosine(self._encoder_vector) if self._encoder_vector else 0.0

    def compute_relevance(self, slot: int) -> float:
        fraction = min(float(self._keyword_scores[slot]) / self._total_weight, 1)
        cosine = (
            _compute_cosine(self._model_vector, slot)
            if self._model_vector
            else _DEFAULT_COSINE_FACTOR * fraction
        )
        logit = self._intercept + _KEYWORD_WEIGHT * fraction + _COSINE_WEIGHT * cosine
        if self._encoder_vector:  # a paraphrase fits without shared words
            mean = self._mean_encoder_cosine  # encoders differ in the cosine of unrelated texts
            excess = (_compute_cosine(self._encoder_vector, slot) - mean) / max(1 - mean, 0.1)
            logit = max(logit, _ENCODER_SLOPE * (excess - _ENCODER_MIDPOINT))
        return 1 / (1 + math.exp(-logit))


def _compute_cosine(query: QueryVector, slot: int) -> float:
    return float(query.passage_vectors[slot] @ query.vector)


def _sample_mean_cosine(query: QueryVector) -> float:
    slots = slice(None, None, len(query.embedded_mask) // _ENCODER_SAMPLE_SIZE + 1)
    return float(
        (query.passage_vectors[slots] @ query.vector).sum() / max(query.embedded_mask[slots].sum(), 1)
    )
