"""Running a problem's epochs on a device, with the batches and learning rates of the CPU's trainer."""

from collections.abc import Callable, Iterator
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from docembed.backends.torch.device import Device
from docembed.backends.torch.operations import AdagradState
from docembed.training.loop import History
from docembed.training.state import ParameterState
from docembed.training.trainer import Problem, check_convergence
from docembed.utils.arrays import Floats, Longs
from docembed.utils.progress import ProgressCallback

_STEPS_PER_SYNCHRONIZATION = 32  # it limits how far the host runs ahead, and so the delay of Ctrl-C


class BatchPart(NamedTuple):
    """One workload's share of a batch."""

    workload: int
    pieces: Longs
    tasks: Longs  # for each task that has pieces: its offset in `pieces`, and its seed


def upload_state(device: Device, state: ParameterState, penalties: Floats | float) -> AdagradState:
    row_penalties = np.broadcast_to(np.asarray(penalties, np.float32), state.accumulators.shape)
    return AdagradState(*device.upload((*state, row_penalties)))


def run_epochs(
    problem: Problem,
    epoch_count: int,
    device: Device,
    prepare_batch: Callable[[int, list[BatchPart]], Any],
    run_step: Callable[[Any, float], tuple[Tensor, float]],
    report_progress: ProgressCallback,
) -> History:
    """Threads call `prepare_batch(epoch, parts)`. `run_step(batch, rate)` returns its loss and weight."""
    batch_count = problem.count_batches()
    history = History(batch_size=problem.count_examples() // max(batch_count, 1))

    def iterate_batches() -> Iterator[tuple[int, float, list[BatchPart]]]:
        for epoch in range(epoch_count if batch_count else 0):
            (pieces, tasks), rates = problem.schedule_pass(epoch, epoch_count, batch_count)
            for batch_tasks, rate in zip(tasks, rates.tolist(), strict=True):
                yield epoch, rate, _split_batch(pieces, batch_tasks)

    def iterate_steps() -> Iterator[tuple[int, Tensor, float]]:
        for epoch, rate, batch in device.stream_batches(
            lambda item: (*item[:2], prepare_batch(item[0], item[2])), iterate_batches()
        ):
            yield epoch, *run_step(batch, rate)
            report_progress(1 / (epoch_count * batch_count))

    for steps in batched(iterate_steps(), _STEPS_PER_SYNCHRONIZATION, strict=False):
        losses = torch.stack([loss for _, loss, _ in steps]).tolist()
        check_convergence(np.isfinite(losses).all(), problem.learning_rate)
        for (epoch, _, weight), loss in zip(steps, losses, strict=True):
            history.record(epoch, loss, weight)
    return history


def _split_batch(pieces: Longs, tasks: Longs) -> list[BatchPart]:
    tasks, parts = tasks[tasks[:, 1] < tasks[:, 2]], []
    for workload in sorted(set(tasks[:, 0].tolist())):
        _, starts, stops, seeds = tasks[tasks[:, 0] == workload].T
        offsets = starts - starts[0]
        parts.append(BatchPart(workload, pieces[starts[0] : stops[-1]], np.column_stack([offsets, seeds])))
    return parts
