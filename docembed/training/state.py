"""The parameters that training changes, and their initial values."""

import math
from typing import NamedTuple

import numpy as np

from docembed.kernels.rows import allocate_zero_rows, copy_padded_rows, padded
from docembed.kernels.thread_pool import ThreadPool
from docembed.training.architecture import Feed
from docembed.training.network import Network, Weights
from docembed.training.plan import Plan
from docembed.utils.arrays import Floats, Longs

MAX_WEIGHT = 1e15  # above it, squares overflow float32
_PRETRAINED_STEP = 0.025  # the maximum for each unit of gradient; larger steps would overwrite the vectors
_INITIAL_NORM = 0.1
_CHUNK_ROWS = 1 << 12


class ParameterState(NamedTuple):
    rows: Floats  # padded
    accumulators: Floats  # AdaGrad's sum of squared gradients for each row

    def copy(self) -> ParameterState:
        return ParameterState(copy_padded_rows(self.rows), self.accumulators.copy())


class SharedParameters(NamedTuple):
    """The parameters that all documents share."""

    inputs: ParameterState
    outputs: ParameterState

    @property
    def weights(self) -> Weights:
        return Weights(self.inputs.rows, self.outputs.rows)


def initialize_shared(network: Network, pretrained: tuple[Longs, Floats] | None = None) -> SharedParameters:
    """`pretrained` holds term ids and their initial input vectors."""
    architecture, plan = network.architecture, network.architecture.plan
    size, random = plan.vector_size, np.random.default_rng([plan.seed, 0])
    inputs = allocate_zero_rows(network.term_count * architecture.trains_words, padded(size))
    for start in range(0, len(inputs), _CHUNK_ROWS):
        _fill_random(inputs[start : start + _CHUNK_ROWS, :size], random)
    accumulators = np.full(len(inputs), plan.damping + plan.word_damping, np.float32)
    if pretrained:
        inputs[pretrained[0], :size] = pretrained[1]
        accumulators[pretrained[0]] += min(plan.learning_rate / _PRETRAINED_STEP, MAX_WEIGHT) ** 2
    outputs = pad_blocks(network.objective.initial_rows(architecture.hidden_blocks * size, random), size)
    return SharedParameters(
        ParameterState(inputs, accumulators),
        ParameterState(outputs, np.full(len(outputs), plan.damping, np.float32)),
    )


def initialize_documents(
    plan: Plan, feed: Feed, shard: int = 0, pool: ThreadPool | None = None
) -> ParameterState:
    count = int(feed.owners[-1]) + 1 if feed.uses_documents and len(feed.owners) else 0
    rows = allocate_zero_rows(count, padded(plan.vector_size))

    def fill_chunk(start: int) -> None:
        random = np.random.default_rng([plan.seed, 1, shard, start])
        _fill_random(rows[start : start + _CHUNK_ROWS, : plan.vector_size], random)

    (pool or ThreadPool(1)).map(fill_chunk, range(0, count, _CHUNK_ROWS))
    return ParameterState(rows, np.zeros(count, np.float32))


def pad_blocks(matrix: Floats, block_size: int) -> Floats:
    """A copy in which each block of `block_size` columns is padded to the SIMD width."""
    width = matrix.shape[1] // block_size * padded(block_size)
    return copy_padded_rows(matrix.reshape(-1, block_size)).reshape(len(matrix), width)


def unpad_blocks(rows: Floats, block_size: int) -> Floats:
    width = rows.shape[1] // padded(block_size) * block_size
    return rows.reshape(-1, padded(block_size))[:, :block_size].reshape(len(rows), width)


def _fill_random(rows: Floats, random: np.random.Generator) -> None:
    scale = _INITIAL_NORM * math.sqrt(12 / rows.shape[1])  # a uniform value's variance is 1 / 12
    rows[:] = (random.random(rows.shape, np.float32) - 0.5) * scale
