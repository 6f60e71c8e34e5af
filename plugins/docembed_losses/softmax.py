"""The exact softmax over the whole vocabulary.

For a bag with weights t and total weight n, and scores s_w = h . u_w + log p_w:

    loss = sum_w t_w (log Z - s_w),    Z = sum over all words of exp(s_w)

The gradient with respect to s_w is n softmax(s)_w - t_w.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from docembed.plugin import (
    Doubles,
    Floats,
    Gradients,
    Longs,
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
    functions,
    hookimpl,
    kernel,
    multiply,
    pair_dots,
    weighted_sums,
)
from docembed_losses.penalty import check_penalty, compute_row_penalties

_MAX_BLOCK_SCORES, _CHUNK_SIZE = 1 << 24, 512
_MAX_TENSOR_SCORES, _TENSOR_ALIGNMENT = 1 << 27, 64  # tensor cores need aligned matrix dimensions


@dataclass(frozen=True)
class Softmax(Loss):
    """The exact softmax. Each example costs time in proportion to the vocabulary."""

    name = "softmax"
    penalty: float | None = None
    biases: bool = True

    def __post_init__(self) -> None:
        check_penalty(self.penalty)

    def to_textbook(self) -> Self:
        return replace(self, penalty=0.0, biases=False)

    def objective(self, frequencies: Doubles, windows: bool) -> Objective:
        return _Objective(self, frequencies, windows)


class _Objective(Objective):
    dense = True

    def __init__(self, loss: Softmax, frequencies: Doubles, windows: bool) -> None:
        self.row_count = len(frequencies)
        strength = loss.penalty if loss.penalty is not None else 0 if windows else 0.1
        self.row_penalties = compute_row_penalties(strength, frequencies)
        self._biases = (np.log(frequencies) * loss.biases).astype(np.float32)
        # All chunks have one width. The last overlaps its predecessor, so the repeated words are masked.
        width = min(_CHUNK_SIZE, len(frequencies))
        self._starts = np.minimum(np.arange(0, len(frequencies), width), len(frequencies) - width)
        self._chunk_biases = self._biases[self._starts[:, None] + np.arange(width)]
        self._chunk_biases[-1, : -len(frequencies) % width] = -np.inf

    def gradients(self, hidden: Floats, rows: Floats, prepared: Targets, training: bool) -> Gradients:
        bags, (chunk_count, width) = prepared.bags, self._chunk_biases.shape
        block_count = math.ceil(len(hidden) * len(rows) / _MAX_BLOCK_SCORES)
        block_size = math.ceil(len(hidden) / block_count)
        buffers = _SoftmaxBuffers(
            hidden,
            rows,
            total_weights=np.bincount(bags.owners(), bags.weights, len(hidden)).astype(np.float64),
            exponentials=np.empty((chunk_count, block_size, width), np.float32),
            max_scores=np.empty((block_size, chunk_count), np.float32),
            sums=np.empty((block_size, chunk_count), np.float32),
            hidden_gradient=np.empty_like(hidden),
            row_gradient=np.empty_like(rows if training else rows[:0]),
        )
        loss = _compute_log_partition(buffers, self._starts, self._chunk_biases)
        scores = pair_dots(hidden, rows, bags) + self._biases[bags.ids]
        observed = bags._replace(weights=-bags.weights)
        expected = RowGradients.of_rows(np.arange(len(buffers.row_gradient)), buffers.row_gradient)
        return Gradients(
            loss - float(bags.weights @ scores.astype(np.float64)),
            buffers.hidden_gradient + weighted_sums(rows, observed),
            [expected, RowGradients(observed, hidden)],
        )

    def create_tensor_formula(self, operations: TensorOperations) -> TensorFormula:
        # The softmax ignores a shift, and scores near zero lose less to rounding in `product_dtype`.
        count, centered = self.row_count, self._biases - self._biases.mean()
        biases = operations.upload(np.pad(centered, (0, -count % _TENSOR_ALIGNMENT), constant_values=-np.inf))
        row_ids = operations.upload(np.arange(count, dtype=np.int32))
        block_size = max(1, _MAX_TENSOR_SCORES // len(biases))

        def compute_gradients(
            hidden: Tensor, rows: Tensor, targets: Targets, _tiling: Tiling, training: bool
        ) -> TensorGradients:
            bags, dtype = targets.bags, operations.product_dtype if training else rows.dtype
            totals, aligned_rows = (
                operations.reduce_bags(bags.weights, bags)[:, None],
                rows.new_zeros(len(biases), rows.shape[1], dtype=dtype),
            )
            aligned_rows[:count] = rows
            observed = bags._replace(weights=-bags.weights)
            loss, hidden_gradient, row_gradient = (
                0,
                operations.weighted_sums(rows, observed),
                rows.new_zeros(rows.shape if training else 0),
            )
            for start in range(0, len(hidden), block_size):
                block = slice(start, start + block_size)
                scores = biases.to(dtype).addmm(hidden[block].to(dtype), aligned_rows.T)
                probabilities = scores.softmax(1)
                hidden_gradient[block].addcmul_(probabilities @ aligned_rows, totals[block])
                if training:
                    row_gradient += (probabilities.T @ (hidden[block] * totals[block]).to(dtype))[:count]
                    # log Z = s_w - log p_w for any word w, and the largest p_w cannot underflow.
                    largest, words = probabilities.max(1, keepdim=True)
                    loss += ((scores.gather(1, words) - largest.float().log()) * totals[block]).sum()
            if not training:
                return TensorGradients(None, hidden_gradient, ())
            owners = operations.compute_owners(bags)
            scores = operations.pair_dots(hidden, owners, rows, bags.ids) + biases.index_select(0, bags.ids)
            return TensorGradients(
                loss - scores @ bags.weights,
                hidden_gradient,
                [
                    TensorRowGradients(row_ids, row_gradient),
                    TensorRowGradients(bags.ids, hidden, owners, observed.weights),
                ],
            )

        return compute_gradients


class _SoftmaxBuffers(NamedTuple):
    hidden: Floats
    rows: Floats
    total_weights: Doubles  # each bag's n
    exponentials: Floats  # for each chunk and example, exp(score - max_score)
    max_scores: Floats  # for each example and chunk, the largest score
    sums: Floats  # for each example and chunk, the sum of the exponentials
    hidden_gradient: Floats
    row_gradient: Floats  # it has no rows during inference


@kernel
def _compute_log_partition(buffers: _SoftmaxBuffers, starts: Longs, biases: Floats) -> float:
    """The sum of n log Z, and its gradients. A chunk's scores fit in the CPU cache."""
    loss, (chunk_count, width), block_size = 0.0, biases.shape, len(buffers.max_scores)
    for first in range(0, len(buffers.hidden), block_size):
        hidden, gradient = (
            buffers.hidden[first : first + block_size],
            buffers.hidden_gradient[first : first + block_size],
        )
        for c in range(chunk_count):
            scores = buffers.exponentials[c][: len(hidden)]
            multiply(scores, 0.0, hidden, False, buffers.rows[starts[c] : starts[c] + width], True)
            for i in range(len(hidden)):
                functions.add(scores[i], biases[c])
                buffers.max_scores[i, c] = functions.largest(scores[i])
                buffers.sums[i, c] = functions.exponentiate(scores[i], buffers.max_scores[i, c])
        for i in range(len(hidden)):
            max_score, z = functions.largest(buffers.max_scores[i]), 0.0
            functions.exponentiate(buffers.max_scores[i], max_score)
            for c in range(chunk_count):
                z += buffers.max_scores[i, c] * buffers.sums[i, c]
            loss += buffers.total_weights[first + i] * (max_score + math.log(z))
            # These become the factors that convert exponentials to logit gradients.
            functions.scale(buffers.max_scores[i], buffers.total_weights[first + i] / z)
        # In reverse order, so that the unmasked gradient of the overlap is written last.
        for c in range(chunk_count - 1, -1, -1):
            logit_gradients, words = (
                buffers.exponentials[c][: len(hidden)],
                slice(starts[c], starts[c] + width),
            )
            for i in range(len(hidden)):
                functions.scale(logit_gradients[i], buffers.max_scores[i, c])
            multiply(
                gradient,
                1.0 if c < chunk_count - 1 else 0.0,
                logit_gradients,
                False,
                buffers.rows[words],
                False,
            )
            if len(buffers.row_gradient):
                multiply(
                    buffers.row_gradient[words], 1.0 if first else 0.0, logit_gradients, True, hidden, False
                )
    return loss


@hookimpl
def docembed_losses() -> list[type[Loss]]:
    return [Softmax]
