import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, ndcg_score

from docembed.evaluation.retrieval import score_ranking


@given(st.lists(st.integers(0, 3), min_size=2, max_size=30).filter(any))
def test_retrieval_metrics_match_scikit_learn(grades):
    order = -np.arange(len(grades))
    expected = ndcg_score([grades], [order], k=10), average_precision_score(np.array(grades) > 0, order)
    relevant = {str(rank): grade for rank, grade in enumerate(grades) if grade}
    assert score_ranking(list(map(str, range(len(grades)))), relevant) == pytest.approx(expected)


def test_retrieval_layouts_give_equal_scores(cli, texts, labels):
    def write_lines(name, lines):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("\n".join(lines))

    write_lines(
        "beir/corpus.jsonl", (json.dumps({"_id": f"d{n}", "text": text}) for n, text in enumerate(texts))
    )
    write_lines("beir/queries.jsonl", (json.dumps({"_id": str(q), "text": f"t{q}w1"}) for q in range(5)))
    write_lines(
        "beir/qrels/test.tsv",
        ["query-id\tcorpus-id\tscore", *(f"{q}\td{n}\t1" for n, q in enumerate(labels))],
    )
    write_lines(
        "topics", (f"<top>\n<num> Number: 00{q}\n<title> t{q}w1\n<desc> c1\n</top>" for q in range(4))
    )
    write_lines("queries.tsv", (f"{q}\tt{q}w1" for q in range(4)))
    write_lines("qrels", ["0 0 d1 0", *(f"{q} 0 d{n} 1" for n, q in enumerate(labels))])
    expected = cli("evaluate", "retrieval", "beir", "--json").rows
    hybrid, vector, keyword = expected
    assert min(hybrid["map"], vector["map"]) > 0.95 > keyword["map"]  # half of a topic's texts lack the word
    cli("index", "beir/corpus.jsonl")
    for queries in ("topics", "queries.tsv"):
        assert (
            cli("evaluate", "retrieval", "--queries", queries, "--qrels", "qrels", "--json").rows == expected
        )
