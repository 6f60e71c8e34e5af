"""Choosing the back end for the parameter `device`. Imports are lazy: a search needs no back end."""

from typing import TYPE_CHECKING

from docembed.errors import DeviceUnavailableError, Parameter, SettingError, warn
from docembed.kernels.thread_pool import ThreadPool

if TYPE_CHECKING:
    from docembed.backends.cpu import CpuBackend
    from docembed.training.checkpoint import Checkpoint

DEFAULT_DEVICE = "cpu"  # the compiled kernels; no `torch.device` equals this string


def create_backend(device: object, pool: ThreadPool, checkpoint: Checkpoint | None = None) -> CpuBackend:
    if device == DEFAULT_DEVICE:
        from docembed.backends.cpu import CpuBackend

        return CpuBackend(pool, checkpoint)
    if checkpoint:
        raise _create_conflict_error(device, "a checkpoint")
    try:
        import torch  # noqa: F401
    except ImportError as error:
        raise DeviceUnavailableError(
            Parameter("device", device),
            f" needs PyTorch ({error}). In docembed's source directory, run: pip install '.[gpu]', or use ",
            Parameter("device", DEFAULT_DEVICE),
            ".",
        ) from None
    from docembed.backends.torch.backend import TorchBackend
    from docembed.backends.torch.device import Device

    return TorchBackend(pool, device=Device(device, pool))


def create_embedding_backend(device: object, pool: ThreadPool) -> CpuBackend:
    """For a fitted estimator, which may have been unpickled on a machine without its `device`."""
    try:
        return create_backend(device, pool)
    except DeviceUnavailableError as error:
        warn("Embedding on the CPU, which gives the same vectors. ", *error.args)
        return create_backend(DEFAULT_DEVICE, pool)


def check_device(device: object, uses_cluster: bool = False) -> None:
    """Raise the errors of `create_backend` before a cluster starts or a file is created."""
    if device == DEFAULT_DEVICE:
        return
    if uses_cluster:
        raise _create_conflict_error(device, "a Dask cluster")
    create_backend(device, ThreadPool(1))


def serialize_device(device: object) -> object:
    """An equivalent value that can be unpickled without torch."""
    if type(device).__module__ != "torch":
        return device
    return "cpu:0" if str(device) == DEFAULT_DEVICE else str(device)


def _create_conflict_error(device: object, feature: str) -> SettingError:
    default = Parameter("device", DEFAULT_DEVICE)
    return SettingError(Parameter("device", device), f" does not work with {feature}. Use ", default, ".")
