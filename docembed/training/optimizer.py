"""Row-wise AdaGrad, with results that do not depend on the number of threads.

Tasks first stage their gradients while all rows are read-only. Then each partition of a matrix is updated
by one thread, which sums a row's gradients in task order.
"""

from typing import Any, NamedTuple

import numpy as np

from docembed.kernels import atomics, simd
from docembed.kernels.arena import Arena, allocate
from docembed.kernels.counting_sort import compute_row_starts, count_rows, insert_entry, merge_row_gradients
from docembed.kernels.jit import helper, kernel
from docembed.kernels.rows import LOOKAHEAD, copy_row, empty_rows, fetch_row, padded, sum_rows
from docembed.kernels.simd import WIDTH, read, write
from docembed.kernels.sparse import RowGradients
from docembed.training.state import ParameterState
from docembed.utils.arrays import Floats, Ids, Longs

_MIN_MERGED_VECTORS, _MAX_MERGED_BAG_SIZE = 500, 10  # smaller or denser gradients gain nothing from merging
# A rate means what it would for each of 100 coordinates. The best step length is the same at any size.
ACCUMULATOR_SCALE = np.float32(1 / 100)
ACCUMULATOR_EPSILON = np.float32(1e-12)
_VECTOR_COUNT, _ENTRY_COUNT = 0, 1


class SparseAdagrad(NamedTuple):
    """A matrix in training. Row r is in partition r % P, where P is a power of two.

    Per-row state has a row for each partition, since threads that write to one cache line slow each other.
    """

    rows: Floats
    accumulators: Floats
    penalties: Floats  # L2, for each staged entry of the row
    row_counts: Ids  # this and the next two are each partition's scratch
    touched_rows: Ids
    sums: Floats
    # The staged gradients: entry p adds weights[p] * vectors[sources[p]] to row ids[p].
    vectors: Floats
    ids: Ids
    sources: Ids
    weights: Floats
    sorted_sources: Ids  # the same entries, by partition and row
    sorted_weights: Floats
    cursors: Longs  # the numbers of vectors and entries requested; above the capacity after an overflow
    gradient_counts: Longs  # for each task
    bounds: Longs  # for each task and each of its gradients, the offsets of the partitions' entries


