import numpy as np
from bag_helpers import apply_batch, generate_random_bags
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from docembed.plugin import RowGradients
from docembed.testing import to_dense_gradient
from docembed.training.optimizer import create_optimizer
from docembed.training.state import ParameterState


@given(st.integers(0, 1000), st.sampled_from([1, 2, 8]))
def test_optimizer_matches_dense_adagrad(seed, partition_count):
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((70, 32), np.float32)
    expected, accumulators, optimizer = (
        rows.astype(float),
        np.full(70, 0.01),
        create_optimizer(ParameterState(rows, np.full(70, 0.01)), 0.3, partition_count, 3),
    )
    for task_count in (1, 3, 2):
        batch = [
            RowGradients(generate_random_bags(rng, 6, 70), rng.random((6, 32), np.float32))
            for _ in range(task_count)
        ]
        optimizer = apply_batch(optimizer, batch, 0.1)
        row_counts = np.bincount(np.concatenate([gradient.bags.ids for gradient in batch]), minlength=70)
        gradient = to_dense_gradient(batch, rows.shape) + 0.3 * row_counts[:, None] * expected
        accumulators += (gradient**2).sum(axis=1) / 100
        expected -= 0.1 * gradient / np.sqrt(accumulators + 1e-12)[:, None]
    assert_allclose(rows, expected, atol=1e-4)
