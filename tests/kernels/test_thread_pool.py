import threading
import time

import pytest
from joblib import Parallel, delayed

from docembed.kernels import thread_pool
from docembed.kernels.thread_pool import ThreadPool


def test_task_error_cancels_pending_tasks():
    started = []

    def run_task(number):
        started.append(number)
        time.sleep(0.001)
        if number == 3:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError), ThreadPool(2) as pool:
        pool.map(run_task, range(10_000))
    assert len(started) < 10_000


def test_n_jobs_resolves_to_thread_count(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("joblib.cpu_count", lambda: 6)  # a CPU quota
    monkeypatch.setattr("os.process_cpu_count", lambda: 8)
    assert [ThreadPool(n).count for n in (None, -1, -2, -9, 3, 500)] == [6, 6, 5, 1, 3, 8]
    assert Parallel(2, backend="threading")(delayed(lambda: ThreadPool().count)() for _ in "ab") == [1, 1]
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert ThreadPool().count == 3
    with pytest.raises(ValueError, match="n_jobs is 0"):
        ThreadPool(0)


def test_accelerate_is_single_threaded_in_every_worker(monkeypatch):
    setting, barrier = threading.local(), threading.Barrier(2)

    def read_setting(_):
        barrier.wait(30)  # each thread takes one item
        return setting.value

    monkeypatch.setattr("os.process_cpu_count", lambda: 2)
    monkeypatch.setattr(
        thread_pool, "_get_accelerate_setter", lambda: lambda value: setattr(setting, "value", value)
    )
    with ThreadPool(2) as pool:
        assert pool.map(read_setting, range(2)) == [1, 1]
    assert setting.value == 0
