import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from docembed.training import batches


@given(
    st.lists(st.lists(st.integers(1, 9), min_size=1, max_size=300), min_size=1, max_size=2),
    st.sampled_from([10, 1000]),
)
def test_shuffle_visits_each_piece_once(piece_sizes, max_unblocked_pieces):
    workloads = [batches.Workload(np.array(sizes), 40, 200, 5) for sizes in piece_sizes]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "_MAX_UNBLOCKED_PIECES", max_unblocked_pieces)
        pieces, tasks = batches.shuffle_batches(workloads, batches.count_batches(workloads, 4), [0])
    for index, sizes in enumerate(piece_sizes):
        visited = [
            pieces[start:stop] for workload, start, stop, _ in tasks.reshape(-1, 4) if workload == index
        ]
        assert sorted(np.concatenate(visited)) == list(range(len(sizes)))


def test_large_corpus_has_32_tasks_in_a_batch():
    workload = batches.Workload(np.ones(75_000, np.int64), 256, 2048, 48)
    assert workload.count_tasks(batches.count_batches([workload], batches.UPDATES_PER_EPOCH)) == 32
