"""The contract of an architecture. It turns documents into examples, and is independent of the loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from docembed.kernels.sparse import RowGradients
from docembed.kernels.thread_pool import ThreadPool
from docembed.text.corpus import Corpus
from docembed.training.loss import Targets, Tuning
from docembed.training.plan import Plan
from docembed.training.weighting import TermWeights
from docembed.utils.arrays import Doubles, Floats, Longs


@dataclass(frozen=True)
class Material:
    """An encoded corpus, and its bags of words, which are computed on first use."""

    corpus: Corpus
    workers: ThreadPool

    @cached_property
    def bags(self) -> tuple[Corpus, Floats]:
        return self.corpus.bags(self.workers)


class InputGradients(NamedTuple):
    documents: Floats | None  # a row for each piece
    words: Sequence[RowGradients]


class Examples(ABC):
    """The examples of one task. Each is a hidden vector and a weighted bag of targets."""

    targets: Targets

    @abstractmethod
    def hidden(self, documents: Floats, words: Floats) -> Floats:
        """The forward pass, from the document vector of each piece and the matrix of word vectors."""

    @abstractmethod
    def backward(self, gradient: Floats, training: bool) -> InputGradients:
        """Backpropagate the hidden vectors' gradient. Unless `training`, word vectors need none."""


class CompiledFeed(NamedTuple):
    """A feed as `@helper` functions that allocate from an arena, so that a task needs no Python."""

    state: Any  # arrays and numbers, in a tuple
    prepare: Callable[..., Any]  # (state, pieces, seed or -1 for inference, arena) -> (Targets, context)
    forward: Callable[..., Floats]  # (state, context, documents, words, arena) -> hidden
    # (state, context, gradient, training, arena) -> (a row for each piece or no rows, words' RowGradients)
    backward: Callable[..., Any]

    def create_examples(self, pieces: Longs, seed: int | None) -> Examples:
        """The implementation of `Feed.examples`, which interprets the same functions."""
        return _InterpretedExamples(
            self, *self.prepare(self.state, pieces, -1 if seed is None else seed, None)
        )


@dataclass
class _InterpretedExamples(Examples):
    feed: CompiledFeed
    targets: Targets
    context: Any

    def hidden(self, documents: Floats, words: Floats) -> Floats:
        return self.feed.forward(self.feed.state, self.context, documents, words, None)

    def backward(self, gradient: Floats, training: bool) -> InputGradients:
        documents, words = self.feed.backward(self.feed.state, self.context, gradient, training, None)
        return InputGradients(documents if len(documents) else None, [words] if len(words.vectors) else [])


class Feed(ABC):
    """A source of examples: a corpus divided into pieces, each of which lies within one document."""

    owners: Longs  # each piece's document index, ascending
    sizes: Longs  # each piece's approximate number of examples
    task_size: int  # the number of examples in a task
    batch_size: int  # the maximum number of examples between two updates
    uses_documents: bool
    compiled: CompiledFeed | None = None
    min_task_size: int = 1  # compiled tasks may be this small

    def for_rate(self, share: float) -> Self:
        """The same pieces, for an epoch whose learning rate is this fraction of the initial one."""
        return self

    @abstractmethod
    def target_weights(self) -> Doubles:
        """Each term's total weight as a target in one epoch."""

    @abstractmethod
    def examples(self, pieces: Longs, seed: int | None) -> Examples:
        """In inference `seed` is None. A piece's examples, tiles and seeds must then depend on it alone."""


def sum_target_weights(feeds: Iterable[Feed]) -> Doubles:
    return np.asarray(np.sum([feed.target_weights() for feed in feeds], axis=0))


class Architecture(ABC):
    name: ClassVar[str]
    embeds_documents: ClassVar[bool]  # True for `Doc2Vec`, False for `Word2Vec`
    windows: ClassVar[bool]  # whether examples are context windows, so that word order matters

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    @classmethod
    def tuning(cls, loss_tuning: Tuning, train_words: bool) -> Tuning:
        """The loss's default hyperparameters, with this architecture's overrides."""
        return loss_tuning

    @property
    def trains_words(self) -> bool:
        return self.windows

    @property
    def hidden_blocks(self) -> int:
        """The number of input vectors that are concatenated in a hidden vector."""
        return 1

    @abstractmethod
    def feed(self, material: Material, weights: TermWeights) -> Feed:
        """The examples for training and for inference."""

    def side_feeds(self, material: Material, weights: TermWeights) -> list[Feed]:
        """Auxiliary examples, for training only."""
        return []

    def training_feeds(self, material: Material, weights: TermWeights) -> list[Feed]:
        return [self.feed(material, weights), *self.side_feeds(material, weights)]
