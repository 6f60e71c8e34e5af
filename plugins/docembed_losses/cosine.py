"""Negative sampling on cosines (Thongtan and Phienthrakul, 2019): the score of word w is scale * cos(h, u_w).

Scores do not depend on norms, so there is no L2 penalty. For a unit vector e = x / |x| with gradient g,
x has the gradient (g - (g . e) e) / |x|.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from docembed.plugin import (
    Bags,
    Doubles,
    Floats,
    Gradients,
    Ids,
    Loss,
    Objective,
    RowGradients,
    Targets,
    Tensor,
    TensorFormula,
    TensorGradients,
    TensorOperations,
    TensorRowGradients,
    Tiling,
    Tuning,
    check_number,
    empty_rows,
    fetch_row,
    hookimpl,
    kernel,
    lanes,
    weighted_sums,
)
from docembed_losses.negative_sampling import NegativeSampling, create_objective
from docembed_losses.noise import NoiseSample

_INITIAL_NORM = 0.3
_EPSILON = np.float32(1e-12)  # keeps the zero vector's cosines at zero


@dataclass(frozen=True)
class Cosine(NegativeSampling):
    """Negative sampling on cosine similarities, which ignore the vectors' norms."""

    name = "cosine"
    default_penalty = 0.0
    scale: float = 3.0  # half the paper's, since the biases account for frequency here

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("scale", self.scale, 1e-3, 100)
        check_number("penalty", self.penalty or 0, 0, 0)  # L2 has no effect on cosines

    def tuning(self, windows: bool) -> Tuning:
        return Tuning(learning_rate=0.08, document_penalty=0.0, inference_rate=0.14, inference_steps=8)

    def objective(self, frequencies: Doubles, windows: bool) -> Objective:
        return _Objective(self, frequencies, windows)


class _CompactSample(NamedTuple):
    """A task's noise sample, with each id replaced by its index in `row_ids`."""

    sample: NoiseSample
    row_ids: Ids


class _Objective(Objective):
    def __init__(self, loss: Cosine, frequencies: Doubles, windows: bool) -> None:
        self._dot_objective, self._scale = create_objective(loss, frequencies, windows), loss.scale
        self.row_count = len(frequencies)

    def initial_rows(self, size: int, random: np.random.Generator) -> Floats:
        rows = random.standard_normal((self.row_count, size), np.float32)
        rows *= _INITIAL_NORM / np.sqrt(size)
        return rows

    def inference_start(self, size: int) -> Floats:
        return np.full(size, _INITIAL_NORM / np.sqrt(size), np.float32)

    def prepare(self, targets: Targets, training: bool) -> _CompactSample:
        bags, tiles, noise = self._dot_objective.prepare(targets, training)
        row_ids, inverse = np.unique(np.append(bags.ids, noise), return_inverse=True)
        target_ids, noise_ids = np.split(inverse.astype(np.int32), [len(bags.ids)])
        return _CompactSample(
            NoiseSample(bags._replace(ids=target_ids), tiles, noise_ids.reshape(noise.shape)), row_ids
        )

    def gradients(self, hidden: Floats, rows: Floats, prepared: _CompactSample, training: bool) -> Gradients:
        sample, row_ids = prepared
        unit_hidden = _NormalizedVectors.from_rows(
            hidden, np.arange(len(hidden), dtype=np.int32), self._scale
        )
        unit_rows, model = _NormalizedVectors.from_rows(rows, row_ids, 1.0), self._dot_objective.model
        model = model._replace(biases=(biases := model.biases[row_ids]), noise_biases=biases)
        result = self._dot_objective.score_sample(
            model, unit_hidden.normalized, unit_rows.normalized, sample, training, None
        )
        row_gradients = (
            [RowGradients.of_rows(row_ids, unit_rows.backward(_sum_row_gradients(result, len(row_ids))))]
            if training
            else []
        )
        return Gradients(result.loss, unit_hidden.backward(result.hidden), row_gradients)

    def create_tensor_formula(self, operations: TensorOperations) -> TensorFormula:
        dot_formula = self._dot_objective.create_tensor_formula(operations)

        def compute_gradients(
            hidden: Tensor, rows: Tensor, prepared: _CompactSample, tiling: Tiling, training: bool
        ) -> TensorGradients:
            sample, row_ids = prepared
            unit_hidden, hidden_factors = _normalize_tensor(hidden)
            unit_rows, row_factors = _normalize_tensor(rows.index_select(0, row_ids))
            biases = dot_formula.biases.index_select(0, row_ids)
            formula = replace(dot_formula, biases=biases, noise_biases=biases)
            result, row_gradients = (
                formula(self._scale * unit_hidden, unit_rows, sample, tiling, training),
                [],
            )
            if training:
                sums = operations.sum_gradients(result.rows, len(row_ids))
                row_gradients.append(
                    TensorRowGradients(row_ids, _project_tensor(sums, unit_rows, row_factors))
                )
            hidden_gradient = _project_tensor(result.hidden, unit_hidden, self._scale * hidden_factors)
            return TensorGradients(result.loss, hidden_gradient, row_gradients)

        return compute_gradients


