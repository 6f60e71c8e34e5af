"""A scikit-learn classifier on raw text."""

from collections.abc import Iterable, Mapping, Sized
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from docembed.classification.classifier import Classifier
from docembed.classification.serialization import load_classifier, save_classifier
from docembed.classification.targets import (
    check_label_count,
    check_sample_weight,
    encode_targets,
    list_labels,
    to_label_array,
)
from docembed.classification.training import choose_vector_settings, fit_classifier
from docembed.errors import DocembedError, Parameter, SettingError, warn
from docembed.estimators.base import TextEmbedder
from docembed.estimators.doc2vec import Doc2Vec
from docembed.estimators.document_stream import DocumentStream
from docembed.kernels.thread_pool import ThreadPool
from docembed.text.documents import Split, Text
from docembed.text.tokenizer import Tokens
from docembed.utils.arrays import Doubles
from docembed.utils.atomic_write import StrPath


class Doc2VecClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classify texts by their paragraph vectors, words and word pairs, with calibrated probabilities.

    Parameters
    ----------
    vectorizer : A `Doc2Vec`, which is cloned and fitted on all texts, or a `FrozenEstimator` of a fitted one.
        By default, its settings follow the number of labels.
    class_weight : A dict from label to weight, or "balanced". It multiplies the classes' probabilities.
    random_state : The seed of the default vectorizer. A given vectorizer has its own.
    n_jobs : Threads. By default the vectorizer's number, or all usable cores.
    """

    classifier_: Classifier
    classes_: NDArray[Any]
    # scikit-learn treats any parameter not named X as routable metadata.
    _UNROUTED: ClassVar = {"raw_documents": UNUSED}
    __metadata_request__fit = __metadata_request__score = _UNROUTED
    __metadata_request__predict = __metadata_request__predict_proba = _UNROUTED

    def __init__(
        self,
        vectorizer: Doc2Vec | FrozenEstimator | None = None,
        *,
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.vectorizer, self.class_weight = vectorizer, class_weight
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, raw_documents: Iterable[Text], y: Any, sample_weight: Any = None) -> Self:
        """A label of None, NaN or a blank string marks an unlabelled text, from which the vectors learn."""
        documents, targets = (
            DocumentStream(raw_documents),
            encode_targets(y, sample_weight, self.class_weight),
        )
        if isinstance(raw_documents, Sized):
            targets.check_document_count(len(raw_documents))
        vectorizer = self.vectorizer
        if vectorizer is None:
            vectorizer = Doc2Vec(random_state=self.random_state, **choose_vector_settings(targets))
        is_frozen = isinstance(vectorizer, FrozenEstimator)
        embedder = getattr(vectorizer, "estimator") if is_frozen else vectorizer  # noqa: B009
        if not isinstance(embedder, TextEmbedder):
            raise SettingError(
                Parameter("vectorizer"),
                f" is {vectorizer!r:.60}. Give a Doc2Vec, or a FrozenEstimator of one.",
            )
        with self._create_pool() as pool:
            if is_frozen:
                tokens = embedder._fitted_model.tokenizer(documents.read(), pool)
            else:
                embedder = clone(embedder)
                # An iterator of bare documents is tokenized in this process, and has no tags to leak labels.
                dataset: Any = embedder._fit(documents.read(), None, pool)[0]
                tokens = dataset.tokens
                del dataset
            self._set_classifier(fit_classifier(embedder.model_, tokens, targets, pool)[0])
        return self

    def predict(self, raw_documents: Iterable[Text]) -> NDArray[Any]:
        class_ids = self.predict_proba(raw_documents).argmax(axis=1)
        return self.classes_.take(class_ids)

    def predict_proba(self, raw_documents: Iterable[Text]) -> Doubles:
        """A column for each of `classes_`. With less known content, a row approaches the classes' shares."""
        with self._create_pool() as pool:
            tokens = self._tokenize(raw_documents, pool)
            return self.classifier_.compute_probabilities(tokens, pool)

    def score(self, raw_documents: Iterable[Text], y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the labelled texts."""
        labels, predictions = list_labels(y), self.predict(raw_documents).tolist()
        check_label_count(len(labels), len(predictions))
        weights = check_sample_weight(sample_weight, len(labels)) * [label is not None for label in labels]
        if not weights.any():
            raise DocembedError("No document is labelled, so there is no accuracy. Give at least one label.")
        is_correct = [label == prediction for label, prediction in zip(labels, predictions, strict=True)]
        return float(np.average(is_correct, weights=weights))

    def explain(self, text: Text) -> list[tuple[str, float]]:
        """The known words of one text, with their weights for its predicted class, highest first.

        The weights and a bias sum to the mean log odds of that class against each other class.
        """
        with self._create_pool() as pool:
            tokens = self._tokenize([text], pool)
            weights = self.classifier_.explain(tokens, pool)
        if not weights and not isinstance(text, str) and len(text):
            warn(
                "explain takes one text, so this list was read as its tokens, of which none is known. "
                "For a string, write explain(text), not explain([text])."
            )
        return weights

    def save(self, path: StrPath) -> None:
        """Write one file, atomically and without pickle."""
        check_is_fitted(self)
        save_classifier(self.classifier_, path)

    @classmethod
    def load(cls, path: StrPath, tokenizer: Split | None = None) -> Self:
        """Read a saved classifier. One that was fitted with a custom tokenizer needs that tokenizer again."""
        estimator = cls()
        estimator._set_classifier(load_classifier(path, tokenizer))
        return estimator

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def _set_classifier(self, classifier: Classifier) -> None:
        self.classifier_, self.classes_ = classifier, to_label_array(classifier.classes)

    def _create_pool(self) -> ThreadPool:
        return ThreadPool(getattr(self.vectorizer, "n_jobs", None) if self.n_jobs is None else self.n_jobs)

    def _tokenize(self, raw_documents: Iterable[Text], pool: ThreadPool) -> Tokens:
        check_is_fitted(self)
        return self.classifier_.model.tokenizer(DocumentStream(raw_documents).read(), pool)
