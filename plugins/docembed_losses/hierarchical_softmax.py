"""Hierarchical softmax (Morin and Bengio, 2005) on a Huffman tree.

A word's probability is the product of the branch probabilities on its path. A node with logit s branches
right with probability sigmoid(s). With l and r the weights of a bag's words in its left and right subtrees:

    loss = sum over nodes of l softplus(s) + r softplus(-s)
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from docembed.plugin import (
    Arena,
    Bags,
    CompiledObjective,
    Doubles,
    Floats,
    Gradients,
    Loss,
    Objective,
    RowGradients,
    Targets,
    Tensor,
    TensorFormula,
    TensorGradients,
    TensorOperations,
    TensorRowGradients,
    Tiling,
    Tuning,
    allocate,
    allocate_rows,
    dot_rows,
    functions,
    helper,
    hookimpl,
    kernel,
    lanes,
    sum_rows,
)
from docembed_losses.huffman import Paths, Tree, build_tree, merge_paths


@dataclass(frozen=True)
class HierarchicalSoftmax(Loss):
    """An exact distribution over the vocabulary, at a cost of O(log V) for a word."""

    name = "hierarchical-softmax"
    biases: bool = True

    def to_textbook(self) -> Self:
        return replace(self, biases=False)

    def tuning(self, windows: bool) -> Tuning:
        return Tuning(
            learning_rate=0.1, highest_rate=0.22, weighting="count", document_penalty=3.0, inference_rate=0.12
        )

    def objective(self, frequencies: Doubles, windows: bool) -> Objective:
        return _Objective(frequencies, self.biases)


class _Objective(Objective):
    def __init__(self, frequencies: Doubles, biases: bool) -> None:
        self._tree = build_tree(frequencies)
        self.row_count = len(self._tree.node_links)
        # With these log-odds, the zero vector predicts the corpus's frequencies.
        self._biases = np.log(self._tree.masses[1::2] / self._tree.masses[::2]).astype(np.float32) * bool(
            biases
        )
        self.compiled = CompiledObjective((self._tree, self._biases), _train)

    def prepare(self, targets: Targets, training: bool) -> Paths:
        return merge_paths(self._tree, targets.bags, None)

    def gradients(self, hidden: Floats, rows: Floats, prepared: Paths, training: bool) -> Gradients:
        return _score_paths(self._biases, hidden, rows, prepared, None)

    def create_tensor_formula(self, operations: TensorOperations) -> TensorFormula:
        biases = operations.upload(self._biases)

        def compute_gradients(
            hidden: Tensor, rows: Tensor, paths: Paths, _tiling: Tiling, _training: bool
        ) -> TensorGradients:
            bags = Bags(paths.offsets, paths.nodes, paths.left + paths.right)
            owners = operations.compute_owners(bags)
            scores = operations.pair_dots(hidden, owners, rows, bags.ids) + biases.index_select(0, bags.ids)
            logit_gradients = scores.sigmoid().mul_(bags.weights).sub_(paths.right)
            return TensorGradients(
                scores.logaddexp(scores.new_zeros(())) @ bags.weights - scores @ paths.right,
                operations.weighted_sums(rows, bags._replace(weights=logit_gradients)),
                [TensorRowGradients(bags.ids, hidden, owners, logit_gradients)],
            )

        return compute_gradients


@helper
def _train(
    state: tuple[Tree, Floats], hidden: Floats, rows: Floats, targets: Targets, arena: Arena
) -> Gradients:
    return _score_paths(state[1], hidden, rows, merge_paths(state[0], targets.bags, arena), arena)


@helper
def _score_paths(biases: Floats, hidden: Floats, rows: Floats, paths: Paths, arena: Arena) -> Gradients:
    logit_gradients = allocate(arena, len(paths.nodes), np.float32)
    hidden_gradient = allocate_rows(arena, len(hidden), hidden.shape[1])
    loss = _compute_gradients(hidden, rows, biases, paths, logit_gradients, hidden_gradient)
    return Gradients(
        loss, hidden_gradient, (RowGradients(Bags(paths.offsets, paths.nodes, logit_gradients), hidden),)
    )


@kernel
def _compute_gradients(
    hidden: Floats,
    rows: Floats,
    biases: Floats,
    paths: Paths,
    logit_gradients: Floats,
    hidden_gradient: Floats,
) -> float:
    loss = 0.0
    for i in range(len(hidden)):
        start, stop = paths.offsets[i], paths.offsets[i + 1]
        dot_rows(hidden, i, rows, paths.nodes, start, stop, logit_gradients)
        for p in range(np.uintp(start), np.uintp(stop)):
            logit_gradients[p] += biases[np.uint32(paths.nodes[p])]
        scores, left_weights, right_weights = logit_gradients[:stop], paths.left[:stop], paths.right[:stop]
        losses = lanes.splat(0.0)
        for offset in range(start, stop, lanes.WIDTH):
            score = lanes.load(scores, offset, 0.0)
            left, right = lanes.load(left_weights, offset, 0.0), lanes.load(right_weights, offset, 0.0)
            right_probability, softplus = functions.logistic(score)
            losses += left * softplus + right * (softplus - score)
            lanes.store(scores, offset, (left + right) * right_probability - right)
        loss += lanes.total(losses)
        sum_rows(hidden_gradient, i, rows, paths.nodes, start, stop, logit_gradients)
    return loss


@hookimpl
def docembed_losses() -> list[type[Loss]]:
    return [HierarchicalSoftmax]
