"""CBOW, skip-gram and PV-DM. They differ only in which part of a window predicts which."""

from dataclasses import replace
from typing import ClassVar

from docembed.training.architecture import Architecture, Feed, Material
from docembed.training.architectures.window_feed import WindowFeed, WindowState
from docembed.training.architectures.windows import CENTER, NEIGHBORS, ORDERED, create_window_source
from docembed.training.loss import Tuning
from docembed.training.weighting import TermWeights


class _WindowModel(Architecture):
    windows = True
    input_words: ClassVar[int] = NEIGHBORS
    target_words: ClassVar[int] = CENTER
    tile_size: ClassVar[int] = 128  # examples that share their noise words

    def feed(self, material: Material, weights: TermWeights) -> Feed:
        shrink = self.input_words != ORDERED
        source = create_window_source(material.corpus, weights.keep, self.plan.window, shrink, self.tile_size)
        state = WindowState(
            source,
            weights.importance,
            self.input_words,
            self.target_words,
            self.hidden_blocks,
            self.embeds_documents,
        )
        return WindowFeed(material.corpus, state, self.plan.vector_size)


class SkipGram(_WindowModel):
    """A word predicts its neighbors."""

    name = "skipgram"
    input_words, target_words = CENTER, NEIGHBORS
    embeds_documents = False

    @classmethod
    def tuning(cls, loss_tuning: Tuning, train_words: bool) -> Tuning:
        return replace(
            loss_tuning,
            learning_rate=4 * loss_tuning.learning_rate,
            damping=10.0,
            sample=3e-4,
            weighting="count",
        )


class Cbow(_WindowModel):
    """The mean of a word's neighbors predicts it."""

    name = "cbow"
    embeds_documents = False

    @classmethod
    def tuning(cls, loss_tuning: Tuning, train_words: bool) -> Tuning:
        return replace(
            loss_tuning,
            learning_rate=6 * loss_tuning.learning_rate,
            damping=1.0,
            sample=2e-4,
            weighting="count",
        )


class Dm(_WindowModel):
    """The mean of a word's neighbors, plus its document's vector, predicts it (PV-DM)."""

    name = "dm"
    tile_size = 64
    embeds_documents = True

    @classmethod
    def tuning(cls, loss_tuning: Tuning, train_words: bool) -> Tuning:
        # Undamped word vectors would absorb the topic signal before the document vectors do.
        rates = replace(
            loss_tuning, learning_rate=1.5 * loss_tuning.learning_rate, damping=0.1, word_damping=30.0
        )
        return replace(rates, sample=2e-4, document_penalty=1.0, inference_steps=2)


class DmConcat(Dm):
    """A word's neighbors in order, with its document's vector in the center block, predict it (PV-DM)."""

    name = "dm-concat"
    input_words = ORDERED

    @classmethod
    def tuning(cls, loss_tuning: Tuning, train_words: bool) -> Tuning:
        return replace(super().tuning(loss_tuning, train_words), damping=1.0, word_damping=300.0)

    @property
    def hidden_blocks(self) -> int:
        return 2 * self.plan.window + 1
