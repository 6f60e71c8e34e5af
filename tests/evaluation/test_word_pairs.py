import pytest
from fixtures.gensim.inputs import (
    WORD_PAIRS,
)

from docembed.evaluation.word_pairs import evaluate_word_pairs


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("# a comment", "{}\t{}\t{}"),
        ("Word 1,Word 2,Human (mean)", '"{}",{},{}'),
        ("word1\tword2\tPOS\tSimLex999\tconc", "{}\t{}\tN\t{}\t9.9"),
    ],
)
def test_word_pair_correlation_matches_gensim(vectors, gensim_results, tmp_path, header, row):
    (tmp_path / "pairs").write_text("\n".join([header, *(row.format(*pair) for pair in WORD_PAIRS)]))
    expected = gensim_results["spearman"], 30 - 0.3 * gensim_results["oov_percent"], 30
    assert evaluate_word_pairs(vectors, tmp_path / "pairs") == pytest.approx(expected)
