"""A fitted classifier: its data, its probabilities and their explanation."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from docembed.classification.features import (
    Features,
    compute_inverse_norms,
    count_terms,
    extract_features,
    replace_values,
)
from docembed.errors import DocembedError, Parameter
from docembed.kernels.thread_pool import ThreadPool
from docembed.model.model import Model
from docembed.text.tokenizer import Tokens
from docembed.text.vocabulary import Vocabulary
from docembed.utils.arrays import Doubles, Floats

_CONTENT_EXPONENT = 0.5  # the best calibrated on truncated texts


class ClassifierWeights(NamedTuple):
    """The weights and intercepts include the factors from calibration."""

    idf: Floats  # for each term
    term_weights: Floats  # terms x classes
    squared_scales: Floats  # terms x classes: each class normalizes a document's terms with its own scales
    vector_weights: Floats  # dimensions x classes
    intercepts: Floats
    log_priors: Floats
    log_class_weights: Floats
    full_content: Floats  # the two values of `Features.content` from which a document's scores count fully


@dataclass(frozen=True)
class Classifier:
    model: Model
    classes: list[Any]
    vocabulary: Vocabulary  # the words and word pairs of the labelled documents
    weights: ClassifierWeights

    def compute_probabilities(self, tokens: Tokens, pool: ThreadPool) -> Doubles:
        """`tokens` come from the model's tokenizer."""
        logits = self._compute_logits(self._extract_features(tokens, pool)).astype(np.float64)
        probabilities: Doubles = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def explain(self, tokens: Tokens, pool: ThreadPool) -> list[tuple[str, float]]:
        """For one document: each word's part of the predicted class's mean log odds against the others."""
        model, weights = self.model, self.weights
        if not model.is_linear:
            raise DocembedError(
                "explain needs vectors that are sums of term vectors, but this model's are inferred. "
                "Fit again with ",
                Parameter("architecture", "dbow"),
                " and ",
                Parameter("refine", "auto"),
                ".",
            )
        features = self._extract_features(tokens, pool)
        contrast = np.full(len(self.classes), -1 / (len(self.classes) - 1))
        contrast[self._compute_logits(features)[0].argmax()] = 1
        contrast *= compute_score_shares(features.content, weights.full_content)[0]
        terms = features.terms
        term_contrast = contrast * self._compute_inverse_norms(terms)[0]
        term_parts = terms.data * (weights.term_weights[terms.indices] @ term_contrast)
        bags, counts = model.vocabulary.encode(tokens, pool).bags(pool)
        factors = (np.sqrt(counts) if model.plan.refine_epochs else counts) * model.linear_weights[bags.ids]
        summands = factors[:, None] * model.input_vectors[bags.ids]
        vector_parts = summands @ (weights.vector_weights @ contrast) / (np.linalg.norm(summands.sum(0)) or 1)
        totals: dict[str, float] = defaultdict(float)
        for vocabulary, term_ids, parts in (
            (self.vocabulary, terms.indices, term_parts),
            (model.vocabulary, bags.ids, vector_parts),
        ):
            for term, part in zip(vocabulary.terms[term_ids], parts.tolist(), strict=True):
                for word_id in (word_ids := term[term >= 0].tolist()):
                    totals[vocabulary.words[word_id]] += part / len(word_ids)
        return sorted(totals.items(), key=lambda item: -item[1])

    def _extract_features(self, tokens: Tokens, pool: ThreadPool) -> Features:
        terms = count_terms(self.vocabulary, tokens, pool)
        return extract_features(self.model, self.vocabulary, terms, self.weights.idf, tokens, pool)

    def _compute_inverse_norms(self, terms: Any) -> Floats:
        return compute_inverse_norms(replace_values(terms, terms.data**2) @ self.weights.squared_scales)

    def _compute_logits(self, features: Features) -> Floats:
        weights = self.weights
        scores = features.terms @ weights.term_weights * self._compute_inverse_norms(features.terms)
        scores += features.vectors @ weights.vector_weights + weights.intercepts
        shares = compute_score_shares(features.content, weights.full_content)
        logits: Floats = np.where(shares > 0, shares * scores, weights.log_priors) + weights.log_class_weights
        return logits


def compute_score_shares(content: Floats, full_content: Floats) -> Floats:
    """A column of factors for the scores, from 0 without a known word to 1 at `full_content`.

    Normalization would otherwise give a single word the scores of a whole document.
    """
    shares: Floats = np.minimum((content / full_content).max(axis=1, keepdims=True), 1) ** _CONTENT_EXPONENT
    return shares
