import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from docembed.evaluation.classification import Split, split_documents
from docembed.io.document import Document


def test_neighbor_precision_matches_brute_force():
    rng = np.random.default_rng(0)
    train, test = rng.standard_normal((300, 5)), rng.standard_normal((150, 5))
    labels, test_labels = ((rows[:, 0] > 0).astype(str) for rows in (train, test))
    nearest = NearestNeighbors(n_neighbors=10, metric="cosine").fit(train).kneighbors(test)[1]
    quality = Split([], list(labels), [], list(test_labels)).score(train, test)
    assert quality.precision_at_10 == pytest.approx((labels[nearest] == test_labels[:, None]).mean())
    assert quality.accuracy > 0.95


@pytest.mark.parametrize("has_split_field", [False, True])
def test_training_set_excludes_test_texts(has_split_field):
    rows = [
        {"Label": n % 2 if n < 80 else None, "split": "test" if has_split_field and n < 8 else "x"}
        for n in range(90)
    ]
    split = split_documents([Document(str(n), f"text {n % 40}", None, row) for n, row in enumerate(rows)])
    assert not set(split.fit) & set(split.test)
    assert len(set(split.test)) == (8 if has_split_field else 10)
    assert set(split.test_labels) == {"0", "1"}


def test_classify_rows_and_directories(cli, texts, labels):
    with Path("rows.jsonl").open("w") as rows:
        for number, (text, label) in enumerate(zip(texts, labels, strict=True)):
            print(json.dumps({"text": text, "topic": int(label)}), file=rows)
            Path(f"mail/{label}").mkdir(parents=True, exist_ok=True)
            Path(f"mail/{label}/{number}.txt").write_text(text)
    assert "--label-field (topic)" in cli("evaluate", "classify", "rows.jsonl", status=1).err
    for source in (["rows.jsonl", "--label-field", "topic"], ["mail"]):
        results = cli("evaluate", "classify", *source, "--json").rows
        assert [row["method"] for row in results] == [
            "docembed",
            "TF-IDF",
            "LSA",
            "docembed classifier",
            "TF-IDF + SVM",
            "NB-SVM",
        ]
        assert all(row["accuracy"] > 0.95 for row in results)
