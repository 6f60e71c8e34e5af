import pytest
from index_helpers import get_ids

from docembed import Doc2Vec, DocembedError, Index

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def test_add_indexes_new_terms_and_replaces_id(index):
    index.add([{"id": "new", "text": "Quokkas love xylophones"}])
    assert get_ids(index.search("quokka")) == ["new"]
    index.add([{"id": "new", "text": "Wombatish habits"}])
    assert (get_ids(index.search("quokka")), index.search("wombatish")[0].id, len(index)) == ([], "new", 2305)


def test_remove_preserves_other_vector_scores(index, tmp_path):
    first, *others = index.search("desert climate", k=6, mode="vector")
    index.remove([first.id])
    with Index.open(tmp_path / "index") as reopened:
        assert reopened.search("desert climate", k=5, mode="vector") == others
        assert first.id not in get_ids(
            reopened.search("desert climate", k=3000) + reopened.similar(others[0].id, 3000)
        )


def test_remove_with_unknown_id_changes_nothing(index):
    with pytest.raises(DocembedError, match="nowhere"):
        index.remove(["ag-background", "nowhere"])
    assert len(index) == 2304


def test_open_index_sees_other_connections_writes(index, tmp_path):
    assert not index.search("quokka")
    with Index.open(tmp_path / "index") as other:
        other.add([{"id": "new", "text": "quokka"}])
    assert get_ids(index.search("quokka")) == ["new"]


def test_empty_index_supports_all_operations(tmp_path):
    with Index.build(tmp_path, []) as index:
        assert (len(index), index.search("fox")) == (0, [])
        index.add([{"id": "a", "text": "red fox"}])
        assert get_ids(index.search("fox")) == ["a"]
        index.remove(["a"])
        assert (len(index), index.search("fox"), index.similar_to_text("fox")) == (0, [], [])


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([{"id": "a", "text": "x"}, {"id": "a", "text": "y"}], "'a' occurs twice"),
        ([{"id": "a", "text": "x"}, {"id": "b", "text": None}], "position 1"),
        ([{"text": "x"}], "'id'"),
        (["just text"], "position 0"),
        ({"id": "a", "text": "x"}, "list of documents"),
    ],
)
def test_invalid_documents_are_rejected(index, documents, message):
    with pytest.raises(DocembedError, match=message):
        index.add(documents)
    assert len(index) == 2304


def test_build_requires_overwrite_for_existing_index(rows, tmp_path):
    Index.build(tmp_path, rows).close()
    with pytest.raises(DocembedError, match="overwrite=True"):
        Index.build(tmp_path, rows[:5])
    with pytest.raises(DocembedError, match="min_count"):
        Index.build(tmp_path, rows[:5], overwrite=True, min_count=10**6)
    with Index.open(tmp_path) as index:
        assert len(index) == 240
        Index.build(tmp_path, rows[:5], overwrite=True).close()
        assert len(index) == 5


def test_unsupported_models_are_rejected(texts, rows, tmp_path):
    with pytest.raises(DocembedError, match="fitted"):
        Index.build(tmp_path, rows, model=Doc2Vec())
    with pytest.raises(DocembedError, match="custom tokenizer"):
        Index.build(tmp_path, rows, model=Doc2Vec(tokenizer=str.split, epochs=1).fit(texts))


@pytest.mark.parametrize("path", [None, 3, b"index", [{"id": "a", "text": "fox"}]])
def test_path_of_wrong_type_is_rejected(path, tmp_path):
    for call in (
        lambda: Index.build(path, []),
        lambda: Index.open(path),
        lambda: Index.sync(path),
        lambda: Index.sync(tmp_path, [path]),
    ):
        with pytest.raises(DocembedError, match="as a string or a Path"):
            call()
