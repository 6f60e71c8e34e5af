"""Embedding documents on a device, in batches. The vectors agree with those of `model.embedders`."""

from typing import Any

import numpy as np
import torch

from docembed.backends.torch.network import Examples, TorchNetwork
from docembed.backends.torch.operations import AdagradState, TorchOperations
from docembed.kernels.rows import padded
from docembed.kernels.sparse import Bags
from docembed.model.embedders import LinearEmbedder
from docembed.model.model import Model
from docembed.training.architecture import Material
from docembed.training.tensors import TensorRowGradients
from docembed.utils import spill
from docembed.utils.arrays import Floats, compute_offsets, split_offsets
from docembed.utils.progress import ProgressCallback

_BATCH_VALUES = 1 << 23  # the entries of a batch's bags, plus the values of its vectors
_TRAINING_BATCHES_PER_BATCH = 4  # in inference, which stores no gradients of the shared rows
_NORM_ORDERS = {"l1": 1, "l2": 2}


def sum_term_vectors(
    operations: TorchOperations, embedder: LinearEmbedder, material: Material, report: ProgressCallback
) -> tuple[Floats, Floats]:
    """For each document, the weighted sum of its known terms' vectors, and the sum of those weights."""
    (terms, counts), device, size = material.bags, operations.device, embedder.term_vectors.shape[1]
    vectors, term_weights = device.upload((embedder.term_vectors, embedder.term_weights))
    sums, totals = spill.allocate_zeros((len(terms), size), np.float32), np.zeros(len(terms), np.float32)

    def slice_bags(documents: slice) -> tuple[slice, Bags]:
        part, start = terms.slice_documents(documents), terms.offsets[documents.start]
        return documents, Bags(part.offsets, part.ids, counts[start : start + len(part.ids)])

    batches = split_offsets(terms.offsets + size * np.arange(len(terms) + 1), _BATCH_VALUES)
    for documents, bags in device.stream_batches(slice_bags, batches):
        weights = term_weights[bags.ids] * (bags.weights.sqrt() if embedder.sublinear else bags.weights)
        device.download(operations.weighted_sums(vectors, bags._replace(weights=weights)), sums[documents])
        device.download(operations.reduce_bags(weights, bags), totals[documents])
        report((documents.stop - documents.start) / len(terms))
    return sums, totals


def infer_vectors(
    network: TorchNetwork, model: Model, material: Material, report: ProgressCallback
) -> Floats:
    """Iterative inference, as `IterativeEmbedder` defines it."""
    plan, operations, device = model.plan, network.operations, network.operations.device
    feed, size, count = (
        model.architecture.feed(material, model.term_weights),
        plan.vector_size,
        len(material.corpus),
    )
    initial_vector = model.network.objective.inference_start(size)[None]
    inputs, outputs, initial_vector = (
        _pad_blocks(matrix, size)
        for matrix in device.upload((model.input_vectors, model.output_vectors, initial_vector))
    )
    whitening_matrix = device.upload(model.whitening_matrix)
    batch_size = int(_TRAINING_BATCHES_PER_BATCH * feed.batch_size)
    vectors = spill.allocate_zeros((count, size), np.float32)
    piece_offsets = np.searchsorted(feed.owners, np.arange(count + 1))

    def prepare_batch(documents: slice) -> tuple[slice, Floats, list[tuple[Examples | None, Any]]]:
        """A long document's pieces are divided among several parts, which bounds the device's memory."""
        offsets = piece_offsets[documents.start : documents.stop + 1]
        pieces = np.arange(offsets[0], offsets[-1])
        parts = [pieces[part] for part in split_offsets(compute_offsets(feed.sizes[pieces]), batch_size)]
        return (
            documents,
            np.diff(offsets).astype(np.float32),
            [
                (network.prepare_examples(feed, part, None), feed.owners[part] - documents.start)
                for part in parts
            ],
        )

    # Each document counts as an example too, since even an empty one has a row.
    batches = split_offsets(compute_offsets(feed.sizes)[piece_offsets] + np.arange(count + 1), batch_size)
    for documents, piece_counts, parts in device.stream_batches(prepare_batch, batches):
        rows = initial_vector * (piece_counts > 0)[:, None]
        state = AdagradState(rows, torch.zeros_like(piece_counts), plan.document_penalty / piece_counts)
        for step in range(plan.inference_steps):
            gradients = []
            for examples, owners in parts:
                pieces = rows.index_select(0, owners)
                gradient = (
                    network.compute_gradients(examples, pieces, inputs, outputs, False).pieces
                    if examples
                    else pieces.zero_()
                )
                gradients.append(TensorRowGradients(owners, gradient))
            operations.apply_adagrad(
                state, gradients, plan.inference_rate * (1 - step / plan.inference_steps)
            )
        rows = rows[:, :size] @ whitening_matrix if len(whitening_matrix) else rows[:, :size]
        if model.settings.norm:
            rows = torch.nn.functional.normalize(rows, _NORM_ORDERS[model.settings.norm], eps=1e-30)
        device.download(rows, vectors[documents])
        report(len(rows) / count)
    return vectors


def _pad_blocks(matrix: torch.Tensor, size: int) -> torch.Tensor:
    """As `state.pad_blocks`."""
    if padded(size) == size:
        return matrix
    return torch.nn.functional.pad(matrix.unflatten(1, (-1, size)), (0, padded(size) - size)).flatten(1)
