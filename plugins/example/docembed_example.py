"""An example loss in plain NumPy: regress a bag's words to a score of 1, and random words to 0.

For a bag with weights t and total weight n, and M random words j:

    loss = sum_w t_w (s_w - 1) ** 2 + n * noise_weight / M * sum_j s_j ** 2
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from docembed import plugin
from docembed.plugin import Doubles, Floats, Gradients, RowGradients, Targets


@dataclass(frozen=True)
class SquaredError(plugin.Loss):
    """Least squares on a text's words and on random words."""

    name = "squared-error"
    noise_weight: float = 5.0
    samples: int = 128

    def tuning(self, windows: bool) -> plugin.Tuning:
        return plugin.Tuning(learning_rate=0.04)  # a low rate, because this loss's gradient is unbounded

    def objective(self, frequencies: Doubles, windows: bool) -> plugin.Objective:
        return SquaredErrorObjective(self, frequencies)


class SquaredErrorObjective(plugin.Objective):
    def __init__(self, loss: SquaredError, frequencies: Doubles) -> None:
        self.row_count = len(frequencies)
        self.loss = loss
        self.cumulative = np.cumsum(frequencies)[:-1]

    def gradients(self, hidden: Floats, rows: Floats, prepared: Targets, training: bool) -> Gradients:
        bags, samples = prepared.bags, self.loss.samples
        bias = 1 / (1 + self.loss.noise_weight)  # the optimal constant score
        errors = plugin.pair_dots(hidden, rows, bags) + bias - 1
        loss = float(bags.weights @ errors**2)
        score_gradients = bags._replace(weights=2 * bags.weights * errors)
        hidden_gradient, row_gradients = (
            plugin.weighted_sums(rows, score_gradients),
            [RowGradients(score_gradients, hidden)],
        )
        weights = np.bincount(bags.owners(), bags.weights, len(hidden)) * self.loss.noise_weight / samples
        for (start, stop), seed in zip(pairwise(prepared.tiles), prepared.seeds, strict=True):
            noise = np.searchsorted(self.cumulative, np.random.default_rng(seed).random(samples))
            scores = hidden[start:stop] @ rows[noise].T + bias
            noise_gradients = 2 * weights[start:stop, None].astype(np.float32) * scores
            loss += float((noise_gradients * scores).sum()) / 2
            hidden_gradient[start:stop] += noise_gradients @ rows[noise]
            row_gradients.append(RowGradients.of_rows(noise, noise_gradients.T @ hidden[start:stop]))
        return Gradients(loss, hidden_gradient, row_gradients)


@plugin.hookimpl
def docembed_losses() -> list[type[plugin.Loss]]:
    return [SquaredError]
