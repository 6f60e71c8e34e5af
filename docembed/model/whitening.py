"""Partial whitening, which restores the directions that L2 shrank most. They hold the small topics."""

import numpy as np

from docembed.training.plan import Plan
from docembed.utils.arrays import Floats

_VARIANCE_FLOOR = 0.05  # relative to the mean variance


def compute_whitening_matrix(outputs: Floats, plan: Plan) -> Floats:
    """(C + floor) ** -plan.whitening, for the output rows' covariance C, scaled to a mean variance of 1.

    Without whitening it has no rows.
    """
    if not plan.whitening:
        return np.zeros((0, plan.vector_size), np.float32)
    rows = outputs.reshape(-1, plan.vector_size)
    centered = rows - rows.mean(axis=0)
    variances, axes = np.linalg.eigh((centered.T @ centered).astype(np.float64))
    scales = (np.abs(variances) / (np.abs(variances).mean() or 1) + _VARIANCE_FLOOR) ** -plan.whitening
    return np.asarray(axes * scales @ axes.T, np.float32)
