"""The contract that every loss must satisfy, as tests for pytest. For your own loss:

class TestMyLoss(docembed.testing.LossContract):
    loss = MyLoss()
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from docembed.errors import DocembedWarning
from docembed.estimators import Doc2Vec, Word2Vec
from docembed.kernels.sparse import Bags, RowGradients
from docembed.kernels.thread_pool import ThreadPool
from docembed.training.loss import Loss, Objective, Targets
from docembed.training.registry import PluginEntry, get_registry
from docembed.training.tensors import Tiling
from docembed.utils.arrays import Doubles, Floats, Longs, compute_offsets

_TERM_COUNT, _WIDTH, _TILES = 53, 32, (0, 4, 7)

Estimator = Doc2Vec | Word2Vec


def generate_topic_corpus(
    document_count: int = 240, topic_count: int = 4, seed: int = 0
) -> tuple[list[str], Longs]:
    """Generate texts that mix common words (`c0`, ...) with topic words (`t2w0`, ...), and their labels."""
    random = np.random.default_rng(seed)
    labels = np.arange(document_count) % topic_count
    texts = []
    for label in labels:
        topic_words = [f"t{label}w{word}" for word in random.integers(25, size=20)]
        common_words = [f"c{word}" for word in random.zipf(1.5, size=20) % 40]
        texts.append(" ".join(random.permutation(topic_words + common_words)))
    return texts, labels


def to_dense_gradient(parts: Sequence[RowGradients], shape: tuple[int, ...]) -> Doubles:
    """Sum sparse row gradients into a dense matrix."""
    total = np.zeros(shape)
    for bags, vectors in parts:
        np.add.at(total, bags.ids, bags.weights[:, None] * vectors[bags.owners()])
    return total


def assert_gradient(
    compute_loss: Callable[[Floats], float], point: Floats, gradient: Floats | Doubles
) -> None:
    """Compare with central differences, along the gradient itself and along random directions."""
    random, step, gradient_norm = np.random.default_rng(0), 0.02, np.linalg.norm(gradient)
    assert gradient_norm > 0, "the gradient is zero"
    for direction in (gradient, *random.standard_normal((8, *point.shape))):
        direction = direction / np.linalg.norm(direction)
        forward, backward = (
            compute_loss((point + sign * step * direction).astype(np.float32)) for sign in (1, -1)
        )
        assert_allclose(
            (forward - backward) / (2 * step), (gradient * direction).sum(), atol=2e-3 * gradient_norm
        )


class LossContract:
    loss: Loss
    torch_device = "cpu:0"  # for the optional PyTorch formula; "cuda" tests it on a GPU

    @pytest.fixture(autouse=True)
    def _register_loss(self, monkeypatch: pytest.MonkeyPatch) -> None:
        """Register the loss, so that the suite also runs on a plugin that is not installed."""
        entry = PluginEntry("loss", self.loss.name, "the tests", type(self.loss))
        monkeypatch.setattr("os.process_cpu_count", lambda: 8)  # n_jobs is capped at the core count
        monkeypatch.setitem(get_registry().entries, ("loss", self.loss.name), entry)

    @pytest.fixture(
        params=[*sorted(name for kind, name in get_registry().entries if kind == "architecture"), "refine=0"]
    )
    def estimator(self, request: pytest.FixtureRequest) -> Estimator:
        if request.param == "refine=0":
            return Doc2Vec(loss=self.loss, vector_size=20, epochs=10, refine=0)
        estimator_class = (
            Doc2Vec if get_registry().get_architecture(request.param).embeds_documents else Word2Vec
        )
        return estimator_class(architecture=request.param, loss=self.loss, vector_size=20, epochs=10)

    @pytest.mark.parametrize("windows", [False, True])
    def test_gradients_match_finite_differences(self, windows: bool) -> None:
        objective, hidden, rows, prepared = self._create_problem(windows)
        result = objective.gradients(hidden, rows, prepared, True)
        assert_gradient(
            lambda point: objective.gradients(point, rows, prepared, True).loss, hidden, result.hidden
        )
        row_gradient = to_dense_gradient(result.rows, rows.shape)
        assert_gradient(
            lambda point: objective.gradients(hidden, point, prepared, True).loss, rows, row_gradient
        )

    def test_inference_gradient_matches_training_and_inputs_are_unchanged(self) -> None:
        objective, hidden, rows, prepared = self._create_problem()
        original = hidden.copy(), rows.copy()
        trained, inferred = (objective.gradients(hidden, rows, prepared, flag) for flag in (True, False))
        assert_allclose(inferred.hidden, trained.hidden, atol=1e-5)
        assert_array_equal(hidden, original[0])
        assert_array_equal(rows, original[1])

    def test_empty_bag_has_zero_gradient(self) -> None:
        objective, hidden, rows, prepared = self._create_problem()
        assert not objective.gradients(hidden, rows, prepared, True).hidden[1].any()

    def test_padding_stays_zero(self) -> None:
        objective, hidden, rows, prepared = self._create_problem()
        hidden[:, -5:] = rows[:, -5:] = 0
        result = objective.gradients(hidden, rows, prepared, True)
        assert not result.hidden[:, -5:].any()
        assert not to_dense_gradient(result.rows, rows.shape)[:, -5:].any()

    def test_large_scores_do_not_overflow(self) -> None:
        objective, hidden, rows, prepared = self._create_problem()
        result = objective.gradients(100 * hidden, 100 * rows, prepared, True)
        for values in (result.loss, result.hidden, to_dense_gradient(result.rows, rows.shape)):
            assert np.isfinite(np.sum(values))

    @pytest.mark.parametrize("scale", [1, 10, 100])  # large scores must not overflow
    @pytest.mark.parametrize("windows", [False, True])
    def test_tensor_formula_matches_gradients(self, windows: bool, scale: float) -> None:
        objective, hidden, rows, prepared = self._create_problem(windows)
        if type(objective).create_tensor_formula is Objective.create_tensor_formula:
            pytest.skip("the loss has no PyTorch formula")
        torch = pytest.importorskip("torch")
        from docembed.backends.torch.backend import create_operations
        from docembed.backends.torch.device import Device

        operations = create_operations(Device(self.torch_device, ThreadPool(1)))
        operations.product_dtype = torch.float32
        formula, arrays = objective.create_tensor_formula(operations), (scale * hidden, scale * rows)
        assert formula
        expected = objective.gradients(*arrays, prepared, True)
        tensor_hidden, tensor_rows, tensors = operations.upload((*arrays, prepared))
        tiling = operations.upload(Tiling.from_offsets(np.array(_TILES)))
        trained, inferred = (
            formula(tensor_hidden, tensor_rows, tensors, tiling, flag) for flag in (True, False)
        )
        for actual, reference in (
            (trained.loss, expected.loss),
            (trained.hidden, expected.hidden),
            (inferred.hidden, expected.hidden),
            (operations.sum_gradients(trained.rows, len(rows)), to_dense_gradient(expected.rows, rows.shape)),
        ):
            assert_allclose(actual.cpu().numpy(), reference, atol=1e-5 * scale * np.abs(reference).max())
        for tensor, array in zip((tensor_hidden, tensor_rows), arrays, strict=True):
            assert_array_equal(tensor.cpu().numpy(), array)

    def test_settings_round_trip_through_json(self) -> None:
        assert type(self.loss)(**json.loads(json.dumps(asdict(self.loss)))) == self.loss

    def test_recovers_synthetic_topics_in_held_out_documents(self, estimator: Estimator) -> None:
        (texts, labels), (test_texts, test_labels) = generate_topic_corpus(), generate_topic_corpus(seed=1)
        train_vectors = estimator.fit_transform(texts)
        nearest = (estimator.transform(test_texts) @ train_vectors.T).argmax(axis=1)
        assert (labels[nearest] == test_labels).mean() > 0.95
        curve = estimator.loss_curve_
        assert curve.shape == (10,)
        assert curve[0] > curve[-1] > 0

    def test_result_is_independent_of_thread_count(self, estimator: Estimator) -> None:
        texts, _ = generate_topic_corpus()
        expected, *results = (
            estimator.set_params(n_jobs=count, epochs=2).fit_transform(texts) for count in (1, 2, 8)
        )
        for actual in results:
            assert_array_equal(actual, expected)

    def test_vector_is_independent_of_batch(self, estimator: Estimator) -> None:
        texts, _ = generate_topic_corpus()
        batch_vectors = estimator.fit_transform(texts)
        for row in (0, 77, 239):
            assert_allclose(estimator.transform([texts[row]])[0], batch_vectors[row], atol=1e-5)
        with pytest.warns(DocembedWarning, match="zero vector"):
            mixed = estimator.transform(["", texts[5], "unheard"])
        assert not mixed[[0, 2]].any()
        assert_allclose(mixed[1], batch_vectors[5], atol=1e-5)

    def test_loaded_model_returns_identical_vectors(self, estimator: Estimator, tmp_path: Path) -> None:
        texts, _ = generate_topic_corpus()
        vectors = estimator.set_params(epochs=2).fit_transform(texts)
        estimator.save(tmp_path / "model")
        loaded = type(estimator).load(tmp_path / "model")
        assert loaded.loss == self.loss
        assert_array_equal(loaded.transform(texts), vectors)

    @pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")  # there is nothing to learn
    def test_single_word_vocabulary_trains(self, estimator: Estimator) -> None:
        assert np.isfinite(estimator.set_params(epochs=2).fit_transform(["echo " * 100] * 60)).all()

    def _create_problem(self, windows: bool = False) -> tuple[Objective, Floats, Floats, Any]:
        """Create two tiles of bags with 0 to 40 entries, some with repeated words."""
        random = np.random.default_rng(0)
        frequencies = random.permutation(1 / np.arange(1, _TERM_COUNT + 1))
        objective = self.loss.objective(frequencies / frequencies.sum(), windows)
        offsets = compute_offsets([1, 0, 3, 17, 40, 4, 2])
        ids = random.integers(_TERM_COUNT, size=offsets[-1], dtype=np.int32)
        bags = Bags(offsets, ids, random.uniform(0.1, 1, len(ids)).astype(np.float32))
        hidden, rows = (
            0.3 * random.standard_normal((n, _WIDTH), np.float32) for n in (7, objective.row_count)
        )
        targets = Targets(bags, np.array(_TILES), np.array([11, 12]), windows)
        return objective, hidden, rows, objective.prepare(targets, True)
