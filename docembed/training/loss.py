"""The contract of a loss. It owns the output rows, and is independent of the architecture."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from docembed.kernels.sparse import Bags, RowGradients
from docembed.training.tensors import TensorFormula, TensorOperations
from docembed.utils.arrays import Doubles, Floats, Longs


class Targets(NamedTuple):
    """What each example should predict.

    Examples `tiles[t]` to `tiles[t + 1]` may share random samples. These must depend on `seeds[t]` alone,
    which is what makes a document's vector independent of threads and of the documents beside it.
    """

    bags: Bags
    tiles: Longs
    seeds: Longs
    windows: bool  # whether a bag is a few neighbouring words, not a whole document


class Gradients(NamedTuple):
    loss: float  # summed over the examples
    hidden: Floats
    rows: Sequence[RowGradients]


@dataclass(frozen=True)
class Tuning:
    """A loss's default hyperparameters."""

    learning_rate: float = 0.08
    highest_rate: float = math.inf  # window models multiply the rate, up to this
    weighting: str = "tfidf"
    sample: float = 1e-3
    lightest: float = 0.25  # the weight below which PV-DBOW subsamples a term
    # AdaGrad's initial accumulator. At zero, a rare word's first step has the full learning rate.
    damping: float = 0.0
    word_damping: float = 0.0  # added to `damping`, for the word vectors only
    document_penalty: float = 9.0  # L2 on a document's vector
    inference_rate: float = 0.14
    inference_steps: int = 4
    whitening: float = 0.0  # the exponent, for plain PV-DBOW's vectors on a small corpus


class CompiledObjective(NamedTuple):
    """An objective as a `@helper` function that allocates from an arena, so that a task needs no Python."""

    state: Any  # arrays and numbers, in a tuple
    gradients: Callable[..., Any]  # (state, hidden, rows, Targets, arena) -> Gradients, with a tuple of rows


class Objective(ABC):
    """A loss on one vocabulary. Threads call it at the same time, so it must not change once built."""

    row_count: int
    # L2 on each output row, charged for each entry in which the row gets a gradient.
    row_penalties: Floats | float = 0.0
    # Whether every example has a gradient for every row. Tasks are then smaller.
    dense: ClassVar[bool] = False
    compiled: CompiledObjective | None = None  # `prepare` and `gradients` in one, for training

    def initial_rows(self, size: int, random: np.random.Generator) -> Floats:
        return np.zeros((self.row_count, size), np.float32)

    def inference_start(self, size: int) -> Floats:
        """The initial document vector in inference."""
        return np.zeros(size, np.float32)

    def prepare(self, targets: Targets, training: bool) -> Any:
        """Do once what `gradients` would repeat at each step of inference, such as sampling negatives."""
        return targets

    def create_tensor_formula(self, operations: TensorOperations) -> TensorFormula | None:
        """`gradients` on PyTorch tensors. Without it, the loss works only with `device="cpu"`."""
        return None

    @abstractmethod
    def gradients(self, hidden: Floats, rows: Floats, prepared: Any, training: bool) -> Gradients:
        """The loss of the examples, and its gradients. Unless `training`, only `hidden`'s is used."""


@dataclass(frozen=True)
class Loss(ABC):
    """A loss's name and settings. The settings are the dataclass's fields, and are saved as JSON."""

    name: ClassVar[str]

    def tuning(self, windows: bool) -> Tuning:
        """Default hyperparameters for window models, or for PV-DBOW."""
        return Tuning()

    def suited(self, length: float, plenty: float) -> Self:
        """This loss with its defaults adapted to a corpus, for plain PV-DBOW.

        `length` is a document's mean number of tokens. `plenty`, the corpus size factor, is from 0 to 1.
        """
        return self

    def to_textbook(self) -> Self:
        """This loss as it was published, without our penalties and biases, for `weighting="textbook"`."""
        return self

    @abstractmethod
    def objective(self, frequencies: Doubles, windows: bool) -> Objective:
        """`frequencies` gives each term's share of the target weight. All are positive, and sum to 1."""
