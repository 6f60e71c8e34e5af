import pytest
from hypothesis import given
from hypothesis import strategies as st

from docembed.kernels.scheduler import claim_task, count_finished_phases, create_schedule, run_workers
from docembed.kernels.thread_pool import ThreadPool


def run_schedule(schedule, worker_count, run_task):
    def work(_worker):
        phase, task = claim_task(schedule, -1)
        while phase >= 0:
            run_task(phase, task)
            phase, task = claim_task(schedule, phase)

    with pytest.MonkeyPatch.context() as patch, ThreadPool(worker_count) as pool:
        patch.setattr("os.process_cpu_count", lambda: worker_count)
        run_workers(pool, schedule, worker_count, work)


@given(st.lists(st.integers(1, 20), max_size=8), st.integers(1, 8))
def test_each_task_runs_once_and_phases_run_in_order(task_counts, worker_count):
    schedule, log = create_schedule(task_counts), []
    run_schedule(schedule, worker_count, lambda phase, task: log.append((phase, task)))
    expected = [(phase, task) for phase, count in enumerate(task_counts) for task in range(count)]
    assert sorted(log) == expected
    assert [phase for phase, _ in log] == [phase for phase, _ in expected]
    assert count_finished_phases(schedule) == len(task_counts)


def test_failing_task_releases_the_barrier():
    schedule = create_schedule([8] * 5)
    with pytest.raises(ZeroDivisionError):
        run_schedule(schedule, 4, lambda phase, task: 1 / ((phase, task) != (2, 3)))
    assert count_finished_phases(schedule) == 2
