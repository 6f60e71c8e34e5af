from collections import Counter

import pytest

from docembed import Index
from docembed.text.tokenizer import Tokenizer

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def test_unique_term_ranks_its_document_first(index, factbook):
    lists = Tokenizer(stemmer="english")(f"{row['title']} {row['text']}" for row in factbook).to_lists()
    counts = Counter(word for words in lists for word in words)
    for row in factbook[::40]:
        words = Tokenizer()([row["text"]]).words
        for word, [stem] in zip(words, Tokenizer(stemmer="english")(words).to_lists(), strict=True):
            if counts[stem] == 1:
                assert index.search(word, k=1)[0].id == row["id"], word


def test_sole_keyword_match_outranks_vector_matches(texts, fitted, tmp_path):
    similar_rows = [
        {"id": n, "text": text.replace("t0w1 ", "").removesuffix("t0w1")}
        for n, text in enumerate(texts[:20:4])
    ]
    with Index.build(
        tmp_path, [*similar_rows, {"id": "only", "text": texts[1] + " t0w1"}], model=fitted
    ) as index:
        assert index.search("t0w1", mode="vector")[0].id != "only"
        assert index.search("t0w1")[0].id == "only"


def test_title_query_ranks_its_document_first(shared_index, factbook):
    assert [shared_index.search(row["title"], k=1)[0].title for row in factbook[::50]] == [
        r["title"] for r in factbook[::50]
    ]
