from collections import Counter
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from index_helpers import get_ids, read_all_bytes

from docembed import Index
from docembed.index.derived_terms import TermDeriver, derive_corpus_terms
from docembed.index.ingestion import term_versions
from docembed.kernels.thread_pool import ThreadPool

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Plain words, 1-2 and 3.14.", ""),
        ("Zürich", "zuerich zurich"),
        ("parseXMLDocument", "document parse xml"),
        ("Wi-Fi-enabled", "fienabled wifi wifienabled"),
        ("(C++, C#) a+b", "c# c++"),
        ("3f9ab27cd1ef", ""),
        ("мой かぎ किताब", ""),
    ],
)
def test_terms_are_derived(text, expected):
    assert set(TermDeriver(None).derive_terms(text)) == {f"{term}~" for term in expected.split()}


PIECES = [*"aB1-._+#(, \n读é\u0301\u2011\ud800", "word", "Word", "XML", "책을", ".NET"]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), min_size=1, max_size=4))
def test_corpus_terms_match_those_of_each_text(texts):
    derived = derive_corpus_terms(texts, "english", ThreadPool(1))
    for text, counts in zip(texts, derived.count_terms(slice(0, len(texts))).toarray(), strict=True):
        expected = Counter(TermDeriver("english").derive_terms(text))
        assert +Counter(dict(zip(derived.terms, counts, strict=True))) == expected


def test_removed_document_leaves_no_derived_term(rows, tmp_path):
    with Index.build(tmp_path, [*rows, {"id": "a", "text": "Quökka getWombatName " * 3}], epochs=1) as index:
        assert get_ids(index.search("quokka wombat", mode="keyword")) == ["a"]
        index.remove(["a"])
    assert b"kka" not in read_all_bytes(tmp_path)
    assert b"wombat" not in read_all_bytes(tmp_path)


def test_older_index_gains_derived_terms_and_keeps_its_passages(tmp_path):
    def split_in_half(text, _passage_size):
        return [0, len(text) // 2, len(text)]

    with (
        patch.object(term_versions, "_TOKENIZER_VERSION", 1),
        patch.object(TermDeriver, "derive_terms", lambda *_: []),
        patch("docembed.index.tokenized_passages.compute_passage_bounds", split_in_half),
        patch("docembed.index.storage.document_store.compute_passage_bounds", split_in_half),
    ):
        Index.build(tmp_path, [{"id": "a", "text": "one two a phở x"}]).close()
    with Index.open(tmp_path) as index:
        assert [hit.text for hit in index.search("pho", mode="keyword")] == [" a phở x"]
