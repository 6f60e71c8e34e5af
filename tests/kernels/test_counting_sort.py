import numpy as np
from bag_helpers import generate_random_bags
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from docembed.kernels.counting_sort import merge_row_gradients
from docembed.plugin import RowGradients
from docembed.testing import to_dense_gradient


@given(st.integers(0, 1000), st.integers(1, 200))
def test_merge_row_gradients_preserves_dense_gradient(seed, size):
    rng = np.random.default_rng(seed)
    gradient = RowGradients(generate_random_bags(rng, 100, size), rng.random((100, 48), np.float32))
    result = merge_row_gradients(gradient, size, None)
    assert_allclose(
        to_dense_gradient([result], (size, 48)), to_dense_gradient([gradient], (size, 48)), atol=1e-4
    )
    assert len(result.vectors) <= size or size > 70
