"""Training a network on a device. The corpus stays on the host, as do document vectors that do not fit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from docembed.backends.torch.device import Device
from docembed.backends.torch.loop import BatchPart, run_epochs, upload_state
from docembed.backends.torch.network import Examples, TorchNetwork
from docembed.backends.torch.operations import AdagradState
from docembed.training.architecture import Feed
from docembed.training.loop import TrainingResult, finish_training
from docembed.training.state import ParameterState, SharedParameters, initialize_documents
from docembed.training.tasks import create_problem
from docembed.training.tensors import TensorRowGradients
from docembed.utils.arrays import Floats
from docembed.utils.progress import ProgressCallback

_MAX_DOCUMENT_MEMORY_SHARE = 0.25  # of the memory that the shared rows leave free


class _Part(NamedTuple):
    examples: Examples
    owners: Tensor | None  # each piece's document, if the feed uses documents
    task_count: int


class _DocumentVectors:
    """On the device if they fit. Otherwise each step transfers its own, with the same result."""

    def __init__(self, device: Device, state: ParameterState, penalties: Floats | float) -> None:
        self._device, self._state = device, state
        self._penalties = np.broadcast_to(penalties, len(state.rows))
        fits = state.rows.nbytes <= _MAX_DOCUMENT_MEMORY_SHARE * device.get_free_bytes()
        self._resident = upload_state(device, state, penalties) if fits else None

    @contextmanager
    def select_rows(self, ids: Tensor) -> Iterator[tuple[AdagradState, Tensor]]:
        """Yield a state on the device that contains the documents `ids`, and their indices in it."""
        if self._resident:
            yield self._resident, ids
            return
        distinct_ids, indices = np.unique_inverse(ids.cpu().numpy())
        selection = ParameterState(*(array[distinct_ids] for array in self._state))
        state = upload_state(self._device, selection, self._penalties[distinct_ids])
        yield state, self._device.upload(indices)
        for array, tensor in zip(self._state, state[:2], strict=True):
            array[distinct_ids] = tensor.cpu().numpy()


def train_network(
    torch_network: TorchNetwork,
    feeds: Sequence[Feed],
    parameters: SharedParameters,
    report_progress: ProgressCallback,
) -> TrainingResult:
    """Train the rows of `parameters` in place."""
    network, operations = torch_network.network, torch_network.operations
    problem, plan, device = create_problem(network, feeds), network.architecture.plan, operations.device
    inputs, outputs = (
        upload_state(device, *pair) for pair in zip(parameters, problem.penalties[1:], strict=True)
    )
    documents = _DocumentVectors(device, initialize_documents(plan, feeds[0]), problem.penalties[0])

    def prepare_batch(epoch: int, parts: list[BatchPart]) -> list[_Part]:
        batch = []
        for workload, pieces, tasks in parts:
            feed = feeds[workload].for_rate(1 - epoch / plan.epochs)
            if examples := torch_network.prepare_examples(feed, pieces, tasks):
                batch.append(
                    _Part(examples, feed.owners[pieces] if feed.uses_documents else None, len(tasks))
                )
        return batch

    def run_step(batch: list[_Part], rate: float) -> tuple[Tensor, float]:
        loss, input_gradients, output_gradients = outputs.rows.new_zeros(()), [], []
        for examples, owners, _ in batch:
            if owners is None:
                result = torch_network.compute_gradients(examples, None, inputs.rows, outputs.rows, True)
            else:  # only the first feed uses documents, so they can be updated at once
                with documents.select_rows(owners) as (state, indices):
                    vectors = torch.index_select(state.rows, 0, indices)
                    result = torch_network.compute_gradients(
                        examples, vectors, inputs.rows, outputs.rows, True
                    )
                    operations.apply_adagrad(state, [TensorRowGradients(indices, result.pieces)], rate)
            loss += result.loss
            input_gradients += result.inputs
            output_gradients += result.outputs
        # On the CPU a dense objective gives every row an entry, and so a penalty, in each task.
        extra_entries = sum(part.task_count - 1 for part in batch) if network.objective.dense else 0
        operations.apply_adagrad(inputs, input_gradients, rate)
        operations.apply_adagrad(outputs, output_gradients, rate, extra_entries)
        return loss, sum(part.examples.target_weight for part in batch)

    history = run_epochs(problem, plan.epochs, device, prepare_batch, run_step, report_progress)
    for state, host_state in zip((inputs, outputs), parameters, strict=True):
        device.download(state.rows, host_state.rows)
    extrema = [
        torch.stack(state.rows.aminmax()).cpu().numpy() for state in (inputs, outputs) if len(state.rows)
    ]
    return finish_training(plan, parameters.weights, history, extrema)
