"""The training step for every architecture and loss, and for refinement: two phases on one scheduler."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from docembed.errors import Parameter, SettingError
from docembed.kernels.arena import Arena, ArenaFullError, create_arena, grow_arenas, reset_arena
from docembed.kernels.jit import bind_callees, kernel
from docembed.kernels.scheduler import (
    Schedule,
    claim_task,
    count_finished_phases,
    create_schedule,
    run_workers,
)
from docembed.kernels.thread_pool import ThreadPool
from docembed.training.batches import UPDATES_PER_EPOCH, Batches, Workload, count_batches, shuffle_batches
from docembed.training.optimizer import (
    SparseAdagrad,
    create_optimizer,
    get_accumulators,
    has_overflowed,
    restart_batch,
    update_partition,
)
from docembed.training.state import ParameterState
from docembed.utils.arrays import Doubles, Floats

# Compiling a task takes seconds, once. A run of fewer tasks loses less than that to the interpreter.
MIN_COMPILED_TASKS = 2000
_MAX_INTERPRETED_WORKERS = 4  # more only queue for the GIL
_PARTITIONS_PER_WORKER = 2
_CHUNK_SECONDS = 0.2  # between returns to Python, for Ctrl-C, progress and checkpoints
_MAX_CHUNK_BATCHES = 1024

# (state, workload index, pieces, seed, optimizers, task index, arena) -> (loss, target weight).
# It stages its gradients, and changes nothing else, so that it can be repeated.
TaskFunction = Callable[..., tuple[float, float]]


@dataclass(frozen=True)
class Problem:
    """What a trainer minimizes."""

    workloads: Sequence[Workload]
    compute_task: TaskFunction
    get_state: Callable[[float], Any]  # from a pass's share of the first learning rate
    is_compiled: bool  # whether `compute_task` is a helper that a kernel can call
    penalties: Sequence[Floats | float]  # for each matrix
    learning_rate: float
    seed: Sequence[int]
    has_long_tasks: bool = False  # whether the interpreter takes a negligible share of a task
    update_factor: float = 1  # multiplies the number of updates in a pass

    def count_examples(self) -> int:
        return sum(int(workload.sizes.sum()) for workload in self.workloads)

    def count_batches(self, min_update_count: float = UPDATES_PER_EPOCH) -> int:
        return count_batches(self.workloads, min_update_count * self.update_factor)

    def schedule_pass(
        self, index: int, pass_count: int, batch_count: int, shard: int = 0
    ) -> tuple[Batches, Doubles]:
        """The batches of pass `index`, and the learning rate of each."""
        rates = self.learning_rate * (1 - (index + np.arange(batch_count) / batch_count) / pass_count)
        return shuffle_batches(self.workloads, batch_count, [*self.seed, index, shard]), rates


class Trainer:
    """Passes over a problem's examples, which change the rows of `parameters` in place."""

    def __init__(
        self,
        problem: Problem,
        parameters: Sequence[ParameterState],
        pool: ThreadPool,
        min_update_count: float = UPDATES_PER_EPOCH,
    ) -> None:
        self._problem, self._parameters, self._pool = problem, parameters, pool
        self.batch_count = problem.count_batches(min_update_count)
        divisor = max(self.batch_count, 1)
        self.batch_size = problem.count_examples() // divisor
        task_count = sum(workload.count_tasks(divisor) for workload in problem.workloads)
        worker_count = max(1, min(pool.count, task_count))
        if not (problem.is_compiled or problem.has_long_tasks):
            worker_count = min(worker_count, _MAX_INTERPRETED_WORKERS)
        partition_count = (
            1 if worker_count == 1 else 1 << (_PARTITIONS_PER_WORKER * worker_count - 1).bit_length()
        )
        self._task_counts, self._chunk_size = [task_count, partition_count], 1
        self._optimizers = tuple(
            create_optimizer(state, penalties, partition_count, task_count)
            for state, penalties in zip(parameters, problem.penalties, strict=True)
        )
        self._arenas = [create_arena() if problem.is_compiled else None for _ in range(worker_count)]
        run_worker = bind_callees(_run_worker, _compute_task=problem.compute_task)
        self._run_worker = _compile_worker(run_worker) if problem.is_compiled else run_worker

    def run_pass(
        self, index: int, pass_count: int, shard: int = 0, first_batch: int = 0
    ) -> Iterator[Doubles]:
        """Yield the loss and the target weight of each batch, for several batches at a time."""
        problem, count = self._problem, self.batch_count
        if not count:
            return
        state = problem.get_state(1 - index / pass_count)
        (pieces, tasks), rates = problem.schedule_pass(index, pass_count, count, shard)
        while first_batch < count:
            chunk, start = slice(first_batch, first_batch + self._chunk_size), time.perf_counter()
            totals = self._run_chunk(state, Batches(pieces, tasks[chunk]), rates[chunk])
            check_convergence(np.isfinite(totals).all(), problem.learning_rate)
            if len(totals):
                batches_per_chunk = len(totals) * _CHUNK_SECONDS / (time.perf_counter() - start)
                self._chunk_size = min(math.ceil(batches_per_chunk), _MAX_CHUNK_BATCHES)
                first_batch += len(totals)
                yield totals

    def flush_accumulators(self) -> None:
        """Copy each optimizer's AdaGrad accumulators to its `ParameterState`."""
        for optimizer, state in zip(self._optimizers, self._parameters, strict=True):
            state.accumulators[:] = get_accumulators(optimizer)

    def _run_chunk(self, state: Any, batches: Batches, rates: Doubles) -> Doubles:
        """Run batches until a buffer is too small. Then grow it, and return the completed batches' totals."""
        schedule = create_schedule(self._task_counts * len(rates))
        totals = np.zeros((*batches.tasks.shape[:2], 2))

        def run_worker(worker: int) -> None:
            with suppress(ArenaFullError):
                self._run_worker(
                    state, batches, rates, self._optimizers, schedule, self._arenas[worker], totals
                )

        run_workers(self._pool, schedule, len(self._arenas), run_worker)
        completed_count = count_finished_phases(schedule) // 2  # only a gradient phase can overflow
        if completed_count < len(rates):
            self._optimizers = tuple(map(restart_batch, self._optimizers))
            if self._problem.is_compiled:
                self._arenas = grow_arenas(self._arenas)
        return np.asarray(totals[:completed_count].sum(axis=1))


