"""A PyTorch device: its errors, and transfers between it and the host."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from docembed.errors import DeviceUnavailableError, DocembedError, Parameter, SettingError
from docembed.kernels.thread_pool import ThreadPool

_CHUNK_BYTES = 1 << 22
_MAX_PREFETCH_THREADS = 8  # more only compete with the launching thread for the GIL
_CUDA_ERROR_MEMORY_ALLOCATION = 2


class Device:
    def __init__(self, name: Any, pool: ThreadPool) -> None:
        self.parameter, self.pool, default = Parameter("device", name), pool, Parameter("device", "cpu")
        try:
            requested = torch.device(name)
        except RuntimeError, TypeError:
            example = Parameter("device", "cuda")
            raise SettingError(
                self.parameter,
                " is not a device. Use ",
                default,
                ", or one of PyTorch, such as ",
                example,
                ".",
            ) from None
        try:
            probe = torch.zeros(1, device=requested)
            probe.item()
        except (AssertionError, ImportError, RuntimeError) as error:  # the type depends on torch's build
            reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
            raise DeviceUnavailableError(
                self.parameter,
                f" is not available: {reason}. Check the driver, free memory and PyTorch build, or use ",
                default,
                ".",
            ) from None
        self.torch_device = probe.device  # with an index, so that all threads use the same GPU
        self.is_cuda = requested.type == "cuda"

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Select the device and disable autocast in this thread, and translate out-of-memory errors."""
        selection = torch.cuda.device(self.torch_device) if self.is_cuda else nullcontext()
        try:
            with selection, torch.autocast(self.torch_device.type, enabled=False):
                yield
        except RuntimeError as error:
            is_allocation_error = getattr(error, "error_code", None) == _CUDA_ERROR_MEMORY_ALLOCATION
            if not (is_allocation_error or isinstance(error, torch.OutOfMemoryError)):
                raise
            raise DocembedError(
                self.parameter,
                " has too little free memory for the model and one batch. Stop its other programs, lower ",
                Parameter("vector_size"),
                " or ",
                Parameter("max_features"),
                ", or use ",
                Parameter("device", "cpu"),
                ".",
            ) from None

    def get_free_bytes(self) -> float:
        """Including PyTorch's cache. Other types of device than CUDA are assumed to share host memory."""
        if not self.is_cuda:
            return np.inf
        cached = torch.cuda.memory_reserved(self.torch_device) - torch.cuda.memory_allocated(
            self.torch_device
        )
        return int(torch.cuda.mem_get_info(self.torch_device)[0] + cached)

    def upload(self, arrays: Any) -> Any:
        """Copy an array, or nested tuples of arrays, to the device."""
        return _map_leaves(self._upload_array, np.ndarray, arrays)

    def download(self, tensor: torch.Tensor, out: NDArray[Any]) -> None:
        def download_chunk(rows: slice) -> None:
            np.copyto(out[rows], self._allocate_staging(out[rows]).copy_(tensor[rows]).numpy())

        self._map_chunks(download_chunk, out)

    def stream_batches[Item](self, prepare: Callable[[Item], Any], items: Iterable[Item]) -> Iterator[Any]:
        """Yield `prepare(item)` with tensors for its arrays. Threads prepare the next items meanwhile."""
        thread_count = min(self.pool.count, _MAX_PREFETCH_THREADS)
        executor = ThreadPoolExecutor(thread_count, "docembed-prefetch")

        def stage_item(item: Item) -> Any:
            return _map_leaves(self._stage_array, np.ndarray, prepare(item))

        try:
            for staged in executor.map(stage_item, items, buffersize=2 * thread_count):
                yield _map_leaves(self._send_tensor, torch.Tensor, staged)
        finally:
            executor.shutdown(cancel_futures=True)

    def _upload_array(self, array: NDArray[Any]) -> torch.Tensor:
        if array.nbytes <= _CHUNK_BYTES:
            return self._send_tensor(self._stage_array(array))
        tensor = torch.empty(array.shape, dtype=getattr(torch, array.dtype.name), device=self.torch_device)
        self._map_chunks(lambda rows: tensor[rows].copy_(self._stage_array(array[rows])), array)
        return tensor

    def _map_chunks(self, copy_rows: Callable[[slice], object], array: NDArray[Any]) -> None:
        """Copy on all threads, since the host's page faults take longer than the transfer."""
        if self.is_cuda:  # the other threads do not use this thread's stream
            torch.cuda.current_stream(self.torch_device).synchronize()
        size = max(1, _CHUNK_BYTES // max(array[:1].nbytes, 1))
        self.pool.map(copy_rows, [slice(start, start + size) for start in range(0, len(array), size)])

    def _allocate_staging(self, array: NDArray[Any]) -> torch.Tensor:
        """A transfer from pinned memory does not block the host."""
        dtype = getattr(torch, array.dtype.name)
        return torch.empty(array.shape, dtype=dtype, device="cpu", pin_memory=self.is_cuda)

    def _stage_array(self, array: NDArray[Any]) -> torch.Tensor:
        staged = self._allocate_staging(array)
        np.copyto(staged.numpy(), array)
        return staged

    def _send_tensor(self, staged: torch.Tensor) -> torch.Tensor:
        return staged.to(self.torch_device, non_blocking=self.is_cuda)


def _map_leaves(function: Callable[[Any], Any], leaf_type: type, tree: Any) -> Any:
    """Apply `function` to each `leaf_type` in nested lists, tuples and named tuples."""
    if isinstance(tree, leaf_type):
        return function(tree)
    if not isinstance(tree, list | tuple):
        return tree
    items = [_map_leaves(function, leaf_type, item) for item in tree]
    return getattr(tree, "_make", type(tree))(items)
