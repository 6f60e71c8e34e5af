"""Running a problem's epochs on one machine, with progress, a loss history and checkpoints."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

import numpy as np

from docembed.errors import Parameter, warn
from docembed.kernels.thread_pool import ThreadPool
from docembed.training.checkpoint import Checkpoint
from docembed.training.network import Weights
from docembed.training.plan import Plan
from docembed.training.state import MAX_WEIGHT, ParameterState, unpad_blocks
from docembed.training.trainer import Problem, Trainer, check_convergence
from docembed.utils.arrays import Floats
from docembed.utils.progress import ProgressCallback


@dataclass
class History:
    epochs: list[list[float]] = field(default_factory=list)  # the summed loss and target weight of each
    initial_loss: float = 0.0  # the first batch's mean
    steps: int = 0
    batch_size: int = 0  # examples between two updates

    def record(self, epoch: int, loss: float, weight: float) -> None:
        if epoch == len(self.epochs):
            self.epochs.append([0.0, 0.0])
        self.epochs[epoch][0] += loss
        self.epochs[epoch][1] += weight
        self.initial_loss = self.initial_loss or (loss / weight if weight else 0.0)
        self.steps += 1


class TrainingResult(NamedTuple):
    weights: Weights  # unpadded
    loss_curve: list[float]  # each epoch's mean loss
    batch_size: int


def run_epochs(
    problem: Problem,
    parameters: Sequence[ParameterState],
    epoch_count: int,
    pool: ThreadPool,
    report_progress: ProgressCallback,
    checkpoint: Checkpoint | None = None,
) -> History:
    """Train `parameters` in place."""
    arrays = [array for state in parameters for array in state]
    history = History(**(checkpoint and checkpoint.restore(arrays)) or {})
    trainer = Trainer(problem, parameters, pool)
    if not (batch_count := trainer.batch_count):
        return history
    history.batch_size, step_count = trainer.batch_size, epoch_count * batch_count
    report_progress(history.steps / step_count)
    for epoch in range(history.steps // batch_count, epoch_count):
        for totals in trainer.run_pass(epoch, epoch_count, first_batch=history.steps % batch_count):
            for loss, weight in totals.tolist():
                history.record(epoch, loss, weight)
            report_progress(len(totals) / step_count)
            if (
                checkpoint
                and history.steps < step_count
                and checkpoint.is_due(history.steps % batch_count == 0)
            ):
                trainer.flush_accumulators()
                checkpoint.save(asdict(history), arrays)
    if checkpoint:
        checkpoint.complete_stage(asdict(history))
    return history


def finish_training(
    plan: Plan, weights: Weights, history: History, extrema: Sequence[Floats] | None = None
) -> TrainingResult:
    """Check that training converged, and remove the padding of `weights`.

    `extrema` has each matrix's minimum and maximum, if a device computed them.
    """
    curve, rate = [loss / weight if weight else 0.0 for loss, weight in history.epochs], plan.learning_rate
    for rows in extrema or weights:
        check_convergence(np.maximum(rows.max(initial=0), -rows.min(initial=0)) < MAX_WEIGHT, rate)
    if curve and curve[-1] > 1.5 * history.initial_loss > 0:
        warn("Training with ", Parameter("learning_rate", rate), " made the loss worse. Lower it.")
    unpadded = Weights(*(unpad_blocks(rows, plan.vector_size) for rows in weights))
    return TrainingResult(unpadded, curve, history.batch_size)
