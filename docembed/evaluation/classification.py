"""Accuracy, neighbor precision and time of the vectors and the classifier, compared with baselines."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from sklearn.utils.extmath import safe_sparse_dot

from docembed.backends.cpu import CpuBackend
from docembed.classification.targets import encode_targets
from docembed.classification.training import fit_classifier, resolve_settings
from docembed.errors import DocembedError, warn
from docembed.evaluation.baselines import NbSvm, create_pair_vectorizer
from docembed.fitting import fit_model
from docembed.io.document import Document, find_field
from docembed.io.labels import extract_labels, list_field_names
from docembed.kernels.thread_pool import ThreadPool
from docembed.model.model import Model
from docembed.model.settings import Settings
from docembed.text.tokenizer import Tokenizer
from docembed.utils.arrays import select_top_k

_NEIGHBOR_COUNT = 10
_MAX_QUERIES = 2500
_QUERIES_PER_BATCH = 100
_TEST_INTERVAL = 4


class Quality(NamedTuple):
    accuracy: float
    precision_at_10: float


class MethodScore(NamedTuple):
    method: str
    accuracy: float
    precision_at_10: float | None  # None for a classifier
    seconds: float  # from tokens to the test set's vectors or labels


@dataclass(frozen=True)
class Split:
    fit: list[str]  # the labelled texts come first
    labels: list[str]
    test: list[str]
    test_labels: list[str]

    def pad_labels(self) -> list[str | None]:
        """A label for each text of `fit`."""
        return [*self.labels, *[None] * (len(self.fit) - len(self.labels))]

    def score_predictions(self, predictions: Any) -> float:
        return float(np.mean(np.asarray(predictions) == self.test_labels))

    def score(self, fit_vectors: Any, test: Any) -> Quality:
        """Return logistic regression accuracy, and the label precision of the nearest neighbors."""
        train, test, labels = (
            normalize(fit_vectors[: len(self.labels)]),
            normalize(test),
            np.array(self.labels),
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            accuracy = (
                LogisticRegression(alpha=0.1, max_iter=300).fit(train, labels).score(test, self.test_labels)
            )
        precisions = []
        for start in range(0, min(_MAX_QUERIES, test.shape[0]), _QUERIES_PER_BATCH):
            cosines = safe_sparse_dot(train, test[start : start + _QUERIES_PER_BATCH].T, dense_output=True).T
            for row, label in zip(cosines, self.test_labels[start:], strict=False):
                precisions.append((labels[select_top_k(row, _NEIGHBOR_COUNT)] == label).mean())
        return Quality(float(accuracy), float(np.mean(precisions)))


def split_documents(documents: Sequence[Document], label_field: str = "label", seed: int = 0) -> Split:
    """By the `split` field, if some documents have "test" there; otherwise a quarter of each label."""
    labels = extract_labels(documents, label_field)
    split_field = find_field(list_field_names(documents), "split") or ""
    is_test = [str(document.metadata.get(split_field)).strip().lower() == "test" for document in documents]
    if not any(is_test):
        is_test = _select_test_rows([document.text for document in documents], labels, seed)
    rows = list(zip((document.text for document in documents), labels, is_test, strict=True))
    test = [(text, label) for text, label, held_out in rows if held_out and label]
    test_set = {text for text, _ in test}  # a copy of a test text must not be trained on either
    train = [
        (text, label) for text, label, held_out in rows if label and not held_out and text not in test_set
    ]
    unlabelled = [
        text for text, label, held_out in rows if not label and not held_out and text not in test_set
    ]
    if not test or len({label for _, label in train}) < 2:
        raise DocembedError(
            "Too few labelled documents. Provide at least two labels, with four distinct texts each."
        )
    (texts, train_labels), (test_texts, test_labels) = (
        map(list, zip(*part, strict=True)) for part in (train, test)
    )
    return Split(texts + unlabelled, train_labels, test_texts, test_labels)


def compare_methods(
    split: Split, model: Model | dict[str, Any], thread_pool: ThreadPool, show_progress: bool = False
) -> Iterator[MethodScore]:
    """`model` is a fitted model, or the options to train one. The baselines use the same tokens."""
    tokenizer = model.tokenizer if isinstance(model, Model) else Tokenizer()
    fit, test = tokenizer(split.fit, thread_pool), tokenizer(split.test, thread_pool)
    fit_lists, test_lists, backend = fit.to_lists(), test.to_lists(), CpuBackend(thread_pool)
    targets = encode_targets(split.pad_labels())
    if isinstance(model, Model):
        warn("If the given model was trained on the test texts, its scores are too high.")

    def resolve_model(settings: Settings) -> Model:
        if isinstance(model, Model):
            return model
        return fit_model(backend.load(fit, tokenizer), settings, backend, show_progress)

    def score_predictions(method: str, predictions: Any, start: float) -> MethodScore:
        return MethodScore(method, split.score_predictions(predictions), None, perf_counter() - start)

    options = {} if isinstance(model, Model) else model
    start, settings = perf_counter(), Settings(**options)
    fitted = resolve_model(settings)
    training_seconds = perf_counter() - start
    vectors = [fitted.embed(tokens, thread_pool, show_progress) for tokens in (fit, test)]
    seconds = perf_counter() - start
    yield MethodScore("docembed", *split.score(*vectors), seconds)

    start = perf_counter()
    repeated_term_count = np.count_nonzero(fit.corpus.bags(thread_pool)[0].counts() > 1)
    min_df = 2 if repeated_term_count > 1 else 1
    tfidf = TfidfVectorizer(analyzer=list, sublinear_tf=True, min_df=min_df)
    train_features, test_features = tfidf.fit_transform(fit_lists), tfidf.transform(test_lists)
    seconds = perf_counter() - start
    yield MethodScore("TF-IDF", *split.score(train_features, test_features), seconds)
    if train_features.shape[1] > 1:
        start = perf_counter()
        lsa = TruncatedSVD(min(fitted.plan.vector_size, *train_features.shape), random_state=0)
        vectors = [lsa.fit_transform(train_features), lsa.transform(test_features)]
        seconds += perf_counter() - start
        yield MethodScore("LSA", *split.score(*vectors), seconds)

    start = perf_counter()
    if (classifier_settings := resolve_settings(options, targets)) == settings:
        start -= training_seconds
    else:
        fitted = resolve_model(classifier_settings)
    classifier, _ = fit_classifier(fitted, fit, targets, thread_pool)
    class_ids = classifier.compute_probabilities(test, thread_pool).argmax(axis=1)
    yield score_predictions("docembed classifier", np.array(classifier.classes)[class_ids], start)
    for method, svm in (("TF-IDF + SVM", LinearSVC(random_state=0)), ("NB-SVM", NbSvm())):
        start = perf_counter()
        labelled_lists = fit_lists[: len(split.labels)]
        pipeline = make_pipeline(create_pair_vectorizer(labelled_lists), svm)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            predictions = pipeline.fit(labelled_lists, split.labels).predict(test_lists)
        yield score_predictions(method, predictions, start)


def _select_test_rows(texts: list[str], labels: list[str | None], seed: int) -> list[bool]:
    """Return a stratified test mask. Identical texts get the same value."""
    distinct = list({text: label for text, label in zip(texts, labels, strict=True) if label}.items())
    label_counts: Counter[str] = Counter()
    held_out = set()
    for position in np.random.default_rng(seed).permutation(len(distinct)):
        text, label = distinct[position]
        label_counts[label] += 1
        if label_counts[label] % _TEST_INTERVAL == 0:
            held_out.add(text)
    return [text in held_out for text in texts]
