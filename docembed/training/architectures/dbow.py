"""PV-DBOW: a document's vector predicts its words.

Every token of a document has the same hidden vector, so the whole document is one example.
"""

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from docembed.plugin import (
    Architecture,
    Arena,
    Bags,
    CompiledFeed,
    Doubles,
    Examples,
    Feed,
    Floats,
    Longs,
    Material,
    RowGradients,
    SkipGram,
    Targets,
    TermWeights,
    Tuning,
    allocate,
    allocate_bags,
    functions,
    helper,
    kernel,
    trim_bags,
    weigh_bags,
)

_TILE_SIZE, _FIXED_POINT_ONE = 128, 1 << 20
_MAX_SUBSAMPLING_FACTOR = 4


class Dbow(Architecture):
    """A document's vector predicts its words (PV-DBOW)."""

    name = "dbow"
    embeds_documents = True
    windows = False

    @classmethod
    def tuning(cls, loss_tuning: Tuning, train_words: bool) -> Tuning:
        return (
            replace(loss_tuning, learning_rate=4 * loss_tuning.learning_rate, damping=1.0, sample=5e-4)
            if train_words
            else loss_tuning
        )

    @property
    def trains_words(self) -> bool:
        return self.plan.train_words

    def feed(self, material: Material, weights: TermWeights) -> Feed:
        return _DocumentFeed(material, weights, self.plan.weighting == "tfidf", self.plan.lightest)

    def side_feeds(self, material: Material, weights: TermWeights) -> list[Feed]:
        # Words and documents predict the same output rows, which puts them in one space.
        return [SkipGram(self.plan).feed(material, weights)] if self.trains_words else []


class _DocumentFeed(Feed):
    task_size = 2 * _TILE_SIZE
    min_task_size = 48
    batch_size = 2048
    uses_documents = True
    compiled: CompiledFeed

    def __init__(self, material: Material, weights: TermWeights, sublinear: bool, min_weight: float) -> None:
        terms, counts = material.bags
        bags, self._totals = weigh_bags(terms, counts, weights, sublinear, material.workers)
        self.owners = np.flatnonzero(terms.lengths)
        self.sizes = np.broadcast_to(np.int64(1), len(self.owners))
        self.compiled = CompiledFeed((bags, self.owners, float(min_weight)), _prepare, _forward, _backward)

    def for_rate(self, share: float) -> Self:
        """The harm of subsampling noise is proportional to the learning rate, so later epochs drop more."""
        feed, (bags, owners, min_weight) = copy(self), self.compiled.state
        min_weight /= max(share, 1 / _MAX_SUBSAMPLING_FACTOR)
        feed.compiled = self.compiled._replace(state=(bags, owners, min_weight))
        return feed

    def target_weights(self) -> Doubles:
        return self._totals

    def examples(self, pieces: Longs, seed: int | None) -> Examples:
        return self.compiled.create_examples(pieces, seed)


@helper
def _prepare(
    state: tuple[Bags, Longs, float], pieces: Longs, seed: int, arena: Arena
) -> tuple[Targets, Bags]:
    source, owners, min_weight = state
    bags = allocate_bags(arena, len(pieces), _count_entries(source.offsets, owners, pieces))
    _subsample_bags(source, owners, pieces, 0.0 if seed < 0 else min_weight, ~max(seed, 0), bags)
    tile_count = 1 if seed < 0 or len(pieces) <= _TILE_SIZE else 2
    tiles, seeds = allocate(arena, tile_count + 1, np.int64), allocate(arena, tile_count, np.int64)
    for tile in range(tile_count):
        tiles[tile], seeds[tile] = tile * len(pieces) // tile_count, max(seed, 0) + tile
    tiles[-1] = len(pieces)
    # PV-DBOW has no context words: their bags are empty.
    return Targets(trim_bags(bags), tiles, seeds, False), Bags(
        bags.offsets[:1], bags.ids[:0], bags.weights[:0]
    )


@helper
def _forward(_state: object, _context: Bags, documents: Floats, _words: Floats, _arena: Arena) -> Floats:
    return documents


@helper
def _backward(
    _state: object, context: Bags, gradient: Floats, _training: bool, _arena: Arena
) -> tuple[Floats, RowGradients]:
    return gradient, RowGradients(context, gradient[:0])


@kernel
def _count_entries(offsets: Longs, owners: Longs, pieces: Longs) -> int:
    count = 0
    for piece in pieces:
        count += offsets[owners[piece] + 1] - offsets[owners[piece]]
    return count


@kernel
def _subsample_bags(
    source: Bags, owners: Longs, pieces: Longs, min_weight: float, seed: int, target: Bags
) -> None:
    """Subsampling, as in word2vec: a term below the weight `min_weight` is raised to it, or else dropped.

    Each term keeps its expected weight. One random offset for each bag spaces the kept terms evenly.
    """
    entry_count, floor = np.uintp(0), np.float32(min_weight)
    fixed_point_scale = np.float32(
        _FIXED_POINT_ONE / min_weight if min_weight else np.inf
    )  # integers add faster than floats
    for i in range(len(pieces)):
        document = owners[pieces[i]]
        accumulator = np.uintp(functions.uniform(seed, i) * _FIXED_POINT_ONE)
        for p in range(np.uintp(source.offsets[document]), np.uintp(source.offsets[document + 1])):
            weight = source.weights[p]
            target.ids[entry_count], target.weights[entry_count] = source.ids[p], max(weight, floor)
            accumulator += np.uintp(np.int32(min(np.float32(_FIXED_POINT_ONE), weight * fixed_point_scale)))
            entry_count += accumulator // np.uintp(_FIXED_POINT_ONE)
            accumulator &= np.uintp(_FIXED_POINT_ONE - 1)
        target.offsets[i + 1] = entry_count
