"""Classifiers on TF-IDF, from scikit-learn's parts, with which the classifier is compared."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

_MAX_TOKENS_WITH_RARE_TERMS = 10_000


def create_pair_vectorizer(documents: Sequence[Sequence[str]]) -> Any:
    """TF-IDF of words and word pairs, for token lists. A small corpus keeps its rarest terms."""
    min_df = 2 if sum(map(len, documents)) > _MAX_TOKENS_WITH_RARE_TERMS and _shares_word(documents) else 1
    return TfidfVectorizer(
        tokenizer=list,
        token_pattern=None,
        lowercase=False,
        ngram_range=(1, 2),
        sublinear_tf=True,
        min_df=min_df,
    )


class NbSvm(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """One-vs-rest SVMs on features scaled by each class's log-count ratios (Wang and Manning, 2012)."""

    def fit(self, features: Any, labels: Any) -> Self:
        labels, presence = np.asarray(labels), features.sign()
        self.classes_, self.models_, totals = np.unique(labels), [], np.ravel(presence.sum(axis=0))
        for label in self.classes_:
            counts = np.ravel(presence[labels == label].sum(axis=0))
            positive, negative = counts + 1, totals - counts + 1
            ratios = np.log(positive / positive.sum()) - np.log(negative / negative.sum())
            svm = LinearSVC(random_state=0).fit(_scale_columns(features, ratios), labels == label)
            self.models_.append((ratios, svm))
        return self

    def predict(self, features: Any) -> Any:
        scores = [svm.decision_function(_scale_columns(features, ratios)) for ratios, svm in self.models_]
        return self.classes_[np.argmax(scores, axis=0)]


def _scale_columns(features: Any, factors: Any) -> Any:
    scaled = features.copy()
    scaled.data *= factors[scaled.indices]
    return normalize(scaled, copy=False)


def _shares_word(documents: Sequence[Sequence[str]]) -> bool:
    seen: set[str] = set()
    for document in documents:
        if not seen.isdisjoint(document):
            return True
        seen.update(document)
    return False
