"""The interfaces between `fit_model` and the places where data is held and training runs.

Each stage returns a new immutable object, so the types fix the order: Dataset, EncodedDataset, TrainingSet.
"""

from collections.abc import Iterable
from typing import Any, Protocol

from docembed.model.model import Model
from docembed.text.corpus import Corpus
from docembed.text.counting import WordCounts
from docembed.text.ngrams import NgramCounts
from docembed.text.tokenizer import Tokenizer, Tokens
from docembed.text.vocabulary import Vocabulary
from docembed.training.architecture import Architecture
from docembed.training.loop import TrainingResult
from docembed.training.loss import Loss
from docembed.training.network import Network
from docembed.training.plan import Plan
from docembed.training.state import ParameterState, SharedParameters
from docembed.training.weighting import TermWeights
from docembed.utils.arrays import Doubles, Floats, Longs
from docembed.utils.progress import ProgressCallback


class TrainingSet(Protocol):
    """Encoded documents, as an architecture's examples."""

    def sum_target_weights(self) -> Doubles:
        """Each term's total weight as a target."""


class EncodedDataset(Protocol):
    """Documents as term ids."""

    def count_documents(self) -> Longs:
        """The number of documents that contain each term."""

    def create_training_set(self, architecture: Architecture, weights: TermWeights) -> TrainingSet: ...


class Dataset(Protocol):
    """Tokenized documents, in this process or on a cluster."""

    @property
    def tokenizer(self) -> Tokenizer: ...

    def count_words(self) -> WordCounts: ...

    def count_ngrams(self, known: Vocabulary, bucket_count: int, min_count: int) -> Iterable[NgramCounts]: ...

    def encode(self, vocabulary: Vocabulary, plan: Plan) -> EncodedDataset: ...


class Backend(Protocol):
    """A back end accepts only the datasets that it loaded, and the objects derived from those."""

    def check_support(self, architecture: Architecture, loss: Loss) -> None:
        """Raise an error that lists the alternatives, if this back end cannot train the pair."""

    def load(self, tokens: Tokens, tokenizer: Tokenizer) -> Dataset: ...

    def train(
        self,
        training_set: Any,
        network: Network,
        initial: SharedParameters,
        report_progress: ProgressCallback,
    ) -> TrainingResult: ...

    def refine(
        self,
        encoded: Any,
        initial: ParameterState,
        term_weights: Floats,
        plan: Plan,
        tags: Corpus | None,
        report_progress: ProgressCallback,
    ) -> Floats:
        """The refined rows of `initial`, still padded. `tags` has each document's tag ids."""

    def embed(self, dataset: Any, model: Model, show_progress: bool = False) -> Floats:
        """The documents' vectors, from any model that has the dataset's tokenizer."""
