"""Ordinary threads for kernels that release the GIL.

A pool lives for one job, so a forked child inherits no dead threads.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import cache, cached_property
from itertools import islice
from numbers import Integral
from typing import Any, Self

from docembed.errors import Parameter, SettingError

_ACCELERATE_PATH = "/System/Library/Frameworks/Accelerate.framework/Accelerate"
_MULTI_THREADED, _SINGLE_THREADED = 0, 1


@cache
def _get_accelerate_setter() -> Callable[[int], object]:
    """threadpoolctl cannot limit Apple's BLAS. From macOS 15, that has a setting for each calling thread."""
    library = ctypes.CDLL(_ACCELERATE_PATH) if sys.platform == "darwin" else None
    return getattr(library, "BLASSetThreading", lambda _threading: None)


class _SingleThreadedBlas:
    """Limits BLAS to one thread while any job runs: its own threads would change the order of sums."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._job_count = 0
        self._saved_limits: list[int] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset_lock)

    def _reset_lock(self) -> None:
        self._lock = threading.Lock()

    @cached_property
    def _libraries(self) -> list[Any]:
        import scipy.linalg  # noqa: F401  (only libraries that are loaded can be found)
        from threadpoolctl import ThreadpoolController

        return list(ThreadpoolController().select(user_api="blas").lib_controllers)

    def acquire(self) -> None:
        with self._lock:
            if self._job_count == 0:
                self._saved_limits = [library.num_threads for library in self._libraries]
            self._job_count += 1
        self.limit_current_thread()

    def limit_current_thread(self) -> None:
        """Some builds of BLAS keep a limit for each calling thread."""
        _get_accelerate_setter()(_SINGLE_THREADED)
        with self._lock:
            self._set_limits([1] * len(self._libraries))

    def release(self) -> None:
        _get_accelerate_setter()(_MULTI_THREADED)
        with self._lock:
            self._job_count -= 1
            if self._job_count == 0:
                self._set_limits(self._saved_limits)

    def _set_limits(self, limits: list[int]) -> None:
        for library, limit in zip(self._libraries, limits, strict=True):
            # threadpoolctl accepts changes from one owner thread, but jobs start and end on any thread.
            clear_owner = getattr(library, "clear_controlling_thread", lambda force: None)
            clear_owner(force=True)
            library.set_num_threads(limit)
            clear_owner(force=True)


_blas = _SingleThreadedBlas()


class ThreadPool:
    """A pool of threads, the caller's included. `n_jobs` counts as in joblib; None is every usable core."""

    def __init__(self, n_jobs: int | None = None, uses_blas: bool = True) -> None:
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise SettingError(
                Parameter("n_jobs"), f" is {n_jobs!r}. Give a number of threads, or -1 for all cores."
            )
        self._n_jobs, self._uses_blas = n_jobs, uses_blas  # limiting BLAS takes longer than a small job
        self._executor: ThreadPoolExecutor | None = None
        self._closed = False

    @cached_property
    def count(self) -> int:
        if self._n_jobs is not None and self._n_jobs > 0:
            return min(int(self._n_jobs), os.process_cpu_count() or 1)  # more threads only add switching
        return max(1, _count_usable_cores() + 1 + int(self._n_jobs or -1))

    def __enter__(self) -> Self:
        if self._uses_blas:
            _blas.acquire()
        return self

    def __exit__(self, *_error: object) -> None:
        self._closed = True
        try:
            if self._executor:
                self._executor.shutdown()
        finally:
            if self._uses_blas:
                _blas.release()

    def raise_if_cancelled(self) -> None:
        """Long tasks call this often, since only the main thread receives Ctrl-C."""
        if self._closed:
            raise CancelledError

    def stream[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """As `map`, with only a few items and results in memory at a time."""
        pending = iter(items)
        for first in pending:
            window = [first, *islice(pending, 1)]  # a single item does not need the core count
            window += islice(pending, 4 * self.count - 2 if len(window) > 1 else 0)
            yield from self.map(function, window)

    def map[Item, Result](self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Results in the order of `items`. After an error or Ctrl-C, no further item is started."""
        if len(items) <= 1 or self.count == 1:
            return [function(item) for item in items]
        results: list[Any] = [None] * len(items)
        pending = list(reversed(range(len(items))))

        def run_items() -> None:
            try:
                while True:
                    try:
                        index = pending.pop()
                    except IndexError:
                        return
                    results[index] = function(items[index])
            finally:
                pending.clear()

        initializer = _blas.limit_current_thread if self._uses_blas else None
        self._executor = self._executor or ThreadPoolExecutor(self.count - 1, "docembed", initializer)
        try:
            futures = [self._executor.submit(run_items) for _ in range(min(self.count, len(items)) - 1)]
            run_items()
        finally:
            pending.clear()
        for future in futures:
            if not future.cancel():  # on a busy machine, don't wait for a thread that never got a core
                future.result()
        return results


def _count_usable_cores() -> int:
    import joblib

    # joblib tells each worker process its share of the cores through this variable.
    thread_limit = os.environ.get("OMP_NUM_THREADS", "")
    if thread_limit.isdecimal() and int(thread_limit) > 0:
        return min(int(thread_limit), int(joblib.cpu_count()))
    nesting_level = joblib.parallel.get_active_backend()[0].nesting_level
    return 1 if nesting_level else int(joblib.cpu_count())
