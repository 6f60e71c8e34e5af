"""The fitting steps that run on a worker. Each is pure, so Dask can repeat it after a worker is lost."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from distributed import get_worker

from docembed.backends.dask.merging import Deltas, compute_deltas
from docembed.io.document import IdList
from docembed.io.report import ReadReport
from docembed.kernels.thread_pool import ThreadPool
from docembed.model.model import Model
from docembed.text.corpus import Corpus
from docembed.text.counting import NgramBuckets, WordCounts
from docembed.text.tokenizer import Tokens
from docembed.text.vocabulary import Vocabulary
from docembed.training.architecture import Architecture, Feed, Material, sum_target_weights
from docembed.training.batches import UPDATES_PER_EPOCH
from docembed.training.network import Network
from docembed.training.plan import Plan
from docembed.training.refinement import RefinementData, create_refinement_data, create_refinement_problem
from docembed.training.state import ParameterState, initialize_documents
from docembed.training.tasks import create_problem
from docembed.training.trainer import Trainer
from docembed.training.weighting import TermWeights
from docembed.utils.arrays import Doubles, Floats, Longs


@dataclass
class Partition:
    """A worker's tokenized documents."""

    tokens: Tokens
    ids: IdList = field(default_factory=IdList)
    document_counts: list[int] = field(default_factory=list)  # for each file read
    report: ReadReport = field(default_factory=ReadReport)

    def __sizeof__(self) -> int:
        """From this, Dask moves tasks to the data rather than the data to the tasks."""
        return self.tokens.corpus.ids.nbytes


@dataclass
class Shards:
    """A worker's encoded documents. Each round trains on one shard."""

    materials: Sequence[Material]
    feeds: Sequence[list[Feed]] = ()
    network: Network | None = None
    refinement: tuple[Sequence[RefinementData], Plan] | None = None

    def __sizeof__(self) -> int:
        return 4 * sum(material.corpus.ids.nbytes for material in self.materials)


class RoundResult(NamedTuple):
    documents: list[ParameterState]  # empty in refinement
    deltas: Deltas
    totals: tuple[float, float, int]  # the loss, the target weight and the batch size


def create_thread_pool() -> ThreadPool:
    return ThreadPool(get_worker().state.nthreads)


def count_words(partition: Partition) -> WordCounts:
    return WordCounts.from_tokens(partition.tokens)


def bucket_ngrams(bucket_count: int, partition: Partition, known: Vocabulary) -> NgramBuckets:
    with create_thread_pool() as pool:
        return NgramBuckets(partition.tokens, known, bucket_count, pool)


def encode_shards(shard_count: int, partition: Partition, vocabulary: Vocabulary) -> Shards:
    with create_thread_pool() as pool:
        corpus = vocabulary.encode(partition.tokens, pool)
        documents = (np.arange(shard, len(corpus), shard_count) for shard in range(shard_count))
        materials = [Material(corpus.take_documents(rows), ThreadPool(1)) for rows in documents]
        pool.map(lambda material: material.bags, materials)
    return Shards(materials)


def count_documents(shards: Shards) -> Longs:
    return np.asarray(np.sum([material.bags[0].counts() for material in shards.materials], axis=0))


def create_feeds(architecture: Architecture, shards: Shards, weights: TermWeights) -> Shards:
    return Shards(
        shards.materials, [architecture.training_feeds(shard, weights) for shard in shards.materials]
    )


def sum_shard_weights(shards: Shards) -> Doubles:
    return sum_target_weights(feed for feeds in shards.feeds for feed in feeds)


def prepare_training(shards: Shards, network: Network) -> Shards:
    return replace(shards, network=network)


def prepare_refinement(plan: Plan, tags: Corpus | None, shards: Shards, term_weights: Floats) -> Shards:
    count, data = len(shards.materials), []
    for shard, material in enumerate(shards.materials):
        shard_tags = tags and tags.take_documents(np.arange(shard, len(tags), count))
        data.append(create_refinement_data(material.corpus, term_weights, shard_tags))
    return replace(shards, refinement=(data, plan))


def train_round(
    worker: int,
    round_index: int,
    round_count: int,
    shards: Shards,
    shared: Sequence[ParameterState],
    documents: list[ParameterState] | None,
) -> RoundResult:
    """One pass of the ordinary trainer over one shard, on copies. `documents` are from its last pass."""
    count = len(shards.materials)
    shard, shard_id = round_index % count, worker * count + round_index % count
    documents, updated = [state.copy() for state in documents or ()], [state.copy() for state in shared]
    if shards.refinement:
        problem = create_refinement_problem(shards.refinement[0][shard], shards.refinement[1], count)
    else:
        assert shards.network
        problem = create_problem(shards.network, shards.feeds[shard], count)
        documents = documents or [
            initialize_documents(shards.network.architecture.plan, shards.feeds[shard][0], shard_id)
        ]
    with create_thread_pool() as pool:
        trainer = Trainer(problem, documents + updated, pool, UPDATES_PER_EPOCH / count)
        totals = trainer.run_pass(round_index, round_count, shard_id)
        loss, weight = np.vstack([(0.0, 0.0), *totals]).sum(axis=0).tolist()
        trainer.flush_accumulators()
    return RoundResult(documents, compute_deltas(shared, updated), (loss, weight, trainer.batch_size))


def embed_partition(partition: Partition, model: Model) -> Floats:
    with create_thread_pool() as pool:
        return model.embed(partition.tokens, pool)
