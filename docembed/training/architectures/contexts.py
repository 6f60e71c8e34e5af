"""The mean of each window's word vectors without its center, and the backward pass of that.

Prefix sums make the cost independent of the window's size.
"""

import numpy as np

from docembed.kernels import simd
from docembed.kernels.arena import Arena, allocate_rows
from docembed.kernels.jit import helper, kernel, template
from docembed.kernels.rows import LOOKAHEAD
from docembed.kernels.simd import WIDTH, read, write
from docembed.kernels.sparse import RowGradients, create_unit_bags, get_max_length
from docembed.training.architectures.windows import Windows
from docembed.utils.arrays import Floats


@template
def compute_window_means(windows: Windows, words: Floats, arena: Arena) -> Floats:
    means = allocate_rows(arena, len(windows.centers), words.shape[1])
    scratch = allocate_rows(arena, get_max_length(windows.token_offsets) + 1, words.shape[1])
    _gather_means(windows, words, scratch, means)
    return means


@helper
def backpropagate_window_means(windows: Windows, gradient: Floats, arena: Arena) -> RowGradients:
    token_gradients = allocate_rows(arena, len(windows.tokens), gradient.shape[1])
    scratch = allocate_rows(arena, get_max_length(windows.token_offsets) + 1, gradient.shape[1])
    _scatter_means(windows, gradient, scratch, token_gradients)
    return RowGradients(create_unit_bags(windows.tokens, arena), token_gradients)


@helper
def _get_neighbor_weight(windows: Windows, i: int) -> np.float32:
    neighbor_count = windows.stops[i] - windows.starts[i] - 1
    return np.float32(1 / neighbor_count if neighbor_count else 0)


@kernel
def _gather_means(windows: Windows, words: Floats, prefix_sums: Floats, means: Floats) -> None:
    tokens, width = windows.tokens, words.shape[1]
    for piece in range(len(windows.token_offsets) - 1):  # sums restart, so pieces are independent
        base = windows.token_offsets[piece]
        for column in range(0, width, WIDTH):
            write(prefix_sums, 0, column, simd.splat(0.0))
        for t in range(windows.token_offsets[piece + 1] - base):
            word, next_word = tokens[base + t], tokens[min(base + t + LOOKAHEAD, len(tokens) - 1)]
            for column in range(0, width, WIDTH):
                simd.prefetch(words, next_word, column)
                write(prefix_sums, t + 1, column, read(prefix_sums, t, column) + read(words, word, column))
        for i in range(windows.piece_offsets[piece], windows.piece_offsets[piece + 1]):
            start, center, stop = windows.starts[i] - base, windows.centers[i] - base, windows.stops[i] - base
            weight = _get_neighbor_weight(windows, i)
            for column in range(0, width, WIDTH):
                left = read(prefix_sums, center, column) - read(prefix_sums, start, column)
                right = read(prefix_sums, stop, column) - read(prefix_sums, center + 1, column)
                write(means, i, column, (left + right) * weight)


@kernel
def _scatter_means(windows: Windows, gradient: Floats, differences: Floats, token_gradients: Floats) -> None:
    """Add each example's gradient to a difference array, whose prefix sums are the token gradients."""
    width = gradient.shape[1]
    for piece in range(len(windows.token_offsets) - 1):
        base = windows.token_offsets[piece]
        count = windows.token_offsets[piece + 1] - base
        for t in range(count + 1):
            for column in range(0, width, WIDTH):
                write(differences, t, column, simd.splat(0.0))
        for i in range(windows.piece_offsets[piece], windows.piece_offsets[piece + 1]):
            start, center, stop = windows.starts[i] - base, windows.centers[i] - base, windows.stops[i] - base
            weight = _get_neighbor_weight(windows, i)
            for column in range(0, width, WIDTH):
                contribution = read(gradient, i, column) * weight
                write(differences, start, column, read(differences, start, column) + contribution)
                write(differences, center, column, read(differences, center, column) - contribution)
                write(differences, center + 1, column, read(differences, center + 1, column) + contribution)
                write(differences, stop, column, read(differences, stop, column) - contribution)
        for t in range(count):
            for column in range(0, width, WIDTH):
                total = read(differences, t, column)
                write(token_gradients, base + t, column, total)
                write(differences, t + 1, column, read(differences, t + 1, column) + total)
