"""Contrastive refinement of term vectors, so that their weighted sum embeds a document.

Each document gives two views: a random circular span, and its complement. A task is a group of documents,
and its loss is the symmetric InfoNCE loss: a view must have a higher cosine to the other view of its
document than to those of the rest of the group. A tagged document may take its second view from another
document that has the same tag.
"""

import math
from typing import NamedTuple

import numpy as np

from docembed.kernels import functions, simd
from docembed.kernels.arena import Arena, allocate, allocate_rows, allocate_zeros
from docembed.kernels.blas import multiply
from docembed.kernels.functions import uniform
from docembed.kernels.jit import helper, kernel
from docembed.kernels.simd import WIDTH, read, write
from docembed.kernels.sparse import Bags, RowGradients, allocate_bags, sum_bags, trim_bags
from docembed.text.corpus import Corpus
from docembed.training.batches import TASKS_PER_BATCH, Workload
from docembed.training.optimizer import SparseAdagrad, stage_gradient
from docembed.training.plan import Plan
from docembed.training.trainer import MIN_COMPILED_TASKS, Problem
from docembed.utils.arrays import Floats, Ids, Longs, compute_offsets

GROUP_SIZE = 64
TEMPERATURE = 0.4
LEARNING_RATE, INITIAL_ACCUMULATOR = 0.05, 0.1  # of AdaGrad
UPDATE_FACTOR = 0.25  # of the updates in an epoch of training
MIN_SPAN_FRACTION, MAX_SPAN_FRACTION, MAX_SPAN_LENGTH = 0.1, 0.5, 1000
TAG_PROBABILITY = 0.5  # that a tagged document's second view comes from another document
MIN_SQUARED_NORM = 1e-12
_RANDOM_NUMBERS_PER_DOCUMENT = 5


class RefinementData(NamedTuple):
    ids: Ids  # the encoded corpus
    offsets: Longs
    term_weights: Floats
    documents: Longs  # those with at least two terms, which can be split
    tag_offsets: Longs  # for each of `documents`, its tags
    tags: Ids
    member_offsets: Longs  # for each tag, its documents
    members: Longs


def create_refinement_data(corpus: Corpus, term_weights: Floats, tags: Corpus | None) -> RefinementData:
    documents = np.flatnonzero(corpus.lengths > 1)
    if tags is None:
        tags = Corpus(np.zeros(1, np.int64), np.empty(0, np.int32), 0)
    else:
        tags = tags.take_documents(documents)
    members = np.repeat(documents[: len(tags)], tags.lengths)[np.argsort(tags.ids, kind="stable")]
    member_offsets = compute_offsets(np.bincount(tags.ids, minlength=tags.size))
    arrays = (
        corpus.ids,
        corpus.offsets,
        term_weights,
        documents,
        tags.offsets,
        tags.ids,
        member_offsets,
        members,
    )
    return RefinementData(*arrays)


def create_refinement_problem(data: RefinementData, plan: Plan, shard_count: int = 1) -> Problem:
    sizes = np.broadcast_to(np.int64(1), len(data.documents))
    return Problem(
        workloads=[Workload(sizes, GROUP_SIZE, TASKS_PER_BATCH * GROUP_SIZE)],
        compute_task=_compute_task,
        get_state=lambda _rate_fraction: data,
        is_compiled=plan.refine_epochs * shard_count * len(sizes) / GROUP_SIZE >= MIN_COMPILED_TASKS / 2,
        penalties=(0.0,),
        learning_rate=LEARNING_RATE,
        seed=(plan.seed, 3),
        update_factor=UPDATE_FACTOR,
    )


@helper
def sample_views(data: RefinementData, pieces: Longs, seed: int, arena: Arena) -> Bags:
    """The spans of the pieces, and then their complements."""
    ranges = allocate(arena, 6 * len(pieces), np.int64).reshape((2 * len(pieces), 3))
    bags = allocate_bags(arena, len(ranges), _sample_ranges(data, pieces, seed, ranges) + 1)
    _fill_views(data, ranges, allocate_zeros(arena, len(data.term_weights), np.int32), bags)
    return trim_bags(bags)


@helper
def compute_gradients(vectors: Floats, views: Bags, arena: Arena) -> tuple[float, RowGradients]:
    hidden, count = sum_bags(vectors, views, arena), (len(views.offsets) - 1) // 2
    gradient, logits = allocate_rows(arena, 2 * count, vectors.shape[1]), allocate_rows(arena, count, count)
    loss = _compute_infonce(hidden, logits, allocate_rows(arena, 2, 2 * count), gradient)
    return loss, RowGradients(views, gradient)


@helper
def _compute_task(
    data: RefinementData,
    _workload: int,
    pieces: Longs,
    seed: int,
    optimizers: tuple[SparseAdagrad],
    task: int,
    arena: Arena,
) -> tuple[float, float]:
    views = sample_views(data, pieces, seed, arena)
    loss, gradient = compute_gradients(optimizers[0].rows, views, arena)
    stage_gradient(optimizers[0], task, gradient, arena)
    return loss, 2.0 * len(pieces)


