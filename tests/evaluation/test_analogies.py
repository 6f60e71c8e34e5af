from pathlib import Path

import pytest
from fixtures.gensim.inputs import (
    MAX_WORDS_VALUES,
    create_question_lines,
)

from docembed import DocembedError, WordVectors
from docembed.evaluation.analogies import evaluate_analogies, read_questions
from docembed.evaluation.word_pairs import evaluate_word_pairs
from docembed.text.tokenizer import Tokenizer


@pytest.mark.parametrize("max_words", MAX_WORDS_VALUES)
def test_analogy_counts_match_gensim(vectors, gensim_results, tmp_path, max_words):
    lines = create_question_lines()
    (tmp_path / "questions").write_text("\n".join(lines))
    family, plural, total = map(tuple, gensim_results["analogy_counts"][str(max_words)])
    scores = evaluate_analogies(vectors, tmp_path / "questions", max_words)
    assert [(score.correct, score.answered) for score in scores] == [family, plural, family, plural, total]
    assert 0 < total[0] <= total[1] < scores[-1].questions == len(lines) - 2


def test_words_are_stemmed_for_stemmed_model(vectors, tmp_path):
    stemmed = WordVectors(
        ["compani", "price", "industri", "energi"], vectors.vectors[:4], Tokenizer(stemmer="english")
    )
    (tmp_path / "pairs").write_text("company prices 5\nindustry energy 2\ncompanies energy 1\n")
    (tmp_path / "questions").write_text("company prices industry energy\n")
    assert evaluate_word_pairs(stemmed, tmp_path / "pairs").known == 3
    assert evaluate_analogies(stemmed, tmp_path / "questions")[-1].correct == 1


def test_pairs_expand_to_questions(tmp_path):
    (tmp_path / "pairs").write_text(": capitals\nathens greece\noslo norway\n")
    expected = [("ATHENS", "GREECE", "OSLO", "NORWAY"), ("OSLO", "NORWAY", "ATHENS", "GREECE")]
    assert read_questions(tmp_path / "pairs") == [("capitals", expected)]
    (tmp_path / "pairs").write_text(": capitals\nathens greece oslo\n")
    with pytest.raises(DocembedError, match="line 2"):
        read_questions(tmp_path / "pairs")


def test_word_commands(cli, vectors):
    vectors.save("vectors.txt")
    Path("questions").write_text(": pairs\n" + "\n".join(f"a{n} b{n}" for n in range(32)))
    total = cli("evaluate", "analogies", "vectors.txt", "questions", "--json").rows[-1]
    assert (total["answered"], total["questions"]) == (30 * 29, 32 * 31)
    Path("pairs").write_text(
        "\n".join(f"a{n};b{n};{vectors.similarity(f'a{n}', f'b{n}'):.6f}" for n in range(9))
    )
    assert "1.000" in cli("evaluate", "word-pairs", "vectors.txt", "pairs").out
