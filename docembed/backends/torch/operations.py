"""Sparse operations from PyTorch's own operators, for any device.

Atomic additions have no fixed order on a GPU, so gradients are sorted by row and summed as segments.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from docembed.backends.torch.device import Device
from docembed.kernels.sparse import Bags
from docembed.training.optimizer import ACCUMULATOR_EPSILON, ACCUMULATOR_SCALE
from docembed.training.tensors import TensorRowGradients

# Values gathered at a time. A CPU keeps them in its cache, and a GPU needs enough to hide the launches.
_CPU_CHUNK_VALUES, _GPU_CHUNK_VALUES = 1 << 18, 1 << 26


class AdagradState(NamedTuple):
    """As `SparseAdagrad`."""

    rows: Tensor
    accumulators: Tensor
    penalties: Tensor  # L2, for each of a row's gradient entries


class TorchOperations:
    """Implements `TensorOperations`, which documents the methods, and the AdaGrad update."""

    def __init__(self, device: Device) -> None:
        self.device = device
        has_bfloat16 = device.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
        self.product_dtype = torch.bfloat16 if has_bfloat16 else torch.float32

    def upload(self, arrays: Any) -> Any:
        return self.device.upload(arrays)

    def compute_owners(self, bags: Bags) -> Tensor:
        entries = torch.arange(len(bags.ids), device=self.device.torch_device)
        return torch.searchsorted(bags.offsets[1:], entries, right=True, out_int32=True)

    def reduce_bags(self, values: Tensor, bags: Bags, reduction: Literal["sum", "max"] = "sum") -> Tensor:
        initial = 0 if reduction == "sum" else -torch.inf
        return torch.segment_reduce(values, reduction, offsets=bags.offsets, unsafe=True, initial=initial)

    def pair_dots(self, vectors: Tensor, owners: Tensor, rows: Tensor, ids: Tensor) -> Tensor:
        dots = rows.new_empty(len(ids))
        size = max(1, (_CPU_CHUNK_VALUES if rows.is_cpu else _GPU_CHUNK_VALUES) // rows.shape[1])
        for start in range(0, len(ids), size):
            chunk = slice(start, start + size)
            products = rows.index_select(0, ids[chunk]).mul_(vectors.index_select(0, owners[chunk]))
            torch.sum(products, 1, out=dots[chunk])
        return dots

    def weighted_sums(self, rows: Tensor, bags: Bags) -> Tensor:
        offsets, ids, weights = tuple[Tensor, ...](bags)
        return torch.nn.functional.embedding_bag(
            ids.long(), rows, offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
        )

    def sum_gradients(self, gradients: Sequence[TensorRowGradients], row_count: int) -> Tensor:
        ids, vectors, sources, weights = sort_gradients(gradients)
        offsets = torch.searchsorted(ids, torch.arange(row_count + 1, dtype=ids.dtype, device=ids.device))
        return self.weighted_sums(vectors, Bags(offsets, sources, weights))

    def apply_adagrad(
        self,
        state: AdagradState,
        gradients: Sequence[TensorRowGradients],
        rate: float,
        extra_entries: int = 0,
    ) -> None:
        """Step each row that has a gradient. Its penalty is charged for its entries and `extra_entries`."""
        if any(len(gradient.ids) for gradient in gradients):
            self._update_rows(state, sort_gradients(gradients), rate, extra_entries)

    def _update_rows(
        self, state: AdagradState, gradient: TensorRowGradients, rate: float, extra_entries: int
    ) -> None:
        ids, counts = gradient.ids.long().unique_consecutive(return_counts=True)
        offsets = torch.nn.functional.pad(counts.cumsum(0), (1, 0))
        sums = self.weighted_sums(gradient.vectors, Bags(offsets, gradient.sources, gradient.weights))
        rows = state.rows.index_select(0, ids)
        sums.addcmul_(rows, (state.penalties[ids] * (counts + extra_entries))[:, None])
        totals = state.accumulators[ids] + sums.norm(dim=1).square_() * float(ACCUMULATOR_SCALE)
        rows.addcmul_(sums, (totals + float(ACCUMULATOR_EPSILON)).rsqrt_()[:, None], value=-rate)
        state.rows.index_copy_(0, ids, rows)
        state.accumulators.index_copy_(0, ids, totals)


def sort_gradients(gradients: Sequence[TensorRowGradients]) -> TensorRowGradients:
    """Concatenate `gradients`, and sort their entries by row with a stable sort."""
    offsets = accumulate((len(gradient.vectors) for gradient in gradients[:-1]), initial=0)
    parts = [_complete_gradient(*pair) for pair in zip(gradients, offsets, strict=True)]
    ids, vectors, sources, weights = parts[0] if len(parts) == 1 else map(torch.cat, zip(*parts, strict=True))
    ids, order = ids.sort(stable=True)
    return TensorRowGradients(ids, vectors, sources.index_select(0, order), weights.index_select(0, order))


def _complete_gradient(gradient: TensorRowGradients, vector_offset: int) -> TensorRowGradients:
    """With explicit `sources` and `weights`, for vectors that follow `vector_offset` others."""
    ids, vectors, sources, weights = gradient
    if sources is None:
        sources = torch.arange(vector_offset, vector_offset + len(ids), dtype=torch.int32, device=ids.device)
        weights = vectors.new_ones(len(ids))
    elif vector_offset:
        sources = sources + vector_offset
    return TensorRowGradients(ids.int(), vectors, sources, weights)
