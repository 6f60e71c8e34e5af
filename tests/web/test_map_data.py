import numpy as np
import pytest
from sklearn.metrics import homogeneity_score

from docembed import Index
from docembed.testing import generate_topic_corpus
from docembed.web import map_data, projection
from docembed.web.legends import build_field_legends


@pytest.mark.parametrize("landmark_count", [100, 1000])
def test_planted_topics_are_separated_and_labelled(tmp_path, monkeypatch, landmark_count):
    monkeypatch.setattr(projection, "_MAX_LANDMARKS", landmark_count)
    texts, labels = generate_topic_corpus(400)
    increments = []
    with Index.build(tmp_path, [{"id": n, "text": text} for n, text in enumerate(texts)]) as index:
        document_map = map_data.compute_map(index, increments.append)
    clusters = document_map.layout.clusters
    assert homogeneity_score(labels, clusters) > 0.95
    cluster_labels = [document_map.cluster_labels[cluster] for cluster in clusters]
    assert (
        np.mean([name.startswith(f"t{label}") for name, label in zip(cluster_labels, labels, strict=True)])
        > 0.9
    )
    assert sum(increments) == pytest.approx(1)


@pytest.mark.parametrize("row_count", [0, 1, 2, 3, 11, 12, 40])
@pytest.mark.parametrize("distinct_count", [1, 2, 99])
def test_degenerate_vectors_have_a_layout(row_count, distinct_count):
    vectors = np.random.default_rng(0).random((distinct_count, 8), np.float32)[
        np.arange(row_count) % distinct_count
    ]
    points, clusters = projection.compute_layout(vectors, lambda _fraction: None)
    assert points.shape == (len(clusters), 2) == (row_count, 2)
    assert (np.abs(points) <= 1).all()


def test_fields_become_categories_or_ranges():
    rows = [
        {"kind": "ab"[n % 2], "size": str(n), "day": f"2024-01-{n % 28 + 1:02}", "name": f"n{n}"}
        for n in range(70)
    ]
    legends = dict(build_field_legends([*rows, {}]))
    assert list(legends) == ["kind", "size", "day"]
    assert legends["kind"]["codes"] == [0, 1] * 35 + [-1]
    assert legends["size"]["codes"] == [n // 10 for n in range(70)] + [-1]
    assert legends["size"]["names"][:2] == ["from 0", "from 10"]
