"""Negative sampling (Mikolov et al., 2013).

For a bag with weights t and total weight n, k negatives per token, and M noise words:

    loss = sum_w t_w softplus(-s_w) + n k / M * sum_j softplus(s_j)
"""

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
    check_number,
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
class NegativeSampling(SampledLoss):
    """Logistic regression that discriminates target words from noise words."""

    name = "negative-sampling"
    negatives: int = 5

    def __post_init__(self) -> None:
        check_number("negatives", self.negatives, 1, whole=True)
        super().__post_init__()

    def objective(self, frequencies: Doubles, windows: bool) -> Objective:
        return create_objective(self, frequencies, windows)


def create_objective(loss: NegativeSampling, frequencies: Doubles, windows: bool) -> SampledObjective:
    # With these log-odds, the zero vector predicts the corpus's frequencies.
    biases = np.log(frequencies / (loss.negatives * compute_noise_distribution(frequencies))) * loss.biases
    return SampledObjective(
        loss,
        frequencies,
        windows,
        (biases, biases),
        _compute_gradients,
        _compute_tensor_loss,
        float(loss.negatives),
    )


@helper
def _compute_example_loss(scores: Floats, weights: Floats, noise_scores: Floats, negatives: float) -> float:
    loss = total_weight = lanes.splat(0.0)
    for offset in range(0, len(scores), lanes.WIDTH):
        weight = lanes.load(weights, offset, 0.0)
        error_probability, log_loss = functions.logistic(0.0 - lanes.load(scores, offset, 0.0))
        lanes.store(scores, offset, 0.0 - weight * error_probability)
        loss += weight * log_loss
        total_weight += weight
    noise_weight = lanes.total(total_weight) * negatives / len(noise_scores)
    for offset in range(0, len(noise_scores), lanes.WIDTH):
        noise_probability, log_loss = functions.logistic(lanes.load(noise_scores, offset, -np.inf))
        lanes.store(noise_scores, offset, noise_weight * noise_probability)
        loss += noise_weight * log_loss
    result: float = lanes.total(loss)
    return result


@kernel
def _compute_gradients(negatives: float, sample: NoiseSample, buffers: ScoreBuffers) -> float:
    return score_tiles(_compute_example_loss, negatives, sample, buffers)


def _compute_tensor_loss(
    operations: TensorOperations,
    bags: Bags,
    _owners: Tensor,
    scores: Tensor,
    noise_scores: Tensor,
    negatives: float,
) -> tuple[Tensor, Tensor, Tensor]:
    noise_weights = operations.reduce_bags(bags.weights, bags) * (negatives / noise_scores.shape[1])
    negated, zero = -scores, scores.new_zeros(())
    return (
        negated.logaddexp(zero) @ bags.weights + noise_scores.logaddexp(zero).sum(1) @ noise_weights,
        -negated.sigmoid().mul_(bags.weights),
        noise_scores.sigmoid().mul_(noise_weights[:, None]),
    )


@hookimpl
def docembed_losses() -> list[type[Loss]]:
    return [NegativeSampling]
