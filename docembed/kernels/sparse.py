"""Weighted bags of rows, the one sparse structure that architectures, losses and the optimizer share."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from docembed.errors import DocembedError
from docembed.kernels.arena import Arena, allocate, allocate_rows
from docembed.kernels.jit import brief_kernel, dual_helper, helper, kernel, template
from docembed.kernels.rows import dot_rows, sum_rows
from docembed.kernels.simd import WIDTH
from docembed.utils.arrays import Floats, Ids, Longs


class Bags(NamedTuple):
    """Bag i holds `ids[p]` with `weights[p]`, for p from `offsets[i]` to `offsets[i + 1]`: a CSR matrix."""

    offsets: Longs
    ids: Ids
    weights: Floats

    @staticmethod
    def of_one(ids: Ids, weights: Floats | None = None) -> Bags:
        """A bag for each id."""
        offsets, ones = _get_unit_arrays(len(ids).bit_length())
        return Bags(offsets[: len(ids) + 1], ids, ones[: len(ids)] if weights is None else weights)

    def owners(self) -> Longs:
        """The bag index of each entry: the row indices of the COO format."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def checked(self, count: int, size: int) -> Bags:
        """Validate `count` bags of ids below `size`, and convert them to the kernels' dtypes."""
        offsets = np.ascontiguousarray(self.offsets, np.int64)
        ids = np.ascontiguousarray(self.ids, np.int32)
        weights = np.ascontiguousarray(self.weights, np.float32)
        has_valid_shape = offsets.shape == (count + 1,) and ids.ndim == 1 and weights.shape == ids.shape
        if not has_valid_shape or not _is_in_bounds(offsets, ids, size):
            raise DocembedError(f"A plugin gave malformed bags: expected {count}, with ids below {size}.")
        return Bags(offsets, ids, weights)


class RowGradients(NamedTuple):
    """For each entry p of bag i, row `ids[p]` has the gradient `weights[p] * vectors[i]`. Repeats add up."""

    bags: Bags
    vectors: Floats

    @staticmethod
    def of_rows(ids: ArrayLike, gradients: Floats) -> RowGradients:
        """Row `ids[i]` has the gradient `gradients[i]`."""
        return RowGradients(Bags.of_one(np.asarray(ids, np.int32)), gradients)


@cache
def _get_unit_arrays(bits: int) -> tuple[Longs, Floats]:
    return np.arange(1 << bits), np.ones(1 << bits, np.float32)


@dual_helper(lambda ids, _arena: Bags.of_one(ids))
def create_unit_bags(ids: Ids, arena: Arena) -> Bags:
    """`Bags.of_one`, for a helper."""
    offsets, weights = allocate(arena, len(ids) + 1, np.int64), allocate(arena, len(ids), np.float32)
    for i in range(len(ids)):
        offsets[i], weights[i] = i, 1
    offsets[-1] = len(ids)
    return Bags(offsets, ids, weights)


@helper
def allocate_bags(arena: Arena, count: int, capacity: int) -> Bags:
    """`count` bags with room for `capacity` entries. Only the first offset is set."""
    offsets = allocate(arena, count + 1, np.int64)
    offsets[0] = 0
    return Bags(offsets, allocate(arena, capacity, np.int32), allocate(arena, capacity, np.float32))


@helper
def trim_bags(bags: Bags) -> Bags:
    """Drop the capacity beyond the last offset."""
    return Bags(bags.offsets, bags.ids[: bags.offsets[-1]], bags.weights[: bags.offsets[-1]])


@template
def sum_bags(rows: Floats, bags: Bags, arena: Arena) -> Floats:
    """`weighted_sums`, without validation."""
    sums = allocate_rows(arena, len(bags.offsets) - 1, rows.shape[1])
    _compute_weighted_sums(rows, bags.offsets, bags.ids, bags.weights, sums)
    return sums


@brief_kernel
def get_max_length(offsets: Longs) -> int:
    length = 0
    for i in range(len(offsets) - 1):
        length = max(length, offsets[i + 1] - offsets[i])
    return length


def validate_rows(matrix: ArrayLike, count: int | None = None, width: int | None = None) -> Floats:
    """Convert `matrix` to contiguous float32. Validate its shape, and that WIDTH divides its width."""
    rows = np.ascontiguousarray(matrix, np.float32)
    if rows.ndim != 2 or count not in (None, len(rows)) or width not in (None, rows.shape[1]):
        raise DocembedError(f"A plugin gave an array of shape {rows.shape}, not ({count}, {width}).")
    if rows.shape[1] % WIDTH:
        raise DocembedError(f"A plugin gave rows of {rows.shape[1]} values, not a multiple of {WIDTH}.")
    return rows


def pair_dots(vectors: Floats, rows: Floats, bags: Bags) -> Floats:
    """For each entry of bag i, the dot product of `vectors[i]` and the row with the entry's id."""
    rows = validate_rows(rows)
    vectors, bags = validate_rows(vectors, None, rows.shape[1]), bags.checked(len(vectors), len(rows))
    dots = np.empty(len(bags.ids), np.float32)
    _compute_pair_dots(vectors, rows, bags.offsets, bags.ids, dots)
    return dots


def weighted_sums(rows: Floats, bags: Bags) -> Floats:
    """For each bag, the weighted sum of the rows with its ids."""
    rows = validate_rows(rows)
    return sum_bags(rows, bags.checked(len(bags.offsets) - 1, len(rows)), None)


@brief_kernel
def _is_in_bounds(offsets: Longs, ids: Ids, size: int) -> bool:
    invalid = offsets[0] != 0 or offsets[-1] != len(ids)
    for i in range(len(offsets) - 1):
        invalid |= offsets[i] > offsets[i + 1]
    for p in range(len(ids)):
        invalid |= np.uint32(ids[p]) >= np.uint32(size)
    return not invalid


@kernel
def _compute_pair_dots(vectors: Floats, rows: Floats, offsets: Longs, ids: Ids, dots: Floats) -> None:
    for i in range(len(vectors)):
        dot_rows(vectors, i, rows, ids, offsets[i], offsets[i + 1], dots)


@kernel
def _compute_weighted_sums(rows: Floats, offsets: Longs, ids: Ids, weights: Floats, sums: Floats) -> None:
    for i in range(len(sums)):
        sum_rows(sums, i, rows, ids, offsets[i], offsets[i + 1], weights)
