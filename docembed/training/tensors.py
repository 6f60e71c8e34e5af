"""The contract between a loss's PyTorch formula and the PyTorch back end. It does not import torch.

For equal results on each run, a formula must avoid atomic additions (`index_add_`, `scatter_add_`). For
speed it must not read a tensor's values on the host (`item`, `nonzero`, `unique`, boolean indexing).
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from docembed.kernels.sparse import Bags
from docembed.utils.arrays import Longs

type Tensor = Any


class Tiling(NamedTuple):
    """Converts between a row for each example and tiles that are zero-padded to one length, for `bmm`."""

    indices: Tensor  # for each tile and position, the example
    mask: Tensor  # (tile, position, 1): 0 for padding, otherwise 1
    positions: Tensor  # for each example, its index in the flattened `indices`

    @staticmethod
    def from_offsets(offsets: Longs) -> Tiling:
        """A tiling of NumPy arrays, which the back end uploads."""
        indices = offsets[:-1, None] + np.arange(np.diff(offsets).max())
        mask = indices < offsets[1:, None]
        return Tiling(indices * mask, mask[..., None].astype(np.float32), np.flatnonzero(mask))

    def split_rows(self, rows: Tensor) -> Tensor:
        return rows[None] if len(self.indices) == 1 else rows[self.indices].mul_(self.mask)

    def join_rows(self, tiles: Tensor) -> Tensor:
        return tiles[0] if len(self.indices) == 1 else tiles.flatten(0, 1).index_select(0, self.positions)


class TensorRowGradients(NamedTuple):
    """Row `ids[p]` has the gradient `weights[p] * vectors[sources[p]]`, or `vectors[p]` without those two."""

    ids: Tensor
    vectors: Tensor
    sources: Tensor = None
    weights: Tensor = None


class TensorGradients(NamedTuple):
    """As `Gradients`. In inference only `hidden` is used."""

    loss: Tensor
    hidden: Tensor
    rows: Sequence[TensorRowGradients]


class TensorOperations(Protocol):
    """Sparse operations with a fixed order of summation. Their `Bags` hold tensors."""

    product_dtype: Any  # the fastest torch dtype that is precise enough for training's matrix products

    def upload(self, arrays: Any) -> Any:
        """Copy an array, or nested tuples of arrays, to the device."""

    def compute_owners(self, bags: Bags) -> Tensor:
        """The bag index of each entry."""

    def reduce_bags(self, values: Tensor, bags: Bags, reduction: Literal["sum", "max"] = "sum") -> Tensor:
        """Reduce the `values` of each bag's entries. An empty bag gives 0 or -inf."""

    def pair_dots(self, vectors: Tensor, owners: Tensor, rows: Tensor, ids: Tensor) -> Tensor:
        """For each entry p, the dot product of `vectors[owners[p]]` and `rows[ids[p]]`."""

    def weighted_sums(self, rows: Tensor, bags: Bags) -> Tensor:
        """For each bag, the weighted sum of the rows with its ids."""

    def sum_gradients(self, gradients: Sequence[TensorRowGradients], row_count: int) -> Tensor:
        """The dense gradient of `row_count` rows."""


# (hidden, rows, the result of `Objective.prepare` with tensors for its arrays, tiling, training)
TensorFormula = Callable[[Tensor, Tensor, Any, Tiling, bool], TensorGradients]
