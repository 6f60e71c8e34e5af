"""Operations on indexed rows of a matrix, for kernels. Rows are zero-padded to a multiple of WIDTH.

Nothing here checks its indices: callers do, once, before they enter compiled code.
"""

import ctypes

import numpy as np

from docembed.kernels import simd
from docembed.kernels.jit import helper
from docembed.kernels.simd import WIDTH, read, write
from docembed.utils import spill
from docembed.utils.arrays import Floats, Ids

_CACHE_LINE = 64
LOOKAHEAD = 8  # the prefetch distance in rows, which hides memory latency
_MAX_LOOKAHEAD = 256


def padded(size: int) -> int:
    """Round `size` up to a multiple of WIDTH."""
    return -(-size // WIDTH) * WIDTH


def empty_rows(count: int, width: int) -> Floats:
    """Allocate an uninitialized matrix, aligned so that no SIMD vector spans two cache lines."""
    return _align_rows(np.empty(count * width + WIDTH, np.float32), count, width)


def allocate_zero_rows(count: int, width: int) -> Floats:
    """Allocate an aligned matrix of zeros, which spills to disk if it is large."""
    return _align_rows(spill.allocate_zeros(count * width + WIDTH, np.float32), count, width)


def _align_rows(memory: Floats, count: int, width: int) -> Floats:
    start = -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) % _CACHE_LINE // memory.itemsize
    return memory[start : start + count * width].reshape(count, width)


def copy_padded_rows(matrix: Floats) -> Floats:
    copy = allocate_zero_rows(len(matrix), padded(matrix.shape[1]))
    copy[:, : matrix.shape[1]] = matrix
    return copy


@helper
def fetch_row(matrix: Floats, row: int) -> None:
    """Prefetch `matrix[row]` into the CPU cache."""
    for column in range(0, matrix.shape[1], WIDTH):
        simd.prefetch(matrix, row, column)


@helper
def copy_row(target: Floats, to: int, source: Floats, row: int) -> None:
    for column in range(0, source.shape[1], WIDTH):
        write(target, to, column, read(source, row, column))


@helper
def dot_rows(vectors: Floats, i: int, matrix: Floats, ids: Ids, start: int, stop: int, out: Floats) -> None:
    """out[p] = vectors[i] . matrix[ids[p]], for p from start to stop."""
    last = len(ids) - 1
    p = start
    while p + 4 <= stop:  # four rows share each load of the vector
        r0, r1, r2, r3 = ids[p], ids[p + 1], ids[p + 2], ids[p + 3]
        lookahead = min(p + LOOKAHEAD, last - 3)
        n0, n1, n2, n3 = ids[lookahead], ids[lookahead + 1], ids[lookahead + 2], ids[lookahead + 3]
        s0 = s1 = s2 = s3 = simd.splat(0.0)
        for column in range(0, matrix.shape[1], WIDTH):
            simd.prefetch(matrix, n0, column)
            simd.prefetch(matrix, n1, column)
            simd.prefetch(matrix, n2, column)
            simd.prefetch(matrix, n3, column)
            vector = read(vectors, i, column)
            s0 += vector * read(matrix, r0, column)
            s1 += vector * read(matrix, r1, column)
            s2 += vector * read(matrix, r2, column)
            s3 += vector * read(matrix, r3, column)
        out[p], out[p + 1] = simd.total(s0), simd.total(s1)
        out[p + 2], out[p + 3] = simd.total(s2), simd.total(s3)
        p += 4
    while p < stop:
        r0, n0 = ids[p], ids[min(p + LOOKAHEAD, last)]
        s0 = simd.splat(0.0)
        for column in range(0, matrix.shape[1], WIDTH):
            simd.prefetch(matrix, n0, column)
            s0 += read(vectors, i, column) * read(matrix, r0, column)
        out[p] = simd.total(s0)
        p += 1


@helper
def sum_rows(out: Floats, i: int, matrix: Floats, ids: Ids, start: int, stop: int, weights: Floats) -> None:
    """out[i] = the sum of weights[p] * matrix[ids[p]], for p from start to stop."""
    width = matrix.shape[1]
    column = 0
    # These rows are usually in the cache by now, which leaves time to prefetch those of the next bag.
    lookahead, last = min(max(stop - start, 2 * LOOKAHEAD), _MAX_LOOKAHEAD), len(ids) - 1
    while column + 2 * WIDTH < width:  # up to four sums at a time stay in registers
        # Where only three are left, the fourth repeats the third.
        c1, c2, c3 = column + WIDTH, column + 2 * WIDTH, min(column + 3 * WIDTH, width - WIDTH)
        s0 = s1 = s2 = s3 = simd.splat(0.0)
        for p in range(start, stop):
            row, weight = ids[np.uintp(p)], weights[np.uintp(p)]
            next_row = ids[np.uintp(min(p + lookahead, last))]
            simd.prefetch(matrix, next_row, column)
            simd.prefetch(matrix, next_row, c1)
            simd.prefetch(matrix, next_row, c2)
            simd.prefetch(matrix, next_row, c3)
            s0 += weight * read(matrix, row, column)
            s1 += weight * read(matrix, row, c1)
            s2 += weight * read(matrix, row, c2)
            s3 += weight * read(matrix, row, c3)
        write(out, i, column, s0)
        write(out, i, c1, s1)
        write(out, i, c2, s2)
        write(out, i, c3, s3)
        column += 4 * WIDTH
    while column < width:
        s0 = simd.splat(0.0)
        for p in range(start, stop):
            s0 += weights[np.uintp(p)] * read(matrix, ids[np.uintp(p)], column)
        write(out, i, column, s0)
        column += WIDTH
