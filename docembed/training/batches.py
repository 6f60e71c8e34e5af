"""Dividing one pass over the examples into batches of tasks. The result is the same on any thread count."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from docembed.utils.arrays import Longs, compute_offsets

UPDATES_PER_EPOCH = 48  # the minimum, while batches stay above _MIN_BATCH_SIZE
TASKS_PER_BATCH = 32  # two for each of 16 workers
_MIN_BATCH_SIZE = 128
# Above this count, adjacent pieces are shuffled as a block, so that one page from the disk serves them all.
_MAX_UNBLOCKED_PIECES, _BLOCK_SIZE = 1 << 19, 8


class Workload(NamedTuple):
    """Pieces that are batched together."""

    sizes: Longs  # each piece's approximate number of examples
    task_size: int  # the maximum number of examples in a task
    batch_size: int  # and between two updates
    min_task_size: int | None = None  # if set, tasks shrink toward it until a batch has TASKS_PER_BATCH

    def count_tasks(self, batch_count: int) -> int:
        """In each batch. The count is even, for two threads."""
        size = int(self.sizes.sum()) / batch_count
        count = 2 * math.ceil(size / self.task_size / 2)
        return max(count, min(TASKS_PER_BATCH, 2 * int(size / (self.min_task_size or math.inf) / 2)))


class Batches(NamedTuple):
    pieces: Longs
    tasks: Longs  # for each batch and task: the workload's index, the start and stop in `pieces`, the seed


def count_batches(workloads: Sequence[Workload], min_update_count: float) -> int:
    totals = [(int(workload.sizes.sum()), workload.batch_size) for workload in workloads]
    return max(
        math.ceil(total / min(max_size, max(_MIN_BATCH_SIZE, total / min_update_count)))
        for total, max_size in totals
    )


def shuffle_batches(workloads: Sequence[Workload], batch_count: int, seed: list[int]) -> Batches:
    """Each batch takes an equal share of each workload. A task may be empty."""
    random, orders, tasks, offset = np.random.default_rng(seed), [], [], 0
    for index, workload in enumerate(workloads):
        piece_count, task_count = len(workload.sizes), workload.count_tasks(batch_count)
        if piece_count > _MAX_UNBLOCKED_PIECES:
            blocks = random.permutation(-(-piece_count // _BLOCK_SIZE))
            order = (blocks[:, None] * _BLOCK_SIZE + np.arange(_BLOCK_SIZE)).ravel()
            order = order[order < piece_count]
        else:
            order = random.permutation(piece_count)
        offsets = compute_offsets(workload.sizes[order])
        bounds = offset + np.searchsorted(offsets, np.linspace(0, offsets[-1], batch_count * task_count + 1))
        seeds = random.integers(1 << 62, size=len(bounds))
        columns = np.full(len(bounds) - 1, index), bounds[:-1], bounds[1:], seeds[:-1]
        tasks.append(np.stack(columns, axis=1).reshape(batch_count, task_count, len(columns)))
        orders.append(order)
        offset += piece_count
    return Batches(np.concatenate(orders), np.concatenate(tasks, axis=1))
