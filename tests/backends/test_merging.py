import numpy as np
from numpy.testing import assert_allclose

from docembed.backends.dask import merging
from docembed.training.state import ParameterState, SharedParameters


def test_orthogonal_deltas_are_summed_and_parallel_deltas_are_averaged():
    def create_parameters(*rows):
        return SharedParameters(
            *(ParameterState(np.array(rows, np.float32), np.ones(len(rows), np.float32)) for _ in "ab")
        )

    start, ends = (
        create_parameters([1, 1], [1, 1]),
        [create_parameters([3, 1], [3, 1]), create_parameters([1, 3], [3, 1])],
    )
    merged = merging.apply_deltas(start, *(merging.compute_deltas(start, end) for end in ends))
    assert_allclose([parameters.rows for parameters in merged], [[[3, 3], [3, 1]]] * 2)
