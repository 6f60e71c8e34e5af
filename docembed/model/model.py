"""A fitted model: its data, and the objects derived from that."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np

from docembed.errors import NoWordVectorsError, Parameter, warn
from docembed.kernels.thread_pool import ThreadPool
from docembed.model.embedders import Encode, IterativeEmbedder, LinearEmbedder
from docembed.model.pretrained import Coverage
from docembed.model.settings import Settings
from docembed.model.tags import TagSums, TagVectors
from docembed.model.whitening import compute_whitening_matrix
from docembed.model.word_vectors import WordVectors
from docembed.text.tokenizer import Tokenizer, Tokens
from docembed.text.vocabulary import Vocabulary
from docembed.training.architecture import Architecture, Material
from docembed.training.loss import Loss
from docembed.training.network import Network, Weights
from docembed.training.plan import Plan
from docembed.training.state import pad_blocks
from docembed.training.weighting import TermWeights
from docembed.utils.arrays import Doubles, Floats, normalize_rows
from docembed.utils.progress import open_progress_bar

_SIF_SMOOTHING = 1e-3  # smooth inverse frequency (Arora et al., 2017)
_REMOVED_WORD = "\0"  # no token contains it
_FIELD_OF_FORMAT_1_ATTRIBUTE = {
    "weights": "term_weights",
    "words": "input_vectors",
    "outputs": "output_vectors",
    "documents": "document_count",
    "tokens": "token_count",
}


@dataclass(frozen=True)
class Model:
    settings: Settings
    plan: Plan
    loss: Loss
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    term_weights: TermWeights
    frequencies: Doubles  # each term's share of the target weight, from which the objective is rebuilt
    input_vectors: Floats  # word vectors, or a refined model's term vectors; otherwise no rows
    output_vectors: Floats  # no rows in a refined model
    whitening_matrix: Floats  # for iterative inference, or no rows
    unknown_weight: float  # the norm of an unknown word's contribution
    tags: TagSums
    loss_curve: list[float]
    batch_size: int
    document_count: int  # in the training corpus
    token_count: int
    coverage: Coverage | None  # by pretrained word vectors

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Pickles of 0.1.0 hold attributes. Later ones hold the model file (see `serialization`)."""
        values = {_FIELD_OF_FORMAT_1_ATTRIBUTE.get(name, name): state[name] for name in state}
        vars(self).update(values if "tags" in values else migrate_format_1(values))

    @property
    def is_linear(self) -> bool:
        """Whether a document's vector is a weighted sum of `input_vectors`."""
        return bool(self.plan.refine_epochs) or not self.architecture.embeds_documents

    @cached_property
    def linear_weights(self) -> Floats:
        """Each term's weight in that sum."""
        if self.plan.refine_epochs:
            return self.term_weights.keep * self.term_weights.importance
        counts = self.vocabulary.counts
        return (_SIF_SMOOTHING / (_SIF_SMOOTHING + counts / counts.sum())).astype(np.float32)

    def embed(
        self, tokens: Tokens, pool: ThreadPool, show_progress: bool = False, encode: Encode | None = None
    ) -> Floats:
        """`tokens` come from this model's tokenizer. `encode` may supply their cached term ids."""
        encode = encode or (lambda: Material(self.vocabulary.encode(tokens, pool), pool))
        with open_progress_bar("Embedding", 1, show_progress) as report_progress:
            return self.embedder.embed(tokens, encode, pool, report_progress)

    def remove_words(self, words: Collection[str]) -> Self:
        """A model that neither stores nor recognizes `words`, or the n-grams that contain them.

        Their rows stay, without a name, so the vectors of documents without these words do not change.
        """
        removed, vocabulary = set(words), self.vocabulary
        kept = [_REMOVED_WORD if word in removed else word for word in vocabulary.words]
        return replace(self, vocabulary=replace(vocabulary, words=kept))

    @cached_property
    def word_vectors(self) -> WordVectors:
        if not len(self.input_vectors):
            refine, train_words = Parameter("refine", 2), Parameter("train_words", True)
            raise NoWordVectorsError(
                "This model has no trained word vectors. Train it again with ",
                refine,
                ", or with ",
                train_words,
                ".",
            )
        names, vectors, terms = self.vocabulary.names, self.input_vectors, self.vocabulary.terms
        if terms.shape[1] > 1 or _REMOVED_WORD in self.vocabulary.words:
            rows = np.flatnonzero(
                terms[:, self.settings.ngram_range[0] :].max(axis=1, initial=-1) < 0
            ).tolist()
            rows = [row for row in rows if _REMOVED_WORD not in names[row]]
            names, vectors = [names[row] for row in rows], vectors[rows]
        return WordVectors(names, vectors, self.tokenizer)

    @cached_property
    def tag_vectors(self) -> WordVectors:
        if not self.tags.names:
            raise NoWordVectorsError("This model has no tag vectors. Pass tags to fit: fit(texts, tags=...).")
        return TagVectors(self.tags.names, normalize_rows(self.tags.sums.copy()))

    @cached_property
    def architecture(self) -> Architecture:
        return self.settings.get_architecture()(self.plan)

    @cached_property
    def network(self) -> Network:
        return Network(self.architecture, self.loss, self.frequencies)

    @cached_property
    def embedder(self) -> IterativeEmbedder | LinearEmbedder:
        size, norm = self.plan.vector_size, self.settings.norm
        if self.is_linear:
            sublinear = bool(self.plan.refine_epochs)
            return LinearEmbedder(
                self.vocabulary, self.input_vectors, self.linear_weights, sublinear, self.unknown_weight, norm
            )
        weights = Weights(pad_blocks(self.input_vectors, size), pad_blocks(self.output_vectors, size))
        return IterativeEmbedder(self.network, weights, self.term_weights, self.whitening_matrix, norm)


def migrate_format_1(values: dict[str, Any]) -> dict[str, Any]:
    """Complete the fields of a model of format 1, which keeps its iterative inference."""
    plan = values["plan"]
    return values | {
        "settings": replace(values["settings"], refine=0),
        "whitening_matrix": compute_whitening_matrix(values["output_vectors"], plan),
        "unknown_weight": 0.0,
        "tags": TagSums([], np.zeros((0, plan.vector_size), np.float32)),
    }


def warn_zero_vectors(vectors: Floats, names: Iterable[str] | None = None) -> None:
    """Warn about the documents whose vector is zero, by name or else by position."""
    if not vectors[:, 0].all() and len(zero_rows := np.flatnonzero(~vectors.any(axis=1))):
        rows = zero_rows[:3].tolist()
        quoted_names = (
            repr(name) for row, name in enumerate(islice(names or (), rows[-1] + 1)) if row in rows
        )
        examples = ", ".join(quoted_names) or ", ".join(f"position {row}" for row in rows)
        warn(
            f"{len(zero_rows):,} of {len(vectors):,} documents are empty or have no word that the model "
            f"knows, and get a zero vector: {examples}{', ...' * (len(zero_rows) > 3)}"
        )
