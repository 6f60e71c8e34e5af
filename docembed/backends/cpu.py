"""The default back end: compiled kernels on this machine's threads."""

from collections.abc import Iterable
from dataclasses import dataclass

from docembed.kernels.thread_pool import ThreadPool
from docembed.model.model import Model
from docembed.text.corpus import Corpus
from docembed.text.counting import NgramBuckets, WordCounts
from docembed.text.ngrams import NgramCounts
from docembed.text.tokenizer import Tokenizer, Tokens
from docembed.text.vocabulary import Vocabulary
from docembed.training.architecture import Architecture, Feed, Material, sum_target_weights
from docembed.training.checkpoint import Checkpoint, compute_checksums
from docembed.training.loop import TrainingResult, finish_training, run_epochs
from docembed.training.loss import Loss
from docembed.training.network import Network
from docembed.training.plan import Plan
from docembed.training.refinement import create_refinement_data, create_refinement_problem
from docembed.training.state import ParameterState, SharedParameters, initialize_documents
from docembed.training.tasks import create_problem
from docembed.training.weighting import TermWeights
from docembed.utils.arrays import Doubles, Floats, Longs
from docembed.utils.progress import ProgressCallback


@dataclass(frozen=True)
class LocalTrainingSet:
    material: Material
    feeds: list[Feed]

    def sum_target_weights(self) -> Doubles:
        return sum_target_weights(self.feeds)


@dataclass(frozen=True)
class LocalEncodedDataset:
    material: Material

    def count_documents(self) -> Longs:
        return self.material.corpus.count_documents(self.material.workers)

    def create_training_set(self, architecture: Architecture, weights: TermWeights) -> LocalTrainingSet:
        return LocalTrainingSet(self.material, architecture.training_feeds(self.material, weights))


class LocalDataset:
    def __init__(self, tokens: Tokens, tokenizer: Tokenizer, pool: ThreadPool) -> None:
        self.tokens, self.tokenizer, self._pool = tokens, tokenizer, pool
        self._cached: tuple[Vocabulary, LocalEncodedDataset] | None = None

    def count_words(self) -> WordCounts:
        return WordCounts.from_tokens(self.tokens, self._pool)

    def count_ngrams(self, known: Vocabulary, bucket_count: int, min_count: int) -> Iterable[NgramCounts]:
        buckets = NgramBuckets(self.tokens, known, bucket_count, self._pool)
        return self._pool.stream(lambda bucket: buckets.count(bucket, min_count), range(bucket_count))

    def encode(self, vocabulary: Vocabulary, plan: Plan) -> LocalEncodedDataset:
        """The last result is cached, so that embedding after fitting does not encode again."""
        if not self._cached or self._cached[0] is not vocabulary:
            material = Material(vocabulary.encode(self.tokens, self._pool), self._pool)
            self._cached = vocabulary, LocalEncodedDataset(material)
        return self._cached[1]


@dataclass(frozen=True)
class CpuBackend:
    pool: ThreadPool
    checkpoint: Checkpoint | None = None

    def check_support(self, architecture: Architecture, loss: Loss) -> None:
        """Every pair is supported."""

    def load(self, tokens: Tokens, tokenizer: Tokenizer) -> LocalDataset:
        return LocalDataset(tokens, tokenizer, self.pool)

    def train(
        self,
        training_set: LocalTrainingSet,
        network: Network,
        initial: SharedParameters,
        report_progress: ProgressCallback,
    ) -> TrainingResult:
        corpus, architecture = training_set.material.corpus, network.architecture
        if self.checkpoint:
            checksums = compute_checksums([corpus.offsets, corpus.ids, initial.inputs.rows])
            self.checkpoint.identify_run(
                [checksums, architecture.name, repr(architecture.plan), repr(network.loss)]
            )
        problem, plan = create_problem(network, training_set.feeds), architecture.plan
        parameters = initialize_documents(plan, training_set.feeds[0], pool=self.pool), *initial
        history = run_epochs(problem, parameters, plan.epochs, self.pool, report_progress, self.checkpoint)
        return finish_training(plan, initial.weights, history)

    def refine(
        self,
        encoded: LocalEncodedDataset,
        initial: ParameterState,
        term_weights: Floats,
        plan: Plan,
        tags: Corpus | None,
        report_progress: ProgressCallback,
    ) -> Floats:
        problem = create_refinement_problem(
            create_refinement_data(encoded.material.corpus, term_weights, tags), plan
        )
        run_epochs(problem, [initial], plan.refine_epochs, self.pool, report_progress, self.checkpoint)
        return initial.rows

    def embed(self, dataset: LocalDataset, model: Model, show_progress: bool = False) -> Floats:
        return model.embed(
            dataset.tokens,
            self.pool,
            show_progress,
            lambda: dataset.encode(model.vocabulary, model.plan).material,
        )
