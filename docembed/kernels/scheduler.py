"""Running phases of tasks on several threads, without the GIL.

Workers claim tasks from an atomic counter. A phase starts when all tasks of the previous one have finished.
The barrier waits for tasks and not for workers, so a thread without a task never delays the others.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from docembed.kernels import atomics
from docembed.kernels.jit import kernel
from docembed.kernels.thread_pool import ThreadPool
from docembed.utils.arrays import Longs

_CLAIMED, _FINISHED, _COUNTER_WIDTH = 0, 16, 32  # on separate cache lines
_SPIN_COUNT = 4000  # about as long as a short task
_MIN_SLEEP_MICROSECONDS, _MAX_SLEEP_MICROSECONDS = 50, 1000


class Schedule(NamedTuple):
    task_counts: Longs  # for each phase
    counters: Longs  # a row for each phase
    aborted: Longs  # one element


def create_schedule(task_counts: Sequence[int]) -> Schedule:
    counters = np.zeros((len(task_counts), _COUNTER_WIDTH), np.int64)
    return Schedule(np.array(task_counts, np.int64), counters, np.zeros(1, np.int64))


def run_workers(pool: ThreadPool, schedule: Schedule, worker_count: int, work: Callable[[int], None]) -> None:
    """Call `work` with each worker's index. A worker that returns or raises ends the schedule for all."""

    def run_worker(worker: int) -> None:
        try:
            work(worker)
        finally:
            schedule.aborted[0] = 1

    try:
        pool.map(run_worker, range(worker_count))
    finally:
        schedule.aborted[0] = 1


def count_finished_phases(schedule: Schedule) -> int:
    """Every phase must have a task."""
    return int((schedule.counters[:, _FINISHED] == schedule.task_counts).sum())


@kernel
def claim_task(schedule: Schedule, finished_phase: int) -> tuple[int, int]:
    """Finish a task of `finished_phase` (-1 at first), and return the next phase and task, or (-1, -1)."""
    if finished_phase >= 0:
        atomics.fetch_add(schedule.counters[finished_phase], _FINISHED, 1)
    for phase in range(max(finished_phase, 0), len(schedule.task_counts)):
        counters, task_count = schedule.counters[phase], schedule.task_counts[phase]
        if atomics.load(schedule.aborted, 0):
            break
        task = atomics.fetch_add(counters, _CLAIMED, 1)
        if task < task_count:
            return phase, task
        spin_count, microseconds = 0, _MIN_SLEEP_MICROSECONDS
        while atomics.load(counters, _FINISHED) < task_count and not atomics.load(schedule.aborted, 0):
            if spin_count < _SPIN_COUNT:
                spin_count += 1
                atomics.pause()
            else:  # the thread that holds the last task may need this core
                atomics.sleep(microseconds)
                microseconds = min(2 * microseconds, _MAX_SLEEP_MICROSECONDS)
    return -1, -1