@helper
def _choose_element(offsets: Longs, row: int, quantile: float) -> int:
    index: int = offsets[row] + int(quantile * (offsets[row + 1] - offsets[row]))
    return index


@kernel
def _sample_ranges(data: RefinementData, pieces: Longs, seed: int, ranges: Longs) -> int:
    """Fill in each view's document, start and length. Returns a bound on the views' distinct terms."""
    capacity = 0
    for i, piece in enumerate(pieces):
        document, counter = data.documents[piece], _RANDOM_NUMBERS_PER_DOCUMENT * i
        length = data.offsets[document + 1] - data.offsets[document]
        fraction = MIN_SPAN_FRACTION + (MAX_SPAN_FRACTION - MIN_SPAN_FRACTION) * uniform(seed, counter)
        span, start = (
            min(max(int(fraction * length), 1), MAX_SPAN_LENGTH),
            int(uniform(seed, counter + 1) * length),
        )
        first, second = ranges[i], ranges[len(pieces) + i]
        first[0], first[1], first[2] = document, start, span
        second[0], second[1], second[2] = document, (start + span) % length, length - span
        is_tagged = len(data.tags) and data.tag_offsets[piece] < data.tag_offsets[piece + 1]
        if is_tagged and uniform(seed, counter + 2) < TAG_PROBABILITY:
            tag = data.tags[_choose_element(data.tag_offsets, piece, uniform(seed, counter + 3))]
            other = data.members[_choose_element(data.member_offsets, tag, uniform(seed, counter + 4))]
            if other != document:
                second[0], second[1], second[2] = other, 0, data.offsets[other + 1] - data.offsets[other]
        capacity += span + min(second[2], len(data.term_weights))
    return capacity


@kernel
def _fill_views(data: RefinementData, ranges: Longs, counts: Ids, bags: Bags) -> None:
    """Each view's distinct terms, weighted by sqrt(count) x term weight."""
    size = 0
    for view in range(len(ranges)):
        document, start, length = ranges[view]
        first, base, end = size, data.offsets[document], data.offsets[document + 1]
        stop = base + start + length
        for low, high in ((base + start, min(stop, end)), (base, base + max(stop - end, 0))):
            for p in range(np.uintp(low), np.uintp(high)):
                term = np.uint32(data.ids[p])
                bags.ids[np.uintp(size)] = term
                size += counts[term] == 0
                counts[term] += 1
        for p in range(np.uintp(first), np.uintp(size)):
            term = np.uint32(bags.ids[p])
            bags.weights[p] = np.sqrt(np.float32(counts[term])) * data.term_weights[term]
            counts[term] = 0
        bags.offsets[view + 1] = size


@helper
def _dot_row(first: Floats, second: Floats, row: int) -> float:
    products = simd.splat(0.0)
    for column in range(0, first.shape[1], WIDTH):
        products += read(first, row, column) * read(second, row, column)
    result: float = simd.total(products)
    return result


@kernel
def _compute_infonce(hidden: Floats, logits: Floats, scratch: Floats, gradient: Floats) -> float:
    """The loss, and its gradient for `hidden`, which is normalized in place."""
    count, inverse_norms, sums, scale = len(logits), scratch[0], scratch[1], 1 / TEMPERATURE
    for i in range(2 * count):
        inverse_norms[i], sums[i] = 1 / math.sqrt(_dot_row(hidden, hidden, i) + MIN_SQUARED_NORM), 0
        functions.scale(hidden[i], inverse_norms[i])
    spans, complements, column_sums, loss = hidden[:count], hidden[count:], sums[count:], 0.0
    multiply(logits, 0.0, spans, False, complements, True)
    shift = 1.01 * scale  # cosines are at most 1, apart from rounding
    for i in range(count):
        functions.scale(logits[i], scale)
        loss += 2 * (shift - logits[i, i])
        sums[i] = functions.exponentiate(logits[i], shift)
        functions.add(column_sums, logits[i])
    for i in range(2 * count):
        loss += math.log(sums[i])
        sums[i] = scale / sums[i]
    for i in range(count):
        for j in range(count):
            logits[i, j] *= sums[i] + column_sums[j]
        logits[i, i] -= 2 * scale
    multiply(gradient[:count], 0.0, logits, False, complements, False)
    multiply(gradient[count:], 0.0, logits, True, spans, False)
    for i in range(2 * count):  # backpropagate through the normalization
        projection = _dot_row(gradient, hidden, i)
        for column in range(0, hidden.shape[1], WIDTH):
            tangent = read(gradient, i, column) - projection * read(hidden, i, column)
            write(gradient, i, column, tangent * inverse_norms[i])
    return loss
