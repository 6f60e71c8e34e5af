"""A network's training task. It is one kernel where the feed and the loss allow it, and Python otherwise."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from docembed.kernels.arena import Arena, allocate, allocate_rows
from docembed.kernels.jit import bind_callees, helper
from docembed.kernels.rows import LOOKAHEAD, copy_row, fetch_row
from docembed.kernels.sparse import RowGradients, create_unit_bags, validate_rows
from docembed.training.architecture import CompiledFeed, Feed
from docembed.training.batches import Workload
from docembed.training.network import Network, Weights
from docembed.training.optimizer import SparseAdagrad, stage_gradient
from docembed.training.trainer import MIN_COMPILED_TASKS, Problem, TaskFunction
from docembed.utils.arrays import Longs

_MAX_DENSE_BATCH_BYTES = 1 << 28  # for the output gradients of one batch
_DENSE_TASKS_PER_BATCH = 16

Optimizers = tuple[SparseAdagrad, SparseAdagrad, SparseAdagrad]  # of documents, inputs and outputs


def create_problem(network: Network, feeds: Sequence[Feed], shard_count: int = 1) -> Problem:
    """`feeds` hold one of `shard_count` shards of the corpus."""
    plan, objective = network.architecture.plan, network.objective
    task_count = plan.epochs * shard_count * sum(int(feed.sizes.sum()) / feed.min_task_size for feed in feeds)
    compiled_feeds = [feed.compiled for feed in feeds if feed.compiled]
    compute_task: TaskFunction = _compute_interpreted_task
    if objective.compiled and len(feeds) == len(compiled_feeds) <= 2 and task_count >= MIN_COMPILED_TASKS:
        first, last = (_bind_feed_task(compiled_feeds[i], objective.compiled.gradients) for i in (0, -1))
        compute_task = _compile_helper(
            bind_callees(_compute_compiled_task, _first_task=first, _last_task=last)
        )
    is_compiled = compute_task is not _compute_interpreted_task

    def get_state(rate_fraction: float) -> Any:
        current = [feed.for_rate(rate_fraction) for feed in feeds]
        if not (is_compiled and objective.compiled):
            return network, current
        states = [
            (feed.compiled.state, feed.owners[: None if feed.uses_documents else 0])
            for feed in current
            if feed.compiled
        ]
        return states[0], states[-1], objective.compiled.state

    # A document's penalty is divided among its pieces.
    piece_counts = np.bincount(feeds[0].owners) if feeds[0].uses_documents else np.zeros(0)
    document_penalties = (plan.document_penalty / np.maximum(piece_counts, 1)).astype(np.float32)
    return Problem(
        workloads=[_create_workload(network, feed, is_compiled) for feed in feeds],
        compute_task=compute_task,
        get_state=get_state,
        is_compiled=is_compiled,
        penalties=(document_penalties, 0.0, objective.row_penalties),
        learning_rate=plan.learning_rate,
        seed=(plan.seed, 2),
        has_long_tasks=objective.dense,
        update_factor=0.5 if objective.dense else 1,  # each update passes over all rows
    )


def _create_workload(network: Network, feed: Feed, is_compiled: bool) -> Workload:
    task_size, batch_size = network.get_task_size(feed), feed.batch_size
    if not network.objective.dense:
        return Workload(feed.sizes, task_size, batch_size, feed.min_task_size if is_compiled else None)
    max_task_count = max(
        2, _MAX_DENSE_BATCH_BYTES // (4 * network.objective.row_count * network.hidden_width)
    )
    batch_size = min(batch_size, max_task_count * task_size)
    # Each task has a gradient for every row, so tasks are no smaller than 16 workers need.
    task_size = min(task_size, max(task_size // 2, batch_size // min(max_task_count, _DENSE_TASKS_PER_BATCH)))
    return Workload(feed.sizes, task_size, batch_size)


def _compute_interpreted_task(
    state: tuple[Network, Sequence[Feed]],
    feed_index: int,
    pieces: Longs,
    seed: int,
    optimizers: Optimizers,
    task: int,
    _arena: None,
) -> tuple[float, float]:
    """Everything that a plugin returns is validated, since kernels do not check bounds."""
    (documents, inputs, outputs), network, feed = optimizers, state[0], state[1][feed_index]
    owners = feed.owners[pieces if feed.uses_documents else slice(0)]
    prepared, weights = network.prepare_task(feed, pieces, int(seed)), Weights(inputs.rows, outputs.rows)
    loss, (document_gradients, input_gradients), output_gradients = network.compute_gradients(
        prepared, documents.rows.take(owners, axis=0), weights, training=True
    )
    gradients = [] if document_gradients is None else [RowGradients.of_rows(owners, document_gradients)]
    for optimizer, row_gradients in zip(
        optimizers, (gradients, input_gradients, output_gradients), strict=True
    ):
        for bags, vectors in row_gradients:
            rows = validate_rows(vectors, None, optimizer.rows.shape[1])
            stage_gradient(
                optimizer, task, RowGradients(bags.checked(len(rows), len(optimizer.rows)), rows), None
            )
    return loss, float(prepared.examples.targets.bags.weights.sum())


# Bound for each feed and loss.
_prepare: Any = None
_forward: Any = None
_backward: Any = None
_gradients: Any = None
_first_task: Any = None
_last_task: Any = None
_compile_helper = cache(helper)


def _bind_feed_task(feed: CompiledFeed, gradients: Any) -> Any:
    callees = {"_prepare": feed.prepare, "_forward": feed.forward, "_backward": feed.backward}
    return _compile_helper(bind_callees(_compute_feed_task, _gradients=gradients, **callees))


def _compute_compiled_task(
    state: Any, feed_index: int, pieces: Longs, seed: int, optimizers: Optimizers, task: int, arena: Arena
) -> Any:
    if feed_index == 0:
        return _first_task(state[0], state[2], pieces, seed, optimizers, task, arena)
    return _last_task(state[1], state[2], pieces, seed, optimizers, task, arena)


def _compute_feed_task(
    feed: Any, objective: Any, pieces: Longs, seed: int, optimizers: Optimizers, task: int, arena: Arena
) -> tuple[float, float]:
    (documents, inputs, outputs), (state, all_owners) = optimizers, feed
    targets, context = _prepare(state, pieces, seed, arena)
    if len(targets.bags.offsets) == 1:
        return 0.0, 0.0
    owners = allocate(arena, len(pieces) if len(all_owners) else 0, np.int32)
    vectors = allocate_rows(arena, len(owners), documents.rows.shape[1])
    for i in range(len(owners)):
        owners[i] = all_owners[pieces[i]]
        fetch_row(documents.rows, all_owners[pieces[min(i + LOOKAHEAD, len(pieces) - 1)]])
        copy_row(vectors, i, documents.rows, owners[i])
    hidden = _forward(state, context, vectors, inputs.rows, arena)
    loss, hidden_gradient, output_gradients = _gradients(objective, hidden, outputs.rows, targets, arena)
    document_gradients, input_gradients = _backward(state, context, hidden_gradient, True, arena)
    stage_gradient(documents, task, RowGradients(create_unit_bags(owners, arena), document_gradients), arena)
    stage_gradient(inputs, task, input_gradients, arena)
    for gradient in output_gradients:
        stage_gradient(outputs, task, gradient, arena)
    weight = 0.0
    for p in range(len(targets.bags.weights)):
        weight += targets.bags.weights[p]
    return loss, weight
