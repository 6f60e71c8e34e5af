"""Softmax with a sampled normalizer (after Jean et al., 2015).

For a bag with weights t and total weight n, and M words j drawn from the noise distribution q:

    loss = sum_w t_w (log Z - s_w),    Z = sum_w exp(s_w) + sum_j exp(s_j) / (M q_j)

The bag's target words enter Z exactly, which keeps the loss positive for every sample.
"""

import math
from dataclasses import dataclass

import numpy as np

from docembed.plugin import (
    Bags,
    Doubles,
    Floats,
    Loss,
    Objective,
    Tensor,
    TensorOperations,
    functions,
    helper,
    hookimpl,
    kernel,
    lanes,
)
from docembed_losses.noise import (
    NoiseSample,
    SampledLoss,
    SampledObjective,
    ScoreBuffers,
    compute_noise_distribution,
    score_tiles,
)


@dataclass(frozen=True)
class SampledSoftmax(SampledLoss):
    """Softmax with its normalizer estimated from a sample of words."""

    name = "sampled-softmax"

    def objective(self, frequencies: Doubles, windows: bool) -> Objective:
        prior = frequencies if self.biases else np.ones_like(frequencies)
        biases = np.log(prior), np.log(prior / compute_noise_distribution(frequencies))
        return SampledObjective(self, frequencies, windows, biases, _compute_gradients, _compute_tensor_loss)


@helper
def _compute_example_loss(scores: Floats, weights: Floats, noise_scores: Floats, log_samples: float) -> float:
    max_score = max(functions.largest(scores), functions.largest(noise_scores) - log_samples)
    weighted_margin = total_weight = lanes.splat(0.0)
    for offset in range(0, len(scores), lanes.WIDTH):
        weight = lanes.load(weights, offset, 0.0)
        weighted_margin += weight * (max_score - lanes.load(scores, offset, 0.0))
        total_weight += weight
    n = lanes.total(total_weight)
    z = functions.exponentiate(scores, max_score) + functions.exponentiate(
        noise_scores, max_score + log_samples
    )
    functions.scale(noise_scores, n / z)
    for offset in range(0, len(scores), lanes.WIDTH):
        lanes.store(
            scores, offset, lanes.load(scores, offset, 0.0) * (n / z) - lanes.load(weights, offset, 0.0)
        )
    result: float = lanes.total(weighted_margin) + n * math.log(z)
    return result


@kernel
def _compute_gradients(_parameter: float, sample: NoiseSample, buffers: ScoreBuffers) -> float:
    return score_tiles(_compute_example_loss, math.log(sample.noise.shape[1]), sample, buffers)


def _compute_tensor_loss(
    operations: TensorOperations,
    bags: Bags,
    owners: Tensor,
    scores: Tensor,
    noise_scores: Tensor,
    _parameter: float,
) -> tuple[Tensor, Tensor, Tensor]:
    noise_scores -= math.log(noise_scores.shape[1])
    max_scores = operations.reduce_bags(scores, bags, "max").maximum(noise_scores.amax(1))
    shifted = scores - max_scores.index_select(0, owners)
    exponentials, noise_exponentials = shifted.exp(), noise_scores.sub_(max_scores[:, None]).exp_()
    n = operations.reduce_bags(bags.weights, bags)
    z = operations.reduce_bags(exponentials, bags) + noise_exponentials.sum(1)
    scales = n / z
    return (
        n @ z.log() - shifted @ bags.weights,
        exponentials.mul_(scales.index_select(0, owners)).sub_(bags.weights),
        noise_exponentials.mul_(scales[:, None]),
    )


@hookimpl
def docembed_losses() -> list[type[Loss]]:
    return [SampledSoftmax]
