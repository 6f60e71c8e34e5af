"""Cross-validation folds, and the factors that turn the SVMs' held-out scores into logits."""

import math
import zlib
from itertools import pairwise

import numpy as np

from docembed.text.corpus import Corpus
from docembed.utils.arrays import Doubles, Flags, Floats, Longs

_FOLD_COUNT = 5
_MIN_HELD_OUT_ROWS = 2000  # with more labels, only some of the folds are evaluated
_PRIOR_FACTOR, _PRIOR_PRECISION = (
    2.0,
    0.2,
)  # they decide where few rows are held out, or none is misclassified
_MIN_FACTOR = 0.05


def split_folds(corpus: Corpus, class_ids: Longs, seed: int) -> list[Flags]:
    """Stratified masks of held-out rows. Identical documents stay together, and no class is emptied."""
    checksums = [zlib.crc32(corpus.ids[start:stop].data) for start, stop in pairwise(corpus.offsets.tolist())]
    _, first_rows, groups = np.unique(checksums, return_index=True, return_inverse=True)
    order = np.random.default_rng(seed).permutation(len(first_rows))
    group_folds = np.empty(len(order), np.int64)
    order = order[np.argsort(class_ids[first_rows[order]], kind="stable")]
    group_folds[order] = np.arange(len(order)) % _FOLD_COUNT
    fold_count = min(math.ceil(_FOLD_COUNT * _MIN_HELD_OUT_ROWS / len(class_ids)), _FOLD_COUNT)
    masks = [group_folds[groups] == fold for fold in range(fold_count)]
    masks = [mask & ~np.isin(groups, groups[~np.isin(class_ids, class_ids[~mask])]) for mask in masks]
    return [mask for mask in masks if mask.any()]


def fit_score_factors(scores: Floats, class_ids: Longs, sample_weights: Doubles) -> Doubles:
    """The factor of each of `scores` (SVMs x rows x classes) that minimizes the log loss."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    rows = np.arange(len(class_ids))

    def compute_loss(factors: Doubles) -> tuple[float, Doubles]:
        log_probabilities = log_softmax(np.einsum("s,src->rc", factors, scores), axis=1)
        residuals, deviations = np.exp(log_probabilities), factors - _PRIOR_FACTOR
        residuals[rows, class_ids] -= 1
        loss = (
            _PRIOR_PRECISION / 2 * deviations @ deviations
            - sample_weights @ log_probabilities[rows, class_ids]
        )
        return loss, _PRIOR_PRECISION * deviations + np.einsum(
            "src,rc->sr", scores, residuals
        ) @ sample_weights

    initial, bounds = np.full(len(scores), _PRIOR_FACTOR), [(_MIN_FACTOR, None)] * len(scores)
    factors: Doubles = minimize(compute_loss, initial, jac=True, bounds=bounds).x
    return factors
