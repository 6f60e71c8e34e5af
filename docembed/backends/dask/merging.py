"""Merging the changes that workers made to the shared rows in one round.

Orthogonal deltas of a row carry independent information, and are summed. Parallel deltas repeat one
update, and their sum would overshoot. Scaling the sum by min(1, sum of |delta|^2 / |sum of deltas|^2) gives
the sum in the first case and the mean in the second.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from docembed.kernels.rows import empty_rows
from docembed.training.state import ParameterState
from docembed.utils.arrays import Floats


class Delta(NamedTuple):
    rows: Floats
    squared_norms: Floats  # for each row, summed over the workers' deltas
    accumulators: Floats


Deltas = tuple[Delta, ...]  # for each shared matrix


def compute_deltas(before: Iterable[ParameterState], after: Iterable[ParameterState]) -> Deltas:
    """The result reuses the memory of `after`."""

    def compute_delta(old: ParameterState, new: ParameterState) -> Delta:
        rows = np.subtract(new.rows, old.rows, out=new.rows)
        return Delta(rows, np.vecdot(rows, rows), new.accumulators - old.accumulators)

    return tuple(map(compute_delta, before, after, strict=True))


def sum_deltas(*deltas: Deltas) -> Deltas:
    return tuple(
        Delta(*(sum(arrays[1:], arrays[0]) for arrays in zip(*matrix_deltas, strict=True)))
        for matrix_deltas in zip(*deltas, strict=True)
    )


def apply_deltas(shared: Iterable[ParameterState], *deltas: Deltas) -> list[ParameterState]:
    def apply_delta(old: ParameterState, delta: Delta) -> ParameterState:
        scale = np.minimum(1, delta.squared_norms / np.maximum(np.vecdot(delta.rows, delta.rows), 1e-30))
        rows = np.multiply(delta.rows, scale[:, None], out=empty_rows(*old.rows.shape))
        rows += old.rows
        return ParameterState(rows, old.accumulators + delta.accumulators)

    return list(map(apply_delta, shared, sum_deltas(*deltas), strict=True))
