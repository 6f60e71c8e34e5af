"""Iterative inference: gradient descent on document vectors, with all other weights fixed."""

import numpy as np

from docembed.kernels.functions import add
from docembed.kernels.jit import kernel
from docembed.kernels.rows import allocate_zero_rows
from docembed.kernels.thread_pool import ThreadPool
from docembed.training.architecture import Feed
from docembed.training.network import Network, Weights
from docembed.training.optimizer import apply_adagrad
from docembed.utils import spill
from docembed.utils.arrays import Floats, Longs, compute_offsets, split_offsets
from docembed.utils.progress import ProgressCallback

_MAX_CACHED_TASKS = 8  # a longer document's examples are recomputed at each step, which bounds memory


def infer_vectors(
    network: Network,
    weights: Weights,
    feed: Feed,
    count: int,
    pool: ThreadPool,
    report_progress: ProgressCallback,
) -> Floats:
    """The vectors of `count` documents. One without examples gets zeros."""
    size = network.architecture.plan.vector_size
    vectors = spill.allocate_zeros((count, size), np.float32)
    example_offsets = compute_offsets(feed.sizes)
    is_boundary = np.ones(len(feed.owners) + 1, np.bool_)
    is_boundary[1:-1] = feed.owners[1:] != feed.owners[:-1]
    first_pieces = is_boundary.nonzero()[0]
    documents = feed.owners[first_pieces[:-1]]

    def infer_group(group: slice) -> None:
        pieces = np.arange(first_pieces[group.start], first_pieces[group.stop])
        owners = np.searchsorted(documents[group], feed.owners[pieces])
        vectors[documents[group]] = _optimize_vectors(network, weights, feed, pieces, owners, pool)[:, :size]
        report_progress(len(pieces) / len(feed.owners))

    pool.map(infer_group, split_offsets(example_offsets[first_pieces], network.get_task_size(feed)))
    return vectors


def _optimize_vectors(
    network: Network, weights: Weights, feed: Feed, pieces: Longs, owners: Longs, pool: ThreadPool
) -> Floats:
    """`pieces` are all the pieces of some documents, which `owners` numbers from zero."""
    plan = network.architecture.plan
    vectors = allocate_zero_rows(owners[-1] + 1, weights.inputs.shape[1])
    vectors[:, : plan.vector_size] = network.objective.inference_start(plan.vector_size)
    accumulators = np.zeros(len(vectors), np.float32)
    parts = split_offsets(compute_offsets(feed.sizes[pieces]), 2 * network.get_task_size(feed))
    cached_tasks = [network.prepare_task(feed, pieces[part], None) for part in parts[:_MAX_CACHED_TASKS]]
    for step in range(plan.inference_steps):
        gradients = np.zeros_like(vectors)
        for index, part in enumerate(parts):
            pool.raise_if_cancelled()
            task = (
                cached_tasks[index]
                if index < len(cached_tasks)
                else network.prepare_task(feed, pieces[part], None)
            )
            result = network.compute_gradients(
                task, vectors.take(owners[part], axis=0), weights, training=False
            )
            if result.inputs.documents is not None:
                _add_rows(gradients, owners[part], result.inputs.documents)
        rate = plan.inference_rate * (1 - step / plan.inference_steps)
        apply_adagrad(vectors, gradients, accumulators, rate, plan.document_penalty)
    return vectors


@kernel
def _add_rows(sums: Floats, owners: Longs, rows: Floats) -> None:
    for i in range(len(owners)):
        add(sums[owners[i]], rows[i])