def create_optimizer(
    state: ParameterState, penalties: Floats | float, partition_count: int, task_count: int
) -> SparseAdagrad:
    def split_partitions(values: Floats | float) -> Floats:
        flat = np.zeros(padded(-(-len(state.rows) // partition_count)) * partition_count, np.float32)
        flat[: len(state.rows)] = values
        return flat.reshape(-1, partition_count).T.copy()

    accumulators = split_partitions(state.accumulators)
    return SparseAdagrad(
        state.rows,
        accumulators,
        split_partitions(penalties),
        np.zeros(accumulators.shape, np.int32),
        np.empty((partition_count, accumulators.shape[1] + WIDTH), np.int32),
        empty_rows(partition_count, state.rows.shape[1]),
        **_allocate_staging(0, state.rows.shape[1], 0),
        cursors=np.zeros(2, np.int64),
        gradient_counts=np.zeros(task_count, np.int64),
        bounds=np.empty((task_count, 2, partition_count + 1), np.int64),
    )


def get_accumulators(optimizer: SparseAdagrad) -> Floats:
    return optimizer.accumulators.T.ravel()[: len(optimizer.rows)]


def restart_batch(optimizer: SparseAdagrad) -> SparseAdagrad:
    """Discard the staged gradients. After an overflow, extrapolate the capacity to a whole batch."""
    (task_count, max_gradients, bound_count), counts = optimizer.bounds.shape, optimizer.gradient_counts
    if has_overflowed(optimizer):
        factor = 1.25 * task_count / np.count_nonzero(counts)
        required = (factor * optimizer.cursors).astype(np.int64)
        vector_count, entry_count = np.maximum(
            required, [len(optimizer.vectors), len(optimizer.ids)]
        ).tolist()
        staging = _allocate_staging(vector_count, optimizer.rows.shape[1], entry_count)
        bounds = np.empty((task_count, max(max_gradients, counts.max()), bound_count), np.int64)
        optimizer = optimizer._replace(bounds=bounds, **staging)
    optimizer.cursors[:] = counts[:] = 0
    return optimizer


def _allocate_staging(vector_count: int, width: int, entry_count: int) -> dict[str, Any]:
    arrays: dict[str, Any] = {"vectors": empty_rows(vector_count, width)}
    arrays |= {name: np.empty(entry_count, np.int32) for name in ("ids", "sources", "sorted_sources")}
    return arrays | {name: np.empty(entry_count, np.float32) for name in ("weights", "sorted_weights")}


@helper
def has_overflowed(optimizer: SparseAdagrad) -> bool:
    cursors = optimizer.cursors
    return bool(cursors[_VECTOR_COUNT] > len(optimizer.vectors) or cursors[_ENTRY_COUNT] > len(optimizer.ids))


@helper
def stage_gradient(optimizer: SparseAdagrad, task: int, gradient: RowGradients, arena: Arena) -> None:
    """Store a gradient for the next update, or record an overflow. Any thread may call this."""
    vector_count, entry_count = len(gradient.vectors), len(gradient.bags.ids)
    if vector_count >= _MIN_MERGED_VECTORS and entry_count < _MAX_MERGED_BAG_SIZE * vector_count:
        gradient = merge_row_gradients(gradient, len(optimizer.rows), arena)
    if entry_count:
        _stage_gradient(optimizer, task, gradient, allocate(arena, len(optimizer.row_counts) + 1, np.int64))


@helper
def _step_row(
    rows: Floats, row: int, gradients: Floats, i: int, accumulator: float, rate: float, penalty: float
) -> float:
    """Step one row, on its gradient plus that of penalty / 2 * |row| ** 2. Returns the new accumulator."""
    squares = simd.splat(0.0)
    for column in range(0, rows.shape[1], WIDTH):
        gradient = read(gradients, i, column) + penalty * read(rows, row, column)
        write(gradients, i, column, gradient)
        squares += gradient * gradient
    total: float = accumulator + simd.total(squares) * ACCUMULATOR_SCALE
    step = np.float32(rate) / np.sqrt(total + ACCUMULATOR_EPSILON)
    for column in range(0, rows.shape[1], WIDTH):
        write(rows, row, column, read(rows, row, column) - step * read(gradients, i, column))
    return total


@kernel
def apply_adagrad(rows: Floats, gradients: Floats, accumulators: Floats, rate: float, penalty: float) -> None:
    """One step for every row, for rows that belong to one thread. It overwrites `gradients`."""
    for row in range(len(rows)):
        accumulators[row] = _step_row(rows, row, gradients, row, accumulators[row], rate, np.float32(penalty))  # type: ignore[arg-type]


@kernel
def _stage_gradient(optimizer: SparseAdagrad, task: int, gradient: RowGradients, cursors: Longs) -> None:
    """Copy a gradient, with its entries grouped by partition."""
    bags, vectors = gradient
    vector_offset = atomics.fetch_add(optimizer.cursors, _VECTOR_COUNT, len(vectors))
    offset = atomics.fetch_add(optimizer.cursors, _ENTRY_COUNT, len(bags.ids))
    index = optimizer.gradient_counts[task]
    optimizer.gradient_counts[task] += 1
    if index >= optimizer.bounds.shape[1]:  # reported as an overflow of the vectors
        atomics.fetch_add(optimizer.cursors, _VECTOR_COUNT, len(optimizer.vectors))
    if has_overflowed(optimizer):
        return
    bounds, mask = optimizer.bounds[task, index], len(cursors) - 2
    for partition in range(len(cursors)):
        cursors[partition] = 0
    for p in range(len(bags.ids)):
        cursors[np.uintp(bags.ids[p] & mask)] += 1
    for partition in range(len(cursors)):
        bounds[partition] = offset
        cursors[partition], offset = offset, offset + cursors[partition]
    ids, sources, weights = optimizer.ids, optimizer.sources, optimizer.weights
    for i in range(len(vectors)):
        copy_row(optimizer.vectors, vector_offset + i, vectors, i)
        for p in range(np.uintp(bags.offsets[i]), np.uintp(bags.offsets[i + 1])):
            cursor = np.uintp(bags.ids[p] & mask)
            entry = np.uintp(cursors[cursor])
            cursors[cursor] += 1
            ids[entry], sources[entry], weights[entry] = bags.ids[p], vector_offset + i, bags.weights[p]


@kernel
def update_partition(optimizer: SparseAdagrad, partition: int, rate: float) -> None:
    """Group the partition's entries by row with a counting sort, and step each row once."""
    rows, ids, bounds, row_counts = (
        optimizer.rows,
        optimizer.ids,
        optimizer.bounds,
        optimizer.row_counts[partition],
    )
    accumulators, penalties = optimizer.accumulators[partition], optimizer.penalties[partition]
    touched_rows, sums = optimizer.touched_rows[partition], optimizer.sums[partition : partition + 1]
    count = shift = start = offset = 0
    while 1 << shift < len(optimizer.row_counts):
        shift += 1
    for task in range(len(bounds)):
        for index in range(optimizer.gradient_counts[task]):
            entries = ids[bounds[task, index, partition] : bounds[task, index, partition + 1]]
            count = count_rows(entries, shift, row_counts, touched_rows, count)
            offset += bounds[task, index, partition] - bounds[task, index, 0]
    entry_range = slice(offset, offset + compute_row_starts(touched_rows[:count], row_counts))
    sources, weights = optimizer.sorted_sources[entry_range], optimizer.sorted_weights[entry_range]
    for task in range(len(bounds)):
        for index in range(optimizer.gradient_counts[task]):
            for p in range(
                np.uintp(bounds[task, index, partition]), np.uintp(bounds[task, index, partition + 1])
            ):
                insert_entry(
                    ids[p] >> shift, optimizer.sources[p], optimizer.weights[p], row_counts, sources, weights
                )
    for t in range(count):
        fetch_row(rows, touched_rows[min(t + LOOKAHEAD, count - 1)] << shift | partition)
        local_row = np.uint32(touched_rows[t])
        stop, row_counts[local_row] = row_counts[local_row], 0
        sum_rows(sums, 0, optimizer.vectors, sources, start, stop, weights)
        row, penalty = touched_rows[t] << shift | partition, penalties[local_row] * np.float32(stop - start)
        accumulators[local_row] = _step_row(rows, row, sums, 0, accumulators[local_row], rate, penalty)
        start = stop
    if partition == 0:  # no task of this phase reads the cursors
        optimizer.cursors[_VECTOR_COUNT] = optimizer.cursors[_ENTRY_COUNT] = 0
