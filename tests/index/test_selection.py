"""Selecting documents by id, nested field, path and vector."""

import numpy as np
import pytest
from index_helpers import get_ids

from docembed import DocembedError, Index

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")

ROWS = [
    {"id": "7", "text": "red fox", "path": "notes/2024/a.md", "author": {"name": "Ann", "age": 30}},
    {
        "id": "07",
        "text": "red fox",
        "path": "notes/2024/may/[b].txt",
        "author": [{"name": "Bo"}, {"name": "Cy"}],
    },
    {"id": "A", "text": "red fox", "path": "notes/c.md", "author.name": "Ann"},
    {"id": "a", "text": "red hen", "metadata": {"user": {"id": 5}}},
]


@pytest.fixture
def small_index(tmp_path):
    with Index.build(tmp_path, ROWS, epochs=1) as index:
        yield index


def test_empty_query_lists_what_filter_allows(small_index):
    for where, expected in [
        (None, "7 07 A a"),
        ({"id": [7, "a", "missing"]}, "7 a"),
        ({"id": {"!=": "A"}}, "7 07 a"),
        ({"id": []}, ""),
        ({"author.name": "ann"}, "7 A"),
        ({"author.name": "Cy"}, "07"),
        ({"author.age": {">": 20}}, "7"),
        ({"metadata.user.id": 5}, "a"),
        ({"path": "notes/2024/*"}, "7 07"),
        ({"path": "./notes/2024/*"}, "7 07"),
        ({"path": "notes/2024"}, "7 07"),
        ({"path": "./notes//20??/"}, "7 07"),
        ({"path": "./notes/c.md"}, "A"),
        ({"path": ["notes/20", "", "/"]}, ""),
        ({"path": "notes/**/*.md"}, "7 A"),
        ({"path": ["*[b].*", "notes/c.md"]}, "07 A"),
        ({"path": {"!=": "*.md"}}, "07 a"),
    ]:
        assert get_ids(small_index.search("", where=where)) == expected.split(), where
        assert set(get_ids(small_index.search("red", where=where))) == set(expected.split())


def test_duplicates_and_remove_take_filter(small_index):
    assert small_index.duplicates(where={"path": "*.md"}) == [["7", "A"]]
    for arguments in ({}, {"where": {}}, {"ids": ["7"], "where": {"id": "7"}}):
        with pytest.raises(DocembedError, match="either ids or"):
            small_index.remove(**arguments)
    assert small_index.remove(where={"path": "none/*"}).removed == 0
    assert small_index.remove(where={"author.name": "Ann"}).removed == 2
    assert small_index.ids() == ["07", "a"]


def test_search_by_vector_matches_brute_force(shared_index):
    ids, vectors = shared_index.to_arrays()
    allowed = [n for n, name in enumerate(ids) if name.endswith("-flag")]
    hits = shared_index.search_by_vector(3 * vectors[:1], k=5, where={"id": ids[allowed]})
    cosines = vectors[allowed] @ vectors[0]
    assert get_ids(hits) == ids[allowed][np.argsort(-cosines)[:5]].tolist()
    assert hits[0].score == pytest.approx(cosines.max(), abs=1e-5)
    assert shared_index.search_by_vector(0 * vectors[0]) == []
    for vector in ([1, 2], "text", vectors[0] * np.nan):
        with pytest.raises(DocembedError, match="The vector"):
            shared_index.search_by_vector(vector)


def test_nested_condition_suggests_dotted_name(small_index):
    with pytest.raises(DocembedError, match=r"write \{'author\.name': 'Ann'\}"):
        small_index.search("fox", where={"author": {"name": "Ann"}})
