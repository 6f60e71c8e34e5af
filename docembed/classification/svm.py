"""A linear SVM with the squared hinge loss, by dual coordinate descent (Hsieh et al., 2008).

It solves the problem of scikit-learn's `LinearSVC`. Unlike liblinear, it scales rows and columns without
copying the matrix, reads float32, and has no global random state, so that classes can run on threads.
"""

from typing import NamedTuple

import numpy as np

from docembed.kernels import simd
from docembed.kernels.functions import uniform
from docembed.kernels.jit import helper, kernel
from docembed.kernels.simd import WIDTH, read, write
from docembed.utils.arrays import Doubles, Flags, Floats, Ids, Longs

TOLERANCE = 0.1  # on the range of the projected gradient, as in liblinear
_MAX_EPOCHS = 200


class SvmFeatures(NamedTuple):
    """Each row is a sparse part, a dense part and a constant 1. Either part may have no columns."""

    offsets: Longs  # the sparse part, in CSR form
    ids: Ids
    values: Floats
    squared_scales: Floats  # the square of each sparse column's factor
    row_scales: Floats  # the factor of each row's sparse part
    dense: Floats  # padded to a multiple of WIDTH columns


def fit_svm(
    features: SvmFeatures, is_positive: Flags, costs: Doubles, tolerance: float = TOLERANCE
) -> tuple[Floats, Floats, float]:
    """Return the sparse weights, which include the column factors, the dense weights and the intercept.

    Each row's two parts together must have a norm of at most 1. A row whose cost is 0 is ignored.
    """
    sparse_weights = np.zeros(len(features.squared_scales), np.float32)
    dense_weights = np.zeros((1, features.dense.shape[1]), np.float32)
    signs, duals = np.where(is_positive, 1.0, -1.0), np.zeros(len(costs))
    intercept = _minimize_dual(
        features, signs, costs, tolerance, np.flatnonzero(costs), duals, sparse_weights, dense_weights
    )
    return sparse_weights, dense_weights[0], intercept


@helper
def _compute_product(features: SvmFeatures, row: int, sparse_weights: Floats, dense_weights: Floats) -> float:
    total, products = np.float32(0), simd.splat(0.0)
    for p in range(np.uintp(features.offsets[row]), np.uintp(features.offsets[row + 1])):
        total += features.values[p] * sparse_weights[np.uint32(features.ids[p])]
    for column in range(0, dense_weights.shape[1], WIDTH):
        products += read(features.dense, row, column) * read(dense_weights, 0, column)
    product: float = total * features.row_scales[row] + simd.total(products)
    return product


@helper
def _add_row(
    features: SvmFeatures, row: int, step: np.float32, sparse_weights: Floats, dense_weights: Floats
) -> None:
    sparse_step = step * features.row_scales[row]
    for p in range(np.uintp(features.offsets[row]), np.uintp(features.offsets[row + 1])):
        term = np.uint32(features.ids[p])
        sparse_weights[term] += sparse_step * features.values[p] * features.squared_scales[term]
    for column in range(0, dense_weights.shape[1], WIDTH):
        updated = read(dense_weights, 0, column) + step * read(features.dense, row, column)
        write(dense_weights, 0, column, updated)


@kernel
def _minimize_dual(
    features: SvmFeatures,
    signs: Doubles,
    costs: Doubles,
    tolerance: float,
    rows: Longs,
    duals: Doubles,
    sparse_weights: Floats,
    dense_weights: Floats,
) -> float:
    """`rows[:active_count]` are visited. Shrinking moves a row far beyond its margin behind those."""
    intercept, active_count, shrink_threshold = 0.0, len(rows), np.inf
    for epoch in range(_MAX_EPOCHS):
        highest, lowest, i = 0.0, 0.0, 0
        while i < active_count:
            other = i + int(uniform(epoch, i + len(rows) * active_count) * (active_count - i))
            row = rows[other]
            rows[other], rows[i] = rows[i], row
            diagonal = 0.5 / costs[row]
            score = _compute_product(features, row, sparse_weights, dense_weights) + intercept
            gradient = signs[row] * score - 1 + diagonal * duals[row]
            if duals[row] == 0 and gradient > shrink_threshold:
                active_count -= 1
                rows[i], rows[active_count] = rows[active_count], row
                continue
            if duals[row] > 0 or gradient < 0:
                highest, lowest = max(highest, gradient), min(lowest, gradient)
                change = max(-gradient / (2 + diagonal), -duals[row])  # 2 bounds the row's squared norm
                duals[row] += change
                intercept += change * signs[row]
                _add_row(features, row, np.float32(change * signs[row]), sparse_weights, dense_weights)
            i += 1
        if highest - lowest > tolerance:
            shrink_threshold = highest if highest > 0 else np.inf
        elif active_count < len(rows):
            active_count, shrink_threshold = len(rows), np.inf
        else:
            break
    return intercept
