"""Fitting a classifier on a model. The model has seen no labels, so all folds can share it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from docembed.backends.cpu import LocalDataset
from docembed.classification.calibration import fit_score_factors, split_folds
from docembed.classification.classifier import Classifier, ClassifierWeights, compute_score_shares
from docembed.classification.features import binarize, count_terms, extract_features, omit_unknown_words
from docembed.classification.one_vs_rest import fit_term_svm, fit_vector_svm
from docembed.classification.targets import Targets
from docembed.errors import DocembedError, EmptyVocabularyError
from docembed.kernels.thread_pool import ThreadPool
from docembed.model.model import Model
from docembed.model.settings import Settings
from docembed.text.counting import build_vocabulary
from docembed.text.ngrams import NgramCounts
from docembed.text.tokenizer import Tokens
from docembed.text.vocabulary import Vocabulary
from docembed.utils.arrays import Floats, Longs, normalize_rows

_MANY_LABELS = 200  # for each class, on average
_MAX_TOKENS_WITH_RARE_TERMS = 100_000
_MAX_SELF_TRAINING_ROWS = 10_000
_FULL_CONTENT_QUANTILE = 0.1
_MIN_BUCKETS = 16  # with fewer, counting the pairs would be the peak of memory use
_MIN_POSITIVE = 1e-30


class HeldOutPredictions(NamedTuple):
    """The class ids of the rows that cross-validation held out."""

    expected: Longs
    predicted: Longs


def choose_vector_settings(targets: Targets) -> dict[str, Any]:
    """With many labels the term SVM does most of the work, and cheaper vectors are as accurate."""
    if not _has_many_labels(targets):
        return {"epochs": 8}
    return {"epochs": 4, "refine": min(max(round(75_000 / targets.document_count), 1), 4), "vector_size": 128}


def resolve_settings(options: dict[str, Any], targets: Targets) -> Settings:
    """Any option besides the seed selects the defaults of `Doc2Vec`, as a given vectorizer does."""
    return Settings(
        **options, **({} if options.keys() - {"random_state"} else choose_vector_settings(targets))
    )


def fit_classifier(
    model: Model, tokens: Tokens, targets: Targets, pool: ThreadPool
) -> tuple[Classifier, HeldOutPredictions]:
    """`tokens` has all documents, labelled or not, from the model's tokenizer."""
    targets.check_document_count(len(tokens.corpus))
    model, labelled = omit_unknown_words(model), _take_documents(tokens, targets.rows)
    vocabulary, min_count = _build_term_vocabulary(LocalDataset(labelled, model.tokenizer, pool))
    terms = count_terms(vocabulary, labelled, pool)
    document_counts = binarize(terms).sum(axis=0)
    idf = (1 + np.log((1 + len(targets.rows)) / (1 + document_counts))).astype(np.float32)
    features = extract_features(model, vocabulary, terms, idf, labelled, pool)
    folds = split_folds(labelled.corpus, targets.class_ids, model.plan.seed)
    del labelled
    unlabelled = _embed_unlabelled_sample(model, tokens, targets, pool)
    vector_svm = fit_vector_svm(features.vectors, unlabelled, targets, folds, pool)
    content = features.content
    del features
    term_svm, squared_scales = fit_term_svm(terms, idf, min_count, targets, folds, pool)

    full_content = np.array([_compute_full_content(column) for column in content.T], np.float32)
    class_totals = np.bincount(targets.class_ids, targets.sample_weights)
    log_priors = np.log(class_totals / class_totals.sum()).astype(np.float32)
    rows = np.flatnonzero(np.sum(folds, axis=0))
    shares = compute_score_shares(content[rows], full_content)
    scores = shares * np.stack([vector_svm.held_out_scores[rows], term_svm.held_out_scores[rows]])
    class_ids = targets.class_ids[rows]
    factors = fit_score_factors(scores, class_ids, targets.sample_weights[rows]).astype(np.float32)
    weights = ClassifierWeights(
        idf=idf,
        term_weights=np.multiply(term_svm.weights, factors[1], out=term_svm.weights),
        squared_scales=squared_scales,
        vector_weights=factors[0] * vector_svm.weights,
        intercepts=factors @ np.stack([vector_svm.intercepts, term_svm.intercepts]),
        log_priors=log_priors,
        log_class_weights=np.log(np.maximum(targets.class_weights, _MIN_POSITIVE)).astype(np.float32),
        full_content=full_content,
    )
    logits = np.where(shares > 0, np.tensordot(factors, scores, 1), log_priors) + weights.log_class_weights
    predictions = HeldOutPredictions(class_ids, logits.argmax(axis=1))
    return Classifier(model, targets.classes, vocabulary, weights), predictions


def _has_many_labels(targets: Targets) -> bool:
    return len(targets.rows) >= _MANY_LABELS * len(targets.classes)


def _take_documents(tokens: Tokens, rows: Longs) -> Tokens:
    return (
        tokens
        if len(rows) == len(tokens.corpus)
        else Tokens(tokens.words, tokens.corpus.take_documents(rows))
    )


def _build_term_vocabulary(dataset: LocalDataset) -> tuple[Vocabulary, int]:
    """Also returns the minimum count. Terms that occur once help only a small training set."""
    word_counts = dataset.count_words()
    is_large = word_counts.token_count > _MAX_TOKENS_WITH_RARE_TERMS and word_counts.counts.max() > 1
    min_count = 2 if is_large else 1

    def count_ngrams(known: Vocabulary, bucket_count: int, threshold: int) -> Iterable[NgramCounts]:
        return dataset.count_ngrams(known, max(bucket_count, _MIN_BUCKETS), threshold)

    try:
        return build_vocabulary(word_counts, count_ngrams, min_count, (1, 2)), min_count
    except EmptyVocabularyError:
        raise DocembedError(
            "The labelled documents have no words. Check the input and the stop words."
        ) from None


def _embed_unlabelled_sample(model: Model, tokens: Tokens, targets: Targets, pool: ThreadPool) -> Floats:
    """The vectors for self-training, which helps only where labels are few."""
    rows = np.setdiff1d(np.flatnonzero(tokens.corpus.lengths), targets.rows, assume_unique=True)
    if _has_many_labels(targets) or len(rows) < len(targets.rows):
        return np.zeros((0, model.plan.vector_size), np.float32)
    rows = np.sort(np.random.default_rng(model.plan.seed).permutation(rows)[:_MAX_SELF_TRAINING_ROWS])
    vectors = normalize_rows(model.embed(_take_documents(tokens, rows), pool))
    return vectors[vectors.any(axis=1)]


def _compute_full_content(content: Floats) -> float:
    return float(np.quantile(content[content > 0], _FULL_CONTENT_QUANTILE)) if content.any() else 1.0
