"""The feed of all window models, with their forward and backward pass."""

from typing import NamedTuple

import numpy as np

from docembed.kernels.arena import Arena, allocate_rows
from docembed.kernels.functions import add
from docembed.kernels.jit import helper, kernel, template
from docembed.kernels.sparse import Bags, RowGradients, sum_bags
from docembed.text.corpus import Corpus
from docembed.training.architecture import CompiledFeed, Examples, Feed
from docembed.training.architectures.contexts import backpropagate_window_means, compute_window_means
from docembed.training.architectures.windows import (
    MAX_PIECE_TOKENS,
    NEIGHBORS,
    Windows,
    WindowSource,
    sample_windows,
    select_words,
)
from docembed.training.loss import Targets
from docembed.utils.arrays import Doubles, Floats, Longs

_TASK_VALUES = 1 << 19  # hidden values per task: amortizes Python's overhead, and fits in the CPU cache
_MIN_TASK_SIZE, _MAX_TASK_SIZE, _TASKS_PER_BATCH = 256, 4096, 8

_Context = tuple[Windows, Bags]  # the bags hold the input words, unless the input is the window's mean


class WindowState(NamedTuple):
    source: WindowSource
    importance: Floats
    input_words: int  # CENTER, NEIGHBORS (their mean) or ORDERED (concatenated)
    target_words: int  # CENTER or NEIGHBORS
    block_count: int
    uses_documents: bool  # the document's vector is added to the center block


class WindowFeed(Feed):
    compiled: CompiledFeed

    def __init__(self, corpus: Corpus, state: WindowState, vector_size: int) -> None:
        source = state.source
        self.compiled = CompiledFeed(state, _prepare, _forward, _backward)
        self.owners, self.uses_documents = source.owners, state.uses_documents
        self.task_size = min(
            max(_TASK_VALUES // (vector_size * state.block_count), _MIN_TASK_SIZE), _MAX_TASK_SIZE
        )
        self.min_task_size, self.batch_size = (
            max(self.task_size // 4, source.tile_size),
            _TASKS_PER_BATCH * self.task_size,
        )
        lengths = np.minimum(corpus.lengths[self.owners] - source.piece_starts, MAX_PIECE_TOKENS)
        kept_counts = corpus.counts() * source.keep.astype(np.float64)
        self.sizes = np.ceil(lengths * kept_counts.sum() / max(len(corpus.ids), 1)).astype(np.int64)
        mean_bag_size = source.window_size + 1 if state.target_words == NEIGHBORS else 1  # after shrinking
        self._target_weights: Doubles = kept_counts * state.importance * mean_bag_size

    def target_weights(self) -> Doubles:
        return self._target_weights

    def examples(self, pieces: Longs, seed: int | None) -> Examples:
        return self.compiled.create_examples(pieces, seed)

    def sample_bags(self, pieces: Longs, seed: int | None) -> tuple[Targets, Bags, Bags | None]:
        """`examples` as data: the targets, each hidden block's input words, and each piece's blocks."""
        state = self.compiled.state
        targets, (windows, words) = _prepare(state, pieces, -1 if seed is None else seed, None)
        if state.input_words == NEIGHBORS:
            words = select_words(windows, NEIGHBORS, state.source.window_size, state.importance[:0], None)
            lengths = np.diff(words.offsets)
            words = words._replace(weights=np.repeat(1 / np.maximum(lengths, 1, dtype=np.float32), lengths))
        blocks = np.arange(len(windows.centers), dtype=np.int32) * state.block_count + state.block_count // 2
        piece_blocks = Bags.of_one(blocks)._replace(offsets=windows.piece_offsets)
        return targets, words, piece_blocks if state.uses_documents else None


@helper
def _prepare(state: WindowState, pieces: Longs, seed: int, arena: Arena) -> tuple[Targets, _Context]:
    windows, size = sample_windows(state.source, pieces, seed, arena), state.source.window_size
    targets = select_words(windows, state.target_words, size, state.importance, arena)
    inputs = Bags(targets.offsets[:1], targets.ids[:0], targets.weights[:0])
    if state.input_words != NEIGHBORS:
        inputs = select_words(windows, state.input_words, size, state.importance[:0], arena)
    return Targets(targets, windows.tiles, windows.seeds, True), (windows, inputs)


@template
def _forward(state: WindowState, context: _Context, documents: Floats, words: Floats, arena: Arena) -> Floats:
    windows, inputs = context
    if state.input_words == NEIGHBORS:
        blocks = compute_window_means(windows, words, arena)
    else:
        blocks = sum_bags(words, inputs, arena)
    if state.uses_documents:
        _add_document_vectors(blocks, state.block_count, windows.piece_offsets, documents)
    return blocks.reshape((len(windows.centers), state.block_count * words.shape[1]))


@helper
def _backward(
    state: WindowState, context: _Context, gradient: Floats, training: bool, arena: Arena
) -> tuple[Floats, RowGradients]:
    windows, inputs = context
    blocks = gradient.reshape((len(gradient) * state.block_count, gradient.shape[1] // state.block_count))
    documents = blocks[:0]
    if state.uses_documents:
        documents = allocate_rows(arena, len(windows.piece_offsets) - 1, blocks.shape[1])
        _sum_document_gradients(blocks, state.block_count, windows.piece_offsets, documents)
    if training and state.input_words == NEIGHBORS:
        return documents, backpropagate_window_means(windows, blocks, arena)
    return documents, RowGradients(inputs, blocks if training else blocks[:0])


@kernel
def _add_document_vectors(blocks: Floats, block_count: int, piece_offsets: Longs, documents: Floats) -> None:
    for piece in range(len(documents)):
        for i in range(piece_offsets[piece], piece_offsets[piece + 1]):
            add(blocks[i * block_count + block_count // 2], documents[piece])


@kernel
def _sum_document_gradients(
    blocks: Floats, block_count: int, piece_offsets: Longs, documents: Floats
) -> None:
    for piece in range(len(documents)):
        for column in range(documents.shape[1]):
            documents[piece, column] = 0
        for i in range(piece_offsets[piece], piece_offsets[piece + 1]):
            add(documents[piece], blocks[i * block_count + block_count // 2])
