"""Contrastive refinement on a device. `training.refinement` samples the views, and defines the loss."""

import numpy as np
from torch import Tensor

from docembed.backends.torch.loop import BatchPart, run_epochs, upload_state
from docembed.backends.torch.operations import TorchOperations
from docembed.kernels.sparse import Bags
from docembed.training import refinement
from docembed.training.plan import Plan
from docembed.training.state import ParameterState
from docembed.training.tensors import TensorRowGradients, Tiling
from docembed.utils.progress import ProgressCallback


def refine_vectors(
    operations: TorchOperations,
    data: refinement.RefinementData,
    initial: ParameterState,
    plan: Plan,
    report_progress: ProgressCallback,
) -> None:
    """Refine the rows of `initial` in place."""
    problem, device = refinement.create_refinement_problem(data, plan), operations.device
    state = upload_state(device, initial, problem.penalties[0])

    def prepare_batch(_epoch: int, parts: list[BatchPart]) -> tuple[Bags, Tiling]:
        ((_, pieces, tasks),) = parts
        views = refinement.sample_views(data, pieces, int(tasks[0, 1]), None)
        return views, Tiling.from_offsets(np.append(tasks[:, 0], len(pieces)))

    def run_step(batch: tuple[Bags, Tiling], rate: float) -> tuple[Tensor, float]:
        loss, gradient = compute_gradients(operations, state.rows, *batch)
        operations.apply_adagrad(state, [gradient], rate)
        return loss, len(gradient.vectors)

    run_epochs(problem, plan.refine_epochs, device, prepare_batch, run_step, report_progress)
    device.download(state.rows, initial.rows)


def compute_gradients(
    operations: TorchOperations, vectors: Tensor, views: Bags, groups: Tiling
) -> tuple[Tensor, TensorRowGradients]:
    """The symmetric InfoNCE loss, summed over `groups`. `views` has all spans, and then all complements."""
    hidden, scale = operations.weighted_sums(vectors, views), 1 / refinement.TEMPERATURE
    inverse_norms = (hidden.square().sum(1, keepdim=True) + refinement.MIN_SQUARED_NORM).rsqrt_()
    spans, complements = map(groups.split_rows, hidden.mul_(inverse_norms).chunk(2))
    logits = (spans @ complements.mT).sub_(1).mul_(scale)  # at most 0, since they are shifted cosines
    exponentials, padding = logits.exp().mul_(groups.mask * groups.mask.mT), 1 - groups.mask
    row_sums = exponentials.sum(2, keepdim=True) + padding
    column_sums = exponentials.sum(1, keepdim=True) + padding.mT
    positive_logits = logits.diagonal(dim1=1, dim2=2)[..., None] * groups.mask
    loss = ((row_sums * column_sums.mT).log_() - 2 * positive_logits).sum()
    logit_gradients = exponentials.mul_(scale / row_sums + scale / column_sums)
    logit_gradients.diagonal(dim1=1, dim2=2).sub_(2 * scale)
    gradient = hidden.new_empty(hidden.shape)
    gradient[: len(hidden) // 2] = groups.join_rows(logit_gradients @ complements)
    gradient[len(hidden) // 2 :] = groups.join_rows(logit_gradients.mT @ spans)
    # Backpropagate through the normalization.
    gradient.addcmul_(hidden, (gradient * hidden).sum(1, keepdim=True), value=-1).mul_(inverse_norms)
    return loss, TensorRowGradients(views.ids, gradient, operations.compute_owners(views), views.weights)
