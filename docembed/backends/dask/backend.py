"""Training and embedding on the workers. Only shared rows and requested vectors are transferred."""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter, itemgetter

import numpy as np
from distributed import Client

from docembed.backends.dask import loading, merging, tasks
from docembed.backends.dask.dataset import DaskDataset, DaskEncodedDataset, DaskTrainingSet
from docembed.backends.dask.scheduler import Future, WorkerScheduler
from docembed.model.model import Model
from docembed.text.corpus import Corpus
from docembed.text.tokenizer import Tokenizer, Tokens
from docembed.training.architecture import Architecture
from docembed.training.loop import History, TrainingResult, finish_training
from docembed.training.loss import Loss
from docembed.training.network import Network, Weights
from docembed.training.plan import Plan
from docembed.training.state import ParameterState, SharedParameters
from docembed.utils import spill
from docembed.utils.arrays import Floats
from docembed.utils.progress import ProgressCallback, open_progress_bar

_MERGE_FAN_IN = 4
_VALUES_PER_TRANSFER = 1 << 23


class DaskBackend:
    """The workers that a client has now. Each gets one partition of the documents."""

    def __init__(self, client: Client) -> None:
        self.scheduler = WorkerScheduler(client)

    def check_support(self, architecture: Architecture, loss: Loss) -> None:
        """Every pair is supported."""

    def load(self, tokens: Tokens, tokenizer: Tokenizer) -> DaskDataset:
        return loading.scatter_tokens(self.scheduler, tokens, tokenizer)

    def train(
        self,
        training_set: DaskTrainingSet,
        network: Network,
        initial: SharedParameters,
        report_progress: ProgressCallback,
    ) -> TrainingResult:
        plan, remote_network = network.architecture.plan, self.scheduler.share(network)
        shards = self.scheduler.map(tasks.prepare_training, training_set.partitions, remote_network)
        (inputs, outputs), history = self._run_rounds(
            shards, training_set.shard_count, plan.epochs, initial, report_progress
        )
        return finish_training(plan, Weights(inputs.rows, outputs.rows), history)

    def refine(
        self,
        encoded: DaskEncodedDataset,
        initial: ParameterState,
        term_weights: Floats,
        plan: Plan,
        tags: Corpus | None,
        report_progress: ProgressCallback,
    ) -> Floats:
        scheduler, remote_weights, shards = self.scheduler, self.scheduler.share(term_weights), []
        for worker, partition in enumerate(encoded.partitions):
            partition_tags = tags and tags.take_documents(np.flatnonzero(encoded.partition_ids == worker))
            task = partial(tasks.prepare_refinement, plan, partition_tags)
            shards.append(scheduler.submit(worker, task, partition, remote_weights))
        (state,), _ = self._run_rounds(
            shards, encoded.shard_count, plan.refine_epochs, [initial], report_progress
        )
        return state.rows

    def _run_rounds(
        self,
        partitions: list[Future],
        shard_count: int,
        epoch_count: int,
        initial: Sequence[ParameterState],
        report_progress: ProgressCallback,
    ) -> tuple[Sequence[ParameterState], History]:
        scheduler, round_count = self.scheduler, epoch_count * shard_count
        shared, history = scheduler.share(initial), History()
        documents: dict[tuple[int, int], Future] = {}
        previous_totals: list[Future] = []

        def record_round(round_index: int, totals: list[Future]) -> None:
            loss, weight, batch_size = np.sum(scheduler.client.gather(totals), axis=0).tolist()
            history.record(round_index // shard_count, loss, weight)
            history.batch_size = int(batch_size)
            report_progress(1 / round_count)

        for round_index in range(round_count):
            results = []
            for worker, partition in enumerate(partitions):
                shard = worker, round_index % shard_count
                task = partial(tasks.train_round, worker, round_index, round_count)
                inputs = partition, shared, documents.get(shard)
                results.append(scheduler.submit(worker, task, *inputs))
                documents[shard] = scheduler.submit(worker, attrgetter("documents"), results[-1])
            totals = scheduler.map(attrgetter("totals"), results)
            shared = self._merge_deltas(shared, scheduler.map(attrgetter("deltas"), results))
            if round_index:  # waiting for the previous round keeps the workers supplied
                record_round(round_index - 1, previous_totals)
            previous_totals = totals
        record_round(round_count - 1, previous_totals)
        return shared.result(), history

    def embed(self, dataset: DaskDataset, model: Model, show_progress: bool = False) -> Floats:
        scheduler, size = self.scheduler, model.plan.vector_size
        vectors = spill.allocate_zeros((len(dataset.partition_ids), size), np.float32)
        step = _VALUES_PER_TRANSFER // size
        with open_progress_bar("Embedding", len(vectors), show_progress) as report_progress:
            results = scheduler.map(tasks.embed_partition, dataset.partitions, scheduler.share(model))
            for worker, result in enumerate(results):
                rows = np.flatnonzero(dataset.partition_ids == worker)
                for start in range(0, len(rows), step):
                    chunk = slice(start, start + step)
                    vectors[rows[chunk]] = scheduler.submit(worker, itemgetter(chunk), result).result()
                    report_progress(len(rows[chunk]))
        return vectors

    def _merge_deltas(self, shared: Future, deltas: list[Future]) -> Future:
        """The reduction tree has a fixed shape, so that a run is repeatable."""
        stride = 1
        while len(deltas) > _MERGE_FAN_IN:
            deltas = [
                self.scheduler.submit(i * stride, merging.sum_deltas, *deltas[i : i + _MERGE_FAN_IN])
                for i in range(0, len(deltas), _MERGE_FAN_IN)
            ]
            stride *= _MERGE_FAN_IN
        return self.scheduler.submit(0, merging.apply_deltas, shared, *deltas)
