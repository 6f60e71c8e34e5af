"""The two one-vs-rest SVMs. Each is fitted once for each fold, and then on all rows."""

from typing import Any, NamedTuple

import numpy as np

from docembed.classification.features import binarize, compute_inverse_norms, replace_values
from docembed.classification.svm import SvmFeatures, fit_svm
from docembed.classification.targets import Targets
from docembed.kernels.thread_pool import ThreadPool
from docembed.training.state import pad_blocks
from docembed.utils.arrays import Doubles, Flags, Floats, Longs

_IDF_EXPONENT = 0.75
_SELF_TRAINING_COST, _SELF_TRAINING_SHARE = 0.1, 0.9


class SvmResult(NamedTuple):
    weights: Floats  # features x classes
    intercepts: Floats
    held_out_scores: Floats  # rows x classes; zeros for a row that is in no fold


def fit_term_svm(
    terms: Any, idf: Floats, min_count: int, targets: Targets, folds: list[Flags], pool: ThreadPool
) -> tuple[SvmResult, Floats]:
    """NB-SVM (Wang and Manning, 2012): each class scales TF-IDF by its log-count ratios, and normalizes.

    Also returns the squares of those scales. A term in fewer than `min_count` training rows has a scale of 0.
    """
    (row_count, term_count), class_count = terms.shape, len(targets.classes)
    result = _allocate_result(row_count, term_count, class_count)
    squared_scales = np.zeros_like(result.weights)
    offsets, ids = terms.indptr.astype(np.int64), terms.indices.astype(np.int32, copy=False)
    no_columns = np.zeros((row_count, 0), np.float32)

    def fit_fold(held_out: Flags) -> None:
        costs = targets.sample_weights * ~held_out
        row_weights, held_out_terms = costs.astype(np.float32), terms[held_out]
        totals = row_weights @ binarize(terms)
        base_scales = idf**_IDF_EXPONENT * ((~held_out).astype(np.float32) @ binarize(terms) >= min_count)
        squares = replace_values(terms, terms.data**2)

        def fit_class(class_id: int) -> None:
            is_positive = targets.class_ids == class_id
            positive = row_weights[is_positive] @ binarize(terms[is_positive])
            positive, negative = positive + 1, np.maximum(totals - positive, 0) + 1
            scales = (base_scales * np.log(positive / negative * (negative.sum() / positive.sum()))) ** 2
            row_scales = compute_inverse_norms(squares @ scales)
            features = SvmFeatures(offsets, ids, terms.data, scales, row_scales, no_columns)
            weights, _, intercept = fit_svm(features, is_positive, costs)
            if held_out.any():
                scores = held_out_terms @ weights * row_scales[held_out] + intercept
                result.held_out_scores[held_out, class_id] = scores
            else:
                result.weights[:, class_id], result.intercepts[class_id] = weights, intercept
                squared_scales[:, class_id] = scales

        pool.map(fit_class, range(class_count))

    for held_out in [*folds, np.zeros(row_count, np.bool_)]:
        fit_fold(held_out)
    return result, squared_scales


def fit_vector_svm(
    vectors: Floats, unlabelled: Floats, targets: Targets, folds: list[Flags], pool: ThreadPool
) -> SvmResult:
    """With `unlabelled` vectors, one round of self-training follows."""
    row_count, class_count = len(vectors), len(targets.classes)
    rows = pad_blocks(np.vstack([vectors, unlabelled]) if len(unlabelled) else vectors, vectors.shape[1])
    result = _allocate_result(row_count, vectors.shape[1], class_count)
    no_ids, no_values = np.zeros(0, np.int32), np.zeros(0, np.float32)
    offsets, row_scales = np.zeros(len(rows) + 1, np.int64), np.zeros(len(rows), np.float32)
    features = SvmFeatures(offsets, no_ids, no_values, no_values, row_scales, rows)

    def fit_classes(class_ids: Longs, costs: Doubles) -> None:
        def fit_class(class_id: int) -> None:
            _, weights, result.intercepts[class_id] = fit_svm(features, class_ids == class_id, costs)
            result.weights[:, class_id] = weights[: vectors.shape[1]]

        pool.map(fit_class, range(class_count))

    for held_out in [*folds, np.zeros(row_count, np.bool_)]:
        costs = targets.sample_weights * ~held_out
        fit_classes(targets.class_ids, costs)
        if len(unlabelled):
            class_ids, is_selected = _select_pseudo_labels(unlabelled @ result.weights + result.intercepts)
            fit_classes(
                np.append(targets.class_ids, class_ids), np.append(costs, is_selected * _SELF_TRAINING_COST)
            )
        result.held_out_scores[held_out] = vectors[held_out] @ result.weights + result.intercepts
    return result


def _select_pseudo_labels(scores: Floats) -> tuple[Longs, Flags]:
    """Each row's predicted class, and whether its margin is among the larger ones of that class."""
    class_ids, top_scores = scores.argmax(axis=1), np.partition(scores, -2, axis=1)[:, -2:]
    margins, is_selected = top_scores[:, 1] - top_scores[:, 0], np.zeros(len(scores), np.bool_)
    for class_id in np.unique(class_ids):
        is_member = class_ids == class_id
        is_selected[is_member] = margins[is_member] >= np.quantile(
            margins[is_member], 1 - _SELF_TRAINING_SHARE
        )
    return class_ids, is_selected


def _allocate_result(row_count: int, feature_count: int, class_count: int) -> SvmResult:
    shapes = (feature_count, class_count), (class_count,), (row_count, class_count)
    return SvmResult(*(np.zeros(shape, np.float32) for shape in shapes))