def check_convergence(is_finite: Any, learning_rate: float) -> None:
    if not is_finite:
        rate = Parameter("learning_rate", learning_rate)
        raise SettingError("Training diverged with ", rate, ". Lower it, or leave it at 'auto'.")


_compute_task: Any = None  # bound for each problem
_compile_worker = cache(kernel)


def _run_worker(
    state: Any,
    batches: Batches,
    rates: Doubles,
    optimizers: tuple[SparseAdagrad, ...],
    schedule: Schedule,
    arena: Arena,
    totals: Doubles,
) -> None:
    """Compiled for built-in tasks, and interpreted for a plugin's. It returns early after an overflow."""
    phase, task = claim_task(schedule, -1)
    while phase >= 0:
        batch = phase // 2
        reset_arena(arena)
        if phase % 2:
            for optimizer in optimizers:
                update_partition(optimizer, task, rates[batch])
        else:
            for optimizer in optimizers:
                optimizer.gradient_counts[task] = 0
            workload, start, stop, seed = batches.tasks[batch, task]
            if start < stop:
                pieces = batches.pieces[start:stop]
                loss, weight = _compute_task(state, workload, pieces, seed, optimizers, task, arena)
                totals[batch, task, 0], totals[batch, task, 1] = loss, weight
            for optimizer in optimizers:
                if has_overflowed(optimizer):
                    return
        phase, task = claim_task(schedule, phase)
