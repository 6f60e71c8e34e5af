"""The compiled training task, which small corpora would not use."""

from dataclasses import replace

import pytest
from numpy.testing import assert_array_equal

from docembed import Doc2Vec
from docembed.backends import cpu
from docembed.kernels import arena
from docembed.training import tasks, trainer

SETTINGS = [
    {},
    {"train_words": True, "loss": "hierarchical-softmax"},
    {"architecture": "dm"},
    {"architecture": "dm-concat", "window": 1},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_compiled_task_equals_interpreted_task_on_any_thread_count(factbook, monkeypatch, settings):
    def fit(n_jobs):
        model = Doc2Vec(vector_size=20, epochs=2, n_jobs=n_jobs, **settings)
        return model.fit_transform([row["text"] for row in factbook])

    def create_interpreted_problem(network, feeds):
        problem = tasks.create_problem(network, feeds)
        assert problem.is_compiled
        with monkeypatch.context() as patch:
            patch.setattr(tasks, "MIN_COMPILED_TASKS", float("inf"))
            return replace(tasks.create_problem(network, feeds), workloads=problem.workloads)

    monkeypatch.setattr("os.process_cpu_count", lambda: 16)
    monkeypatch.setattr(tasks, "MIN_COMPILED_TASKS", 0)
    monkeypatch.setattr(trainer, "create_arena", lambda: arena.create_arena(128))  # it must grow
    results = [fit(n_jobs) for n_jobs in (1, 2, 16)]
    monkeypatch.setattr(cpu, "create_problem", create_interpreted_problem)
    expected = fit(2)
    for result in results:
        assert_array_equal(result, expected)
