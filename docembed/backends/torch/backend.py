"""The back end for a PyTorch device. It inherits loading, counting and encoding from the CPU's."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from subprocess import CalledProcessError

import numpy as np
import torch

from docembed.backends.cpu import CpuBackend, LocalDataset, LocalEncodedDataset, LocalTrainingSet
from docembed.backends.torch.device import Device
from docembed.backends.torch.embedding import infer_vectors, sum_term_vectors
from docembed.backends.torch.network import ARCHITECTURES, TorchNetwork
from docembed.backends.torch.operations import TorchOperations
from docembed.backends.torch.refinement import refine_vectors
from docembed.backends.torch.training import train_network
from docembed.errors import Parameter, SettingError, warn
from docembed.model.embedders import LinearEmbedder
from docembed.model.model import Model
from docembed.text.corpus import Corpus
from docembed.training.architecture import Architecture
from docembed.training.loop import TrainingResult
from docembed.training.loss import Loss, Objective
from docembed.training.network import Network
from docembed.training.plan import Plan
from docembed.training.refinement import create_refinement_data
from docembed.training.registry import get_registry
from docembed.training.state import ParameterState, SharedParameters
from docembed.utils.arrays import Floats
from docembed.utils.progress import ProgressCallback, open_progress_bar

# With fewer, the compiled embedder runs, which saves transferring the term vectors. An estimate.
_MIN_TOKENS_PER_TERM = 16
_MIN_TRITON_CAPABILITY = (8, 0)


def create_operations(device: Device) -> TorchOperations:
    """With fused kernels where Triton runs. PyTorch installs it on Linux."""
    if (
        device.is_cuda
        and torch.cuda.get_device_capability() >= _MIN_TRITON_CAPABILITY
        and find_spec("triton")
    ):
        from triton.runtime import driver

        from docembed.backends.torch.triton_operations import TritonOperations

        try:
            driver.active.get_current_target()  # the first call compiles a Python extension
            return TritonOperations(device)
        except (CalledProcessError, RuntimeError) as error:
            warn(f"Using slower GPU kernels. Install a C compiler and Python's headers for Triton: {error}")
    return TorchOperations(device)


@dataclass(frozen=True)
class TorchBackend(CpuBackend):
    device: Device = field(kw_only=True)

    def check_support(self, architecture: Architecture, loss: Loss) -> None:
        if type(architecture) not in ARCHITECTURES or not _has_tensor_formula(loss):
            raise self._create_support_error(architecture, loss)

    def train(
        self,
        training_set: LocalTrainingSet,
        network: Network,
        initial: SharedParameters,
        report_progress: ProgressCallback,
    ) -> TrainingResult:
        with self._open_network(network) as torch_network:
            return train_network(torch_network, training_set.feeds, initial, report_progress)

    def refine(
        self,
        encoded: LocalEncodedDataset,
        initial: ParameterState,
        term_weights: Floats,
        plan: Plan,
        tags: Corpus | None,
        report_progress: ProgressCallback,
    ) -> Floats:
        data = create_refinement_data(encoded.material.corpus, term_weights, tags)
        with self.device.activate():
            refine_vectors(create_operations(self.device), data, initial, plan, report_progress)
        return initial.rows

    def embed(self, dataset: LocalDataset, model: Model, show_progress: bool = False) -> Floats:
        token_count = len(dataset.tokens.corpus.ids) * model.vocabulary.terms.shape[1]  # with n-grams
        if model.is_linear and token_count < _MIN_TOKENS_PER_TERM * len(model.vocabulary):
            return super().embed(dataset, model, show_progress)
        material = dataset.encode(model.vocabulary, model.plan).material
        with open_progress_bar("Embedding", 1, show_progress) as report_progress:
            if not (model.is_linear and isinstance(embedder := model.embedder, LinearEmbedder)):
                with self._open_network(model.network) as torch_network:
                    return infer_vectors(torch_network, model, material, report_progress)
            with self.device.activate():
                known = sum_term_vectors(create_operations(self.device), embedder, material, report_progress)
            return embedder.embed(dataset.tokens, lambda: material, self.pool, lambda _amount: None, known)

    @contextmanager
    def _open_network(self, network: Network) -> Iterator[TorchNetwork]:
        with self.device.activate():
            operations = create_operations(self.device)
            formula = network.objective.create_tensor_formula(operations)
            if formula is None or type(network.architecture) not in ARCHITECTURES:
                raise self._create_support_error(network.architecture, network.loss)
            yield TorchNetwork(network, operations, formula)

    def _create_support_error(self, architecture: Architecture, loss: Loss) -> SettingError:
        entries = get_registry().entries.values()
        losses = [entry.implementation() for entry in entries if entry.kind == "loss"]
        loss_names = sorted(other.name for other in losses if _has_tensor_formula(other))
        return SettingError(
            self.device.parameter,
            f" does not support the architecture {architecture.name!r} with the loss {loss.name!r}. "
            f"It supports each of {', '.join(supported.name for supported in ARCHITECTURES)} "
            f"with each of {', '.join(loss_names)}. "
            "Choose such a pair, or use ",
            Parameter("device", "cpu"),
            ".",
        )


def _has_tensor_formula(loss: Loss) -> bool:
    objective = loss.objective(np.full(2, 0.5), windows=False)
    return type(objective).create_tensor_formula is not Objective.create_tensor_formula
