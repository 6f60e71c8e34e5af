import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from index_helpers import get_ids

from docembed import DocembedWarning, Index

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


@pytest.mark.parametrize("mode", ["hybrid", "vector", "keyword"])
def test_search_returns_relevant_hits_in_score_order(index, mode):
    hits = index.search("volcanic eruptions and earthquakes", mode=mode)
    assert sum(hit.metadata["topic"] == "Natural hazards" for hit in hits) >= 8
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_query_without_known_terms_warns(index):
    with pytest.warns(DocembedWarning, match="No word of the query"):
        assert index.search("zzyzx qwerty") == []


def test_tiny_collection_is_searchable(tmp_path):
    texts = {"7": "red fox", "007": "blue hen", "14000000000": "green frog"}
    with Index.build(tmp_path, [{"id": name, "text": text} for name, text in texts.items()]) as index:
        for name, text in texts.items():
            assert [index.search(word)[0].id for word in text.split()] == [name, name]


def test_empty_document_is_excluded_from_vector_ranking(index):
    index.add([{"id": "empty", "text": ""}])
    assert "empty" not in get_ids(
        index.search("river", k=3000, mode="vector") + index.similar("ag-flag", 3000)
    )
    assert index.similar("empty") == []


@pytest.mark.parametrize("mode", ["hybrid", "vector", "keyword"])
@pytest.mark.parametrize("quoted", ['"Red Sea"', "“red seas”"])
def test_quoted_phrase_is_required(shared_index, factbook, mode, quoted):
    expected = {row["id"] for row in factbook if re.search(r"(?i)\bred seas?\b", row["text"])}
    assert set(get_ids(shared_index.search(f"{quoted} trade", k=3000, mode=mode))) == expected


@given(
    st.lists(st.sampled_from([*"\"'*-:()^%\\\0 ", "AND", "NOT ", "sea", "\ud800"]), max_size=10).map("".join)
)
def test_arbitrary_query_raises_no_error(shared_index, query):
    assert len(shared_index.search(query, k=2)) in (0, 1, 2)


def test_query_can_start_with_minus(cli):
    cli("index", "-", stdin=b'{"id": "a", "text": "the kiwi flag"}')
    for query in ("-kiwi", "-i kiwi: AND *", "--- kiwi"):
        assert cli("search", query, "--json", "-k", 1).ids == ["a"]


def test_search_many_and_rank_match_search(shared_index):
    queries = ["desert", "zzyzx", "oil exports"]
    assert shared_index.search_many(queries, k=4) == [shared_index.search(query, k=4) for query in queries]
    assert shared_index.rank("desert")[:50] == get_ids(shared_index.search("desert", k=50))


def test_language_selects_stemmer(tmp_path):
    rows = [{"id": "a", "text": "Die alten Häuser"}, {"id": "b", "text": "Ein Baum"}]
    for language, expected in (("German", ["a"]), ("none", [])):
        with Index.build(tmp_path / language, rows, language=language) as index:
            assert get_ids(index.search("Haus", mode="keyword")) == expected
