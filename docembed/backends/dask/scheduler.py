"""Submitting tasks so that each partition's stay on one worker."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from distributed import Client

from docembed.errors import DocembedError

_WORKER_TIMEOUT_SECONDS = 60
_MATCHING_PACKAGES = ["docembed", "PyStemmer"]  # other versions could give other documents or terms

Future = Any  # distributed.Future


class WorkerScheduler:
    """Each task names a preferred worker by index. If that worker is lost, Dask runs the task elsewhere."""

    def __init__(self, client: Client) -> None:
        self.client = client
        try:
            client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
        except TimeoutError:
            raise DocembedError("The Dask cluster has no workers. Start some with `dask worker`.") from None
        self._addresses = sorted(client.nthreads())
        _check_versions(client)

    def __len__(self) -> int:
        return len(self._addresses)

    def submit(self, worker: int, task: Callable[..., Any], *inputs: Future) -> Future:
        """Plain values belong in a `partial`, where Dask does not search them for futures."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            placement = {"workers": [self._addresses[worker]], "allow_other_workers": True}
            return self.client.submit(task, *inputs, pure=False, **placement)

    def share(self, value: object) -> Future:
        """Unlike a scattered value, this one survives the loss of the workers that hold it."""
        return self.submit(0, partial(_identity, value))

    def map(
        self, task: Callable[..., Any], partitions: Sequence[Future], *shared_inputs: Future
    ) -> list[Future]:
        return [
            self.submit(worker, task, partition, *shared_inputs)
            for worker, partition in enumerate(partitions)
        ]

    def gather(
        self, task: Callable[..., Any], partitions: Sequence[Future], *shared_inputs: Future
    ) -> list[Any]:
        return list(self.client.gather(self.map(task, partitions, *shared_inputs)))


def _check_versions(client: Client) -> None:
    versions = client.get_versions(packages=_MATCHING_PACKAGES)
    for address, worker in versions["workers"].items():
        for name in _MATCHING_PACKAGES:
            expected, actual = versions["client"]["packages"][name], worker["packages"].get(name)
            if actual != expected:
                raise DocembedError(
                    f"The Dask worker {address} has {name} {actual or 'missing'}, but this process has "
                    f"{expected}. Install the same version on every worker."
                )


def _identity(value: object) -> object:
    return value
