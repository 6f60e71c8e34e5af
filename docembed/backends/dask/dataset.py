"""Documents that are held by workers. Only counts are transferred."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from operator import methodcaller

import numpy as np

from docembed.backends.dask import tasks
from docembed.backends.dask.scheduler import Future, WorkerScheduler
from docembed.text.counting import WordCounts
from docembed.text.ngrams import NgramCounts, merge_ngram_counts
from docembed.text.tokenizer import Tokenizer
from docembed.text.vocabulary import Vocabulary
from docembed.training.architecture import Architecture
from docembed.training.plan import Plan
from docembed.training.weighting import TermWeights
from docembed.utils.arrays import Doubles, Ids, Longs

_MIN_ROUNDS, _MIN_ROUNDS_PER_EPOCH = 32, 4


@dataclass(frozen=True)
class DaskTrainingSet:
    scheduler: WorkerScheduler
    partitions: list[Future]  # for each worker, the feeds of each shard
    shard_count: int  # also the number of rounds in an epoch

    def sum_target_weights(self) -> Doubles:
        return np.asarray(np.sum(self.scheduler.gather(tasks.sum_shard_weights, self.partitions), axis=0))


@dataclass(frozen=True)
class DaskEncodedDataset:
    scheduler: WorkerScheduler
    partitions: list[Future]  # for each worker, its encoded shards
    shard_count: int
    partition_ids: Ids

    def count_documents(self) -> Longs:
        return np.asarray(np.sum(self.scheduler.gather(tasks.count_documents, self.partitions), axis=0))

    def create_training_set(self, architecture: Architecture, weights: TermWeights) -> DaskTrainingSet:
        task = partial(tasks.create_feeds, architecture)
        partitions = self.scheduler.map(task, self.partitions, self.scheduler.share(weights))
        return DaskTrainingSet(self.scheduler, partitions, self.shard_count)


@dataclass(frozen=True)
class DaskDataset:
    scheduler: WorkerScheduler
    partitions: list[Future]  # each holds its documents in their order
    partition_ids: Ids  # of each document
    tokenizer: Tokenizer

    def count_words(self) -> WordCounts:
        return WordCounts.merge(self.scheduler.gather(tasks.count_words, self.partitions))

    def count_ngrams(self, known: Vocabulary, bucket_count: int, min_count: int) -> Iterator[NgramCounts]:
        scheduler, task = self.scheduler, partial(tasks.bucket_ngrams, bucket_count)
        buckets = scheduler.map(task, self.partitions, scheduler.share(known))
        for bucket in range(bucket_count):
            counts = scheduler.gather(methodcaller("count", bucket), buckets)
            yield merge_ngram_counts(counts, known.terms.shape[1] + 1, min_count)

    def encode(self, vocabulary: Vocabulary, plan: Plan) -> DaskEncodedDataset:
        shard_count = max(_MIN_ROUNDS_PER_EPOCH, -(-_MIN_ROUNDS // plan.epochs))
        task = partial(tasks.encode_shards, shard_count)
        partitions = self.scheduler.map(task, self.partitions, self.scheduler.share(vocabulary))
        return DaskEncodedDataset(self.scheduler, partitions, shard_count, self.partition_ids)
