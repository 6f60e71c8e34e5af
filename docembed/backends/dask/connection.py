"""Connecting to a cluster."""

import logging
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask
from distributed import Client, KilledWorker, LocalCluster, get_client

from docembed.backends.dask.backend import DaskBackend
from docembed.errors import DocembedError, SettingError
from docembed.kernels.thread_pool import ThreadPool

_LOOPBACK, _CONNECT_TIMEOUT_SECONDS = "127.0.0.1", 10


@contextmanager
def connect(
    scheduler: str | None = None, workers: int | None = None, threads: int = -1
) -> Iterator[DaskBackend]:
    """The cluster at an address, or a new local one whose workers have `threads` or a share of the cores."""
    if scheduler and workers:
        raise SettingError("Give --scheduler for a running cluster, or --workers for a new one; not both.")
    with ExitStack() as stack:
        for name in ("distributed", "asyncio"):  # errors reach the caller; their logs would add tracebacks
            stack.callback(logging.getLogger(name).setLevel, logging.getLogger(name).level)
            logging.getLogger(name).setLevel(logging.CRITICAL)
        address = stack.enter_context(_start_local_cluster(workers, threads)) if workers else scheduler
        try:
            client = stack.enter_context(
                Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
            )
        except (OSError, ValueError) as error:
            raise DocembedError(
                f"Cannot reach a Dask scheduler at {address}: {error}. "
                "Give the address that `dask scheduler` printed."
            ) from None
        if workers:
            client.run(_ignore_sigint)
        try:
            yield DaskBackend(client)
        except KilledWorker as error:
            raise DocembedError(
                f"Workers kept dying, perhaps for lack of memory. Add workers. ({error})"
            ) from None


@contextmanager
def _start_local_cluster(workers: int, threads: int) -> Iterator[LocalCluster]:
    with (
        tempfile.TemporaryDirectory() as directory,
        dask.config.set({"temporary-directory": directory}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=threads if threads > 0 else max(1, ThreadPool(threads).count // workers),
            host=_LOOPBACK,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},  # it opens this port in any case
            memory_limit=0,  # Dask would count the temporary files that a worker maps as memory
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def find_backend() -> DaskBackend | None:
    """The back end of the current client, if there is one."""
    try:
        client = get_client()
    except ValueError:
        return None
    return DaskBackend(client)


def _ignore_sigint() -> None:
    """A terminal sends Ctrl-C to local workers too, but the command stops them itself."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
