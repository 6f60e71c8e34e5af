import mmap
import sys

import numpy as np
import pytest
from bag_helpers import apply_batch, generate_random_bags
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from docembed import DocembedError
from docembed.plugin import Bags, RowGradients, pair_dots, weighted_sums
from docembed.training.optimizer import create_optimizer
from docembed.training.state import ParameterState


@given(st.integers(0, 1000), st.integers(1, 12))
def test_sparse_kernels_match_numpy(seed, simd_block_count):
    rng = np.random.default_rng(seed)
    vectors, rows = (rng.standard_normal((count, 16 * simd_block_count), np.float32) for count in (5, 9))
    bags = generate_random_bags(rng, 5, 9)
    assert_allclose(pair_dots(vectors, rows, bags), (vectors @ rows.T)[bags.owners(), bags.ids], atol=1e-4)
    assert_allclose(weighted_sums(rows, bags), csr_array(bags[::-1], shape=(5, 9)) @ rows, atol=1e-4)


@pytest.mark.parametrize(
    ("offsets", "ids"), [([0, 1], [3]), ([0, 1], [-1]), ([0, 2], [0]), ([1, 1], [0]), ([0, 2, 1], [0])]
)
def test_malformed_bags_are_rejected(offsets, ids):
    with pytest.raises(DocembedError, match="malformed"):
        weighted_sums(np.zeros((3, 16), np.float32), Bags(np.array(offsets), np.array(ids), np.ones(1)))


@pytest.mark.skipif(sys.platform != "linux", reason="maps 17 GB with MAP_NORESERVE")
def test_row_offsets_do_not_overflow_32_bits():
    memory = mmap.mmap(-1, 8_600_001 * 512 * 4, mmap.MAP_PRIVATE | 0x4000)  # MAP_NORESERVE
    rows = np.frombuffer(memory, np.float32).reshape(-1, 512)
    rows[8_600_000] = 2
    bag = Bags(np.array([0, 1]), np.array([8_600_000], np.int32), np.ones(1, np.float32))
    assert_array_equal(weighted_sums(rows, bag), np.full((1, 512), 2))
    optimizer = create_optimizer(ParameterState(rows, np.zeros(len(rows), np.float32)), 0, 1, 1)
    apply_batch(optimizer, [RowGradients(bag, np.ones((1, 512), np.float32))], 0.1)
    assert (rows[8_600_000] < 2).all()
