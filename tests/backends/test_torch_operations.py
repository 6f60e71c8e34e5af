"""The device's operations and formulas, against dense NumPy and the compiled kernels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from docembed.kernels.sparse import Bags
from docembed.kernels.thread_pool import ThreadPool
from docembed.testing import LossContract, to_dense_gradient
from docembed.text.corpus import Corpus
from docembed.training import refinement
from docembed.training.tensors import TensorRowGradients, Tiling
from docembed.utils.arrays import compute_offsets
from docembed_losses import Cosine, HierarchicalSoftmax, NegativeSampling, SampledSoftmax, Softmax

torch = pytest.importorskip("torch")

from docembed.backends.torch.device import Device  # noqa: E402
from docembed.backends.torch.operations import AdagradState, TorchOperations  # noqa: E402
from docembed.backends.torch.refinement import compute_gradients  # noqa: E402

ROW_COUNT = 23


@pytest.fixture(params=["torch", "triton"])
def operations(request, device, monkeypatch):
    """Without a GPU, Triton's interpreter runs the fused kernels."""
    if request.param == "torch":
        return TorchOperations(Device(device, ThreadPool(1)))
    if device != "cuda":
        if torch.cuda.is_available():
            pytest.skip("Triton selects its interpreter once, on import")
        monkeypatch.setenv("TRITON_INTERPRET", "1")
    pytest.importorskip("triton")
    from docembed.backends.torch.triton_operations import TritonOperations

    return TritonOperations(Device(device, ThreadPool(1)))


def create_bags(lengths, width):
    """Random bags in which row 0 is frequent and the last row is absent, their vectors, and the rows."""
    random, offsets = np.random.default_rng(0), compute_offsets(lengths)
    ids = (random.zipf(1.5, offsets[-1]) - 1).astype(np.int32) % (ROW_COUNT - 1)
    matrices = (random.standard_normal((count, width), np.float32) for count in (len(lengths), ROW_COUNT))
    return Bags(offsets, ids, random.standard_normal(len(ids), np.float32)), *matrices


@pytest.mark.parametrize(("lengths", "width"), [([0, 1, 70, 0, 33], 20), ([5, 40, 0], 528), ([0, 0], 16)])
def test_sparse_operations_match_dense_products(operations, lengths, width):
    bags, vectors, rows = create_bags(lengths, width)
    matrix = np.zeros((len(lengths), ROW_COUNT))
    np.add.at(matrix, (bags.owners(), bags.ids), bags.weights)
    tensor_bags, tensor_vectors, tensor_rows = operations.upload((bags, vectors, rows))
    owners = operations.compute_owners(tensor_bags)
    gradient = TensorRowGradients(tensor_bags.ids, tensor_vectors, owners, tensor_bags.weights)
    segments = np.split(bags.weights, bags.offsets[1:-1])
    for actual, expected in (
        (operations.weighted_sums(tensor_rows, tensor_bags), matrix @ rows),
        (
            operations.pair_dots(tensor_vectors, owners, tensor_rows, tensor_bags.ids),
            (vectors @ rows.T)[bags.owners(), bags.ids],
        ),
        (operations.sum_gradients([gradient, gradient], ROW_COUNT), 2 * matrix.T @ vectors),
        (operations.reduce_bags(tensor_bags.weights, tensor_bags), matrix.sum(1)),
        (
            operations.reduce_bags(tensor_bags.weights, tensor_bags, "max"),
            [segment.max(initial=-np.inf) for segment in segments],
        ),
    ):
        assert_allclose(actual.cpu().numpy(), expected, atol=1e-4)


@pytest.mark.parametrize("width", [16, 528])
def test_adagrad_matches_dense_update(operations, width):
    bags, vectors, rows = create_bags([3, 0, 90, 8], width)
    direct_ids, owners = np.array([4, 0, 4, 9]), bags.owners().astype(np.int32)
    accumulators, penalties = np.random.default_rng(1).random((2, ROW_COUNT), np.float32)
    gradients = [
        TensorRowGradients(direct_ids, vectors),
        TensorRowGradients(bags.ids, vectors, owners, bags.weights),
    ]
    state = operations.upload(AdagradState(rows, accumulators, penalties))
    operations.apply_adagrad(state, operations.upload(gradients), 0.3, extra_entries=2)
    counts = np.bincount(np.append(bags.ids, direct_ids), minlength=ROW_COUNT)
    gradient = to_dense_gradient([(bags, vectors)], rows.shape)
    np.add.at(gradient, direct_ids, vectors)
    gradient += ((counts > 0) * (counts + 2) * penalties)[:, None] * rows
    totals = accumulators + (gradient**2).sum(1) / 100
    assert_allclose(state.accumulators.cpu().numpy(), totals, rtol=1e-5)
    assert_allclose(state.rows.cpu().numpy(), rows - 0.3 * gradient / np.sqrt(totals)[:, None], atol=1e-5)


@pytest.mark.parametrize("group_offsets", [[0, 12], [0, 5, 6, 12]])
def test_refinement_gradients_match_compiled_kernel(device, group_offsets):
    operations, random = TorchOperations(Device(device, ThreadPool(1))), np.random.default_rng(0)
    offsets, vectors = compute_offsets(random.integers(2, 40, 12)), create_bags([1], 32)[2]
    corpus = Corpus(offsets, random.integers(ROW_COUNT, size=offsets[-1], dtype=np.int32), ROW_COUNT)
    data = refinement.create_refinement_data(corpus, random.random(ROW_COUNT, np.float32), None)
    views = refinement.sample_views(data, np.arange(12), 5, None)
    expected_loss, expected_gradients = 0, []
    for group in np.split(np.arange(12), group_offsets[1:-1]):
        entries = [np.arange(*views.offsets[view : view + 2]) for view in (*group, *group + 12)]
        columns = (array[np.concatenate(entries)] for array in views[1:])
        group_views = Bags(compute_offsets(list(map(len, entries))), *columns)
        loss, gradient = refinement.compute_gradients(vectors, group_views, None)
        expected_loss += loss
        expected_gradients.append(gradient)
    arguments = operations.upload((vectors, views, Tiling.from_offsets(np.array(group_offsets))))
    loss, gradient = compute_gradients(operations, *arguments)
    assert loss.item() == pytest.approx(expected_loss, rel=1e-5)
    actual = operations.sum_gradients([gradient], ROW_COUNT).cpu().numpy()
    assert_allclose(actual, to_dense_gradient(expected_gradients, vectors.shape), atol=1e-5)


@pytest.mark.parametrize("loss", [Softmax, SampledSoftmax, HierarchicalSoftmax, NegativeSampling, Cosine])
def test_built_in_formula_satisfies_contract_on_device(device, loss, monkeypatch):
    monkeypatch.setattr("docembed_losses.softmax._MAX_TENSOR_SCORES", 200)  # several blocks
    contract = LossContract()
    contract.loss, contract.torch_device = loss(), device
    for scale in (1, 100):
        contract.test_tensor_formula_matches_gradients(False, scale)


def test_chunked_transfer_preserves_read_only_array(device, monkeypatch):
    monkeypatch.setattr("docembed.backends.torch.device._CHUNK_BYTES", 200)
    array = create_bags([1], 16)[2][:, :13]
    array.flags.writeable, result = False, np.zeros_like(array)
    with ThreadPool(2) as pool:
        transfers = Device(device, pool)
        transfers.download(transfers.upload(array), result)
    assert_array_equal(result, array)
