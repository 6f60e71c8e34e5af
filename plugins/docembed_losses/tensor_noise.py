"""The PyTorch formula that the sampled losses share: `noise.score_tiles` as batched matrix products."""

from collections.abc import Callable
from dataclasses import dataclass

from docembed.plugin import Bags, Tensor, TensorGradients, TensorOperations, TensorRowGradients, Tiling

# (operations, bags, each entry's bag, target scores, each bag's noise scores, a parameter)
# -> the loss, and its gradients for the target scores and the noise scores
TensorLoss = Callable[[TensorOperations, Bags, Tensor, Tensor, Tensor, float], tuple[Tensor, Tensor, Tensor]]


@dataclass(frozen=True)
class SampledFormula:
    operations: TensorOperations
    compute_loss: TensorLoss
    loss_parameter: float
    biases: Tensor
    noise_biases: Tensor

    def __call__(
        self,
        hidden: Tensor,
        rows: Tensor,
        sample: tuple[Bags, Tensor, Tensor],
        tiling: Tiling,
        training: bool,
    ) -> TensorGradients:
        (bags, _, noise), operations = sample, self.operations
        owners, noise_ids = operations.compute_owners(bags), noise.flatten()
        scores = operations.pair_dots(hidden, owners, rows, bags.ids) + self.biases.index_select(0, bags.ids)
        tiles, noise_rows = tiling.split_rows(hidden), rows.index_select(0, noise_ids).view(*noise.shape, -1)
        noise_biases = self.noise_biases.index_select(0, noise_ids).view(len(noise), 1, -1)
        noise_scores = tiling.join_rows(noise_biases.baddbmm(tiles, noise_rows.mT))
        loss, logit_gradients, noise_gradients = self.compute_loss(
            operations, bags, owners, scores, noise_scores, self.loss_parameter
        )
        noise_gradients = tiling.split_rows(noise_gradients)
        hidden_gradient = operations.weighted_sums(rows, bags._replace(weights=logit_gradients))
        hidden_gradient += tiling.join_rows(noise_gradients.bmm(noise_rows))
        if not training:
            return TensorGradients(loss, hidden_gradient, ())
        row_gradients = (
            TensorRowGradients(bags.ids, hidden, owners, logit_gradients),
            TensorRowGradients(noise_ids, noise_gradients.mT.bmm(tiles).flatten(0, 1)),
        )
        return TensorGradients(loss, hidden_gradient, row_gradients)
