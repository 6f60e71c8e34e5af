import numpy as np
import pytest
from index_helpers import get_ids
from numpy.testing import assert_allclose

from docembed import Index

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def test_vector_scores_equal_cosines_of_provided_model(rows, texts, fitted, tmp_path):
    vectors = fitted.transform(texts)
    with Index.build(tmp_path, rows[:100], model=fitted) as index:
        index.add(rows[100:])
        by_query, by_id = index.search(texts[5], k=7, mode="vector"), index.similar("d5", k=6)
        by_text = index.similar_to_text(texts[5], k=7)
    best = np.argsort(-vectors @ vectors[5])[:7]
    assert (
        get_ids(by_query) == get_ids(by_text) == ["d5", *get_ids(by_id)] == [f"d{number}" for number in best]
    )
    assert_allclose([hit.score for hit in by_query], vectors[best] @ vectors[5], atol=1e-5)
    assert_allclose([hit.score for hit in by_id], vectors[best[1:]] @ vectors[5], atol=1e-5)
