"""Fused CUDA kernels for the three operations whose time is memory traffic.

Each reads a row once, has a fixed order of summation, and needs no size that only the device knows.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from docembed.backends.torch.operations import AdagradState, TorchOperations
from docembed.kernels.sparse import Bags
from docembed.training.optimizer import ACCUMULATOR_EPSILON, ACCUMULATOR_SCALE
from docembed.training.tensors import TensorRowGradients

_BLOCK_COLUMNS, _DOT_ENTRIES, _SUM_ENTRIES = 128, 32, 32
_UPDATE_ENTRIES, _UPDATE_VALUES, _COLUMNS_PER_WARP, _MAX_WARPS = 8, 2048, 512, 16
_OPTIONS = {"enable_fp_fusion": True}  # Triton's default depends on its version


class TritonOperations(TorchOperations):
    def pair_dots(self, vectors: Tensor, owners: Tensor, rows: Tensor, ids: Tensor) -> Tensor:
        dots, inputs = rows.new_empty(len(ids)), map(Tensor.contiguous, (vectors, owners, rows, ids))
        _compute_pair_dots[(triton.cdiv(len(ids), _DOT_ENTRIES),)](
            *inputs, dots, len(ids), rows.shape[1], _DOT_ENTRIES, _BLOCK_COLUMNS, **_OPTIONS
        )
        return dots

    def weighted_sums(self, rows: Tensor, bags: Bags) -> Tensor:
        sums, width = rows.new_empty(len(bags.offsets) - 1, rows.shape[1]), rows.shape[1]
        _compute_weighted_sums[(len(sums), triton.cdiv(width, _BLOCK_COLUMNS))](
            *map(Tensor.contiguous, (rows, *bags)), sums, width, _SUM_ENTRIES, _BLOCK_COLUMNS, **_OPTIONS
        )
        return sums

    def _update_rows(
        self, state: AdagradState, gradient: TensorRowGradients, rate: float, extra_entries: int
    ) -> None:
        ids, width = gradient.ids, state.rows.shape[1]
        block_columns = triton.next_power_of_2(width)
        _update_rows[(triton.cdiv(len(ids), _UPDATE_ENTRIES),)](
            *state,
            *map(Tensor.contiguous, gradient),
            torch.searchsorted(ids, ids, right=True, out_int32=True),
            len(ids),
            extra_entries,
            float(rate),
            float(ACCUMULATOR_SCALE),
            float(ACCUMULATOR_EPSILON),
            width,
            _UPDATE_ENTRIES,
            min(max(_UPDATE_VALUES // block_columns, 1), _SUM_ENTRIES),
            block_columns,
            num_warps=min(triton.cdiv(block_columns, _COLUMNS_PER_WARP), _MAX_WARPS),
            **_OPTIONS,
        )


@triton.jit
def _load_rows(matrix, ids, is_valid, columns, width: tl.constexpr):
    pointers = matrix + ids.to(tl.int64)[:, None] * width + columns[None, :]
    return tl.load(pointers, is_valid[:, None] & (columns < width)[None, :], 0.0)


@triton.jit
def _sum_rows(matrix, ids, weights, start, stop, columns, width: tl.constexpr, block_entries: tl.constexpr):
    """The sum of weights[p] * matrix[ids[p], columns], for p from start to stop."""
    sums = tl.zeros((block_entries, columns.shape[0]), tl.float32)
    while start < stop:
        entries = start + tl.arange(0, block_entries)
        is_valid = entries < stop
        values = _load_rows(matrix, tl.load(ids + entries, is_valid, 0), is_valid, columns, width)
        sums += tl.load(weights + entries, is_valid, 0.0)[:, None] * values
        start += block_entries
    return tl.sum(sums, 0)


@triton.jit(do_not_specialize=["entry_count"])
def _compute_pair_dots(
    vectors,
    owners,
    rows,
    ids,
    dots,
    entry_count,
    width: tl.constexpr,
    block_entries: tl.constexpr,
    block_columns: tl.constexpr,
):
    entries = tl.program_id(0) * block_entries + tl.arange(0, block_entries)
    is_valid = entries < entry_count
    vector_ids, row_ids = tl.load(owners + entries, is_valid, 0), tl.load(ids + entries, is_valid, 0)
    products = tl.zeros((block_entries, block_columns), tl.float32)
    for first_column in range(0, width, block_columns):
        columns = first_column + tl.arange(0, block_columns)
        vector_values = _load_rows(vectors, vector_ids, is_valid, columns, width)
        products += vector_values * _load_rows(rows, row_ids, is_valid, columns, width)
    tl.store(dots + entries, tl.sum(products, 1), is_valid)


@triton.jit
def _compute_weighted_sums(
    rows,
    offsets,
    ids,
    weights,
    sums,
    width: tl.constexpr,
    block_entries: tl.constexpr,
    block_columns: tl.constexpr,
):
    bag, columns = tl.program_id(0), tl.program_id(1) * block_columns + tl.arange(0, block_columns)
    start, stop = tl.load(offsets + bag), tl.load(offsets + bag + 1)
    total = _sum_rows(rows, ids, weights, start, stop, columns, width, block_entries)
    tl.store(sums + bag.to(tl.int64) * width + columns, total, columns < width)


@triton.jit(do_not_specialize=["entry_count", "extra_entries"])
def _update_rows(
    rows,
    accumulators,
    penalties,
    ids,
    vectors,
    sources,
    weights,
    stops,
    entry_count,
    extra_entries,
    rate,
    accumulator_scale,
    epsilon,
    width: tl.constexpr,
    program_entries: tl.constexpr,
    block_entries: tl.constexpr,
    block_columns: tl.constexpr,
):
    """`ids` is sorted, and the run that contains entry p ends at `stops[p]`.

    A program updates the rows whose runs start within its `program_entries` entries.
    """
    first, columns = tl.program_id(0) * program_entries, tl.arange(0, block_columns)
    start = tl.load(stops + first - 1, first > 0, 0)
    while start < tl.minimum(first + program_entries, entry_count):
        row, stop = tl.load(ids + start).to(tl.int64), tl.load(stops + start)
        values = tl.load(rows + row * width + columns, columns < width, 0.0)
        total, penalty = tl.load(accumulators + row), tl.load(penalties + row)
        gradient = _sum_rows(vectors, sources, weights, start, stop, columns, width, block_entries)
        gradient += penalty * (stop - start + extra_entries) * values
        total += tl.sum(gradient * gradient) * accumulator_scale
        values -= rate * tl.rsqrt(total + epsilon) * gradient
        tl.store(rows + row * width + columns, values, columns < width)
        tl.store(accumulators + row, total)
        start = stop
