"""Grouping gradient entries by row, with a counting sort that touches only the rows in use.

`row_counts` has an element for each row. It is all zeros before a sort.
"""

import numpy as np

from docembed.kernels.arena import Arena, allocate, allocate_rows, allocate_zeros
from docembed.kernels.jit import helper, kernel
from docembed.kernels.rows import sum_rows
from docembed.kernels.sparse import Bags, RowGradients, create_unit_bags
from docembed.utils.arrays import Floats, Ids

_MAX_MERGE_RATIO = 0.7  # distinct rows per gradient vector


@helper
def count_rows(ids: Ids, shift: int, row_counts: Ids, touched_rows: Ids, count: int) -> int:
    """Count the entries of each row `id >> shift`, and append new rows to the `count` in `touched_rows`."""
    for p in range(len(ids)):
        row = np.uint32(ids[p] >> shift)
        touched_rows[np.uintp(count)] = row
        count += row_counts[row] == 0
        row_counts[row] += 1
    return count


@helper
def compute_row_starts(touched_rows: Ids, row_counts: Ids) -> int:
    """Replace each row's count by the start offset of its entries, and return the total."""
    start = 0
    for t in range(len(touched_rows)):
        row = np.uint32(touched_rows[t])
        row_counts[row], start = start, start + row_counts[row]
    return start


@helper
def insert_entry(
    row: int, source: int, weight: float, row_counts: Ids, sources: Ids, weights: Floats
) -> None:
    """Append an entry to its row's bucket. After the last, `row_counts` holds each bucket's end offset."""
    index = np.uint32(row_counts[np.uint32(row)])
    row_counts[np.uint32(row)] += 1
    sources[index], weights[index] = source, weight


@helper
def merge_row_gradients(gradient: RowGradients, row_count: int, arena: Arena) -> RowGradients:
    """The same gradient as one vector for each row, if that is much smaller, as it is for windows.

    Summing here, while a task's vectors are in its core's cache, avoids transferring them to another core.
    """
    bags, vectors = gradient
    sums, capacity = (
        allocate_rows(arena, int(_MAX_MERGE_RATIO * len(vectors)), vectors.shape[1]),
        len(bags.ids) + 1,
    )
    touched_rows, sources = allocate(arena, capacity, np.int32), allocate(arena, capacity, np.int32)
    row_counts, weights = allocate_zeros(arena, row_count, np.int32), allocate(arena, capacity, np.float32)
    count = _merge_gradients(bags, vectors, row_counts, touched_rows, sources, weights, sums)
    if count > len(sums):
        return gradient
    return RowGradients(create_unit_bags(touched_rows[:count], arena), sums[:count])


@kernel
def _merge_gradients(
    bags: Bags,
    vectors: Floats,
    row_counts: Ids,
    touched_rows: Ids,
    sources: Ids,
    weights: Floats,
    sums: Floats,
) -> int:
    count = count_rows(bags.ids, 0, row_counts, touched_rows, 0)
    if count <= len(sums):
        sources, start = sources[: compute_row_starts(touched_rows[:count], row_counts)], 0
        for i in range(len(vectors)):
            for p in range(np.uintp(bags.offsets[i]), np.uintp(bags.offsets[i + 1])):
                insert_entry(bags.ids[p], i, bags.weights[p], row_counts, sources, weights)
        for t in range(count):
            sum_rows(sums, t, vectors, sources, start, row_counts[touched_rows[t]], weights)
            start = row_counts[touched_rows[t]]
    return count
