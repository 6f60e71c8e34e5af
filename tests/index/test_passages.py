from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from docembed import DocembedError, Index
from docembed.index.passages import DEFAULT_PASSAGE_SIZE, compute_passage_bounds

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


@given(st.lists(st.tuples(st.integers(0, 4000), st.sampled_from([" ", ". ", "\n\n", "\f"])), max_size=8))
def test_passages_cover_text(pieces):
    text = "".join("x" * length + gap for length, gap in pieces)
    bounds = compute_passage_bounds(text)
    assert (bounds[0], bounds[-1]) == (0, len(text))
    assert all(0 < stop - start <= 2 * DEFAULT_PASSAGE_SIZE for start, stop in pairwise(bounds)) or not text


@given(
    st.lists(st.tuples(st.integers(1, 45), st.sampled_from([" ", ". ", ".\n\n", "\n# ", "/"])), max_size=60),
    st.integers(50, 200),
)
def test_passage_never_ends_inside_word(pieces, passage_size):
    text = "".join("x" * length + gap for length, gap in pieces)
    bounds = compute_passage_bounds(text, passage_size)
    assert all(text[bound - 1 : bound + 1] != "xx" for bound in bounds[1:-1])
    assert all(0 < stop - start <= 2 * passage_size for start, stop in pairwise(bounds)) or not text


@pytest.mark.parametrize("heading", ["## Title\n\n", "Title\n=====\n\n", "\f", ""])
def test_passage_starts_at_heading_or_else_sentence(heading):
    section = (
        heading + "Some words, e.g. these. " * 8 + "\n\n" + "More words follow! " * 14 + "\n" * bool(heading)
    )
    text = section * 6
    starts = tuple(filter(None, [heading.strip()])) or ("Some", "More")
    assert all(text.startswith(starts, bound) for bound in compute_passage_bounds(text, 500)[1:-1])


def test_passage_search_returns_each_matching_passage(tmp_path):
    text = "".join(
        f"Paragraph {n} is about {'amber falcons' if n % 4 == 0 else 'falcons'} only. " * 3 + "\n\n"
        for n in range(12)
    )
    with Index.build(tmp_path, [{"id": "a", "text": text}], passage_size=120) as index:
        assert len(index.search("amber")) == 1
        for query in ("amber", '"amber falcons"'):
            hits = index.search(query, mode="keyword", passages=True)
            assert sorted(hit.text.split()[1] for hit in hits) == ["0", "4", "8"]
            assert all(hit.text == text[hit.start : hit.end] and hit.path is None for hit in hits)
        assert "".join(hit.text for hit in index.search("", k=100, passages=True)) == text


def test_passage_size_is_stored_and_can_change(cli):
    Path("a.txt").write_text("One short sentence. " * 100)
    for options, expected in (([], 1), (["--passage-size", 200], 10), ([], 10)):
        cli("index", "a.txt", *options)
        assert len(cli("search", "sentence", "--passages", "-k", 99, "--json").rows) == expected
    with pytest.raises(DocembedError, match="passage_size"):
        Index.sync(".docembed", passage_size=0)
