from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_allclose
from scipy.linalg import fractional_matrix_power

from docembed.model.whitening import compute_whitening_matrix


def test_whitening_matrix_is_fractional_power_of_covariance():
    rows = np.random.default_rng(0).standard_normal((200, 6), np.float32) * np.arange(6, dtype=np.float32) + 1
    plan = SimpleNamespace(whitening=0.15, vector_size=6)
    covariance = np.cov(rows.T)
    expected = fractional_matrix_power(6 * covariance / np.trace(covariance) + 0.05 * np.eye(6), -0.15)
    assert_allclose(compute_whitening_matrix(rows, plan), expected, atol=1e-5)
    assert np.isfinite(compute_whitening_matrix(0 * rows, plan)).all()
