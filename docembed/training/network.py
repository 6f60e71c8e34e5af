"""An architecture combined with a loss. Training and inference share its forward and backward pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from docembed.errors import DocembedError
from docembed.kernels.rows import padded
from docembed.kernels.sparse import RowGradients, validate_rows
from docembed.training.architecture import Architecture, Examples, Feed, InputGradients
from docembed.training.loss import Loss, Objective, Targets
from docembed.utils.arrays import Doubles, Floats, Longs

_MAX_DENSE_MULTIPLICATIONS = 1 << 31  # in one product: a task stays far below a second, for Ctrl-C


class Weights(NamedTuple):
    """The matrices that all documents share."""

    inputs: Floats  # word vectors; no rows if the architecture has none
    outputs: Floats


class PreparedTask(NamedTuple):
    examples: Examples
    prepared: Any  # the result of `Objective.prepare`
    example_count: int


class TaskGradients(NamedTuple):
    loss: float
    inputs: InputGradients
    outputs: Sequence[RowGradients]


@dataclass(frozen=True)
class Network:
    architecture: Architecture
    loss: Loss
    frequencies: Doubles  # each term's share of the target weight

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.architecture, self.loss, self.frequencies)  # without the cached objective

    @cached_property
    def objective(self) -> Objective:
        return self.loss.objective(self.frequencies, self.architecture.windows)

    @property
    def term_count(self) -> int:
        return len(self.frequencies)

    @property
    def hidden_width(self) -> int:
        """The number of values in a padded hidden vector, and in a padded output row."""
        return self.architecture.hidden_blocks * padded(self.architecture.plan.vector_size)

    def get_task_size(self, feed: Feed) -> int:
        if self.objective.dense:
            output_size = self.objective.row_count * self.hidden_width
            return min(feed.task_size, max(32, _MAX_DENSE_MULTIPLICATIONS // output_size))
        return feed.task_size

    def prepare_task(self, feed: Feed, pieces: Longs, seed: int | None) -> PreparedTask:
        examples = feed.examples(pieces, seed)
        bags, tiles, seeds, windows = examples.targets
        count = len(bags.offsets) - 1
        tiles, seeds = np.ascontiguousarray(tiles, np.int64), np.ascontiguousarray(seeds, np.int64)
        covered = tiles.shape == (len(seeds) + 1,) and tiles[0] == 0 and tiles[-1] == count
        if not covered or (tiles[1:] <= tiles[:-1]).any():
            raise DocembedError(f"The tiles of {self.architecture.name!r} do not partition its examples.")
        targets = Targets(bags.checked(count, self.term_count), tiles, seeds, windows)
        prepared = self.objective.prepare(targets, seed is not None) if count else None
        return PreparedTask(examples, prepared, count)

    def compute_gradients(
        self, task: PreparedTask, documents: Floats, weights: Weights, training: bool
    ) -> TaskGradients:
        """`documents` has the document vector of each of the task's pieces. All rows are padded."""
        if not task.example_count:
            return TaskGradients(0.0, InputGradients(None, ()), ())
        shape = task.example_count, weights.outputs.shape[1]
        hidden = validate_rows(task.examples.hidden(documents, weights.inputs), *shape)
        gradients = self.objective.gradients(hidden, weights.outputs, task.prepared, training)
        inputs = task.examples.backward(validate_rows(gradients.hidden, *shape), training)
        if inputs.documents is not None:
            inputs = InputGradients(validate_rows(inputs.documents, *documents.shape), inputs.words)
        return TaskGradients(float(gradients.loss), inputs, gradients.rows)
