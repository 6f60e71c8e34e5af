import math
from collections import Counter

import numpy as np
import pytest

from docembed import Index

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def test_scores_match_bm25_formula_after_changes(rows, tmp_path, monkeypatch):
    monkeypatch.setattr("docembed.index.storage.inverted_index._BLOCK_BITS", 6)
    monkeypatch.setattr("docembed.index.storage.vector_store._BLOCK_ROWS", 50)
    replaced = [{"id": "d7", "text": "t0w1 t0w1 novel"}]
    with Index.build(tmp_path, rows[:200]) as index:
        index.add(rows[200:] + replaced)
        index.remove(["d3", "d64", "d239"])
        scores = {hit.id: hit.score for hit in index.search("t0w1 c2 novel", k=500, mode="keyword")}
    texts = {
        row["id"]: row["text"].split() for row in rows + replaced if row["id"] not in ("d3", "d64", "d239")
    }
    mean, expected = np.mean([len(words) for words in texts.values()]), Counter()
    for term in ("t0w1", "c2", "novel"):
        containing = {name: words for name, words in texts.items() if term in words}
        idf = math.log(1 + (len(texts) - len(containing) + 0.5) / (len(containing) + 0.5))
        for name, words in containing.items():
            count = words.count(term)
            expected[name] += idf * count * 2.5 / (count + 1.5 * (0.25 + 0.75 * len(words) / mean))
    assert scores == pytest.approx(dict(expected), rel=1e-4)
