"""The forward and backward pass of the built-in architectures, whose hidden vectors are sums of rows."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from docembed.backends.torch.operations import TorchOperations
from docembed.kernels.sparse import Bags
from docembed.training.architecture import Feed
from docembed.training.architectures.dbow import Dbow
from docembed.training.architectures.window_feed import WindowFeed
from docembed.training.architectures.window_models import Cbow, Dm, DmConcat, SkipGram
from docembed.training.loss import Targets
from docembed.training.network import Network
from docembed.training.tensors import TensorFormula, TensorRowGradients, Tiling
from docembed.utils.arrays import Longs

ARCHITECTURES = (Cbow, Dbow, Dm, DmConcat, SkipGram)  # a subclass may have another forward pass


class Examples(NamedTuple):
    """Part of a batch. It is created with arrays, and used with tensors."""

    prepared: Any  # the result of `Objective.prepare`
    tiling: Tiling
    word_bags: Bags | None  # each hidden block's input words; in PV-DBOW, a piece's vector is the hidden one
    piece_bags: Bags | None  # with `word_bags`: the hidden blocks to which each piece's vector is added
    target_weight: float


class ExampleGradients(NamedTuple):
    loss: Tensor
    pieces: Tensor | None
    inputs: list[TensorRowGradients]
    outputs: list[TensorRowGradients]


class TorchNetwork:
    def __init__(self, network: Network, operations: TorchOperations, formula: TensorFormula) -> None:
        self.network, self.operations, self._formula = network, operations, formula

    def prepare_examples(self, feed: Feed, pieces: Longs, tasks: Longs | None) -> Examples | None:
        """On the host. `tasks` has each task's offset in `pieces` and its seed; it is None in inference."""
        seed, word_bags, piece_bags = None if tasks is None else int(tasks[0, 1]), None, None
        if isinstance(feed, WindowFeed):
            targets, word_bags, piece_bags = feed.sample_bags(pieces, seed)
        else:
            targets = feed.examples(pieces, seed).targets
            if tasks is not None:  # as on the CPU, each task draws its own noise sample
                targets = Targets(
                    targets.bags, np.append(tasks[:, 0], len(pieces)), tasks[:, 1].copy(), False
                )
        if len(targets.bags.offsets) == 1:
            return None
        prepared, tiling = self.network.objective.prepare(targets, seed is not None), targets.tiles
        weight = float(targets.bags.weights.sum())
        return Examples(prepared, Tiling.from_offsets(tiling), word_bags, piece_bags, weight)

    def compute_gradients(
        self, examples: Examples, pieces: Tensor | None, inputs: Tensor, outputs: Tensor, training: bool
    ) -> ExampleGradients:
        """`pieces` has the document vector of each piece, if the feed uses documents."""
        (prepared, tiling, word_bags, piece_bags, _), operations = examples, self.operations
        if word_bags is None:
            loss, gradient, output_gradients = self._formula(pieces, outputs, prepared, tiling, training)
            return ExampleGradients(loss, gradient, [], [*output_gradients])
        blocks = operations.weighted_sums(inputs, word_bags)
        if piece_bags is not None:  # each block is listed at most once
            blocks[piece_bags.ids] += torch.index_select(pieces, 0, operations.compute_owners(piece_bags))
        hidden = blocks.view(-1, outputs.shape[1])
        loss, gradient, output_gradients = self._formula(hidden, outputs, prepared, tiling, training)
        gradient, input_gradients = gradient.reshape(blocks.shape), []
        if training:
            owners = operations.compute_owners(word_bags)
            input_gradients.append(TensorRowGradients(word_bags.ids, gradient, owners, word_bags.weights))
        piece_gradient = None if piece_bags is None else operations.weighted_sums(gradient, piece_bags)
        return ExampleGradients(loss, piece_gradient, input_gradients, [*output_gradients])