def _normalize_tensor(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """The unit vectors, and the scale factor of each."""
    factors = (vectors.square().sum(1, keepdim=True) + float(_EPSILON)).rsqrt_()
    return vectors * factors, factors


def _project_tensor(gradient: Tensor, unit_vectors: Tensor, factors: Tensor) -> Tensor:
    return (gradient - (gradient * unit_vectors).sum(1, keepdim=True) * unit_vectors) * factors


class _NormalizedVectors(NamedTuple):
    normalized: Floats  # each with the L2 norm `norm`
    factors: Floats  # the scale factor of each vector
    norm: float

    @staticmethod
    def from_rows(vectors: Floats, ids: Ids, norm: float) -> _NormalizedVectors:
        result = _NormalizedVectors(
            empty_rows(len(ids), vectors.shape[1]), np.empty(len(ids), np.float32), float(norm)
        )
        _normalize_vectors(vectors, ids, *result)
        return result

    def backward(self, gradient: Floats) -> Floats:
        _project_gradient(gradient, *self)
        return gradient


def _sum_row_gradients(result: Gradients, row_count: int) -> Floats:
    """Sum the target and noise gradients into one dense gradient per row."""
    from scipy.sparse import csr_array  # a lazy import: every search loads the plugins

    (bags, hidden), (noise, noise_gradient) = result.rows
    offsets = np.append(bags.offsets, bags.offsets[-1] + noise.offsets[1:])
    entries = np.append(bags.weights, noise.weights), np.append(bags.ids, noise.ids), offsets
    by_row = csr_array(entries, shape=(len(offsets) - 1, row_count)).tocsc()
    return weighted_sums(
        np.concatenate([hidden, noise_gradient]), Bags(by_row.indptr, by_row.indices, by_row.data)
    )


@kernel
def _normalize_vectors(vectors: Floats, ids: Ids, normalized: Floats, factors: Floats, norm: float) -> None:
    for i in range(len(ids)):
        fetch_row(vectors, ids[min(i + 2, len(ids) - 1)])
        squared_norm = lanes.splat(0.0)
        for column in range(0, normalized.shape[1], lanes.WIDTH):
            squared_norm += lanes.read(vectors, ids[i], column) * lanes.read(vectors, ids[i], column)
        factors[i] = norm / np.sqrt(lanes.total(squared_norm) + _EPSILON)
        for column in range(0, normalized.shape[1], lanes.WIDTH):
            lanes.write(normalized, i, column, lanes.read(vectors, ids[i], column) * factors[i])


@kernel
def _project_gradient(gradient: Floats, normalized: Floats, factors: Floats, norm: float) -> None:
    for i in range(len(normalized)):
        dots = lanes.splat(0.0)
        for column in range(0, normalized.shape[1], lanes.WIDTH):
            dots += lanes.read(gradient, i, column) * lanes.read(normalized, i, column)
        radial = lanes.total(dots) / norm**2
        for column in range(0, normalized.shape[1], lanes.WIDTH):
            tangential = lanes.read(gradient, i, column) - radial * lanes.read(normalized, i, column)
            lanes.write(gradient, i, column, tangential * factors[i])


@hookimpl
def docembed_losses() -> list[type[Loss]]:
    return [Cosine]
