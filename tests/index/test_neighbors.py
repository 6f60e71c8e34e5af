import numpy as np
import pytest
from numpy.testing import assert_allclose

from docembed import Index
from docembed.index.analysis import neighbors
from docembed.index.search.spelling import count_stems

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def test_long_document_vector_is_mean_of_passages(tmp_path, texts, fitted):
    books = [{"id": f"book{topic}", "text": ". ".join(texts[topic::4])} for topic in range(4)]
    with Index.build(
        tmp_path, [{"id": "gone", "text": "c1"}, *books, {"id": "one", "text": texts[2]}], model=fitted
    ) as index:
        index.remove(["gone", "book1"])
        names, vectors = index.to_arrays()
        hits = index.similar("one")
    assert list(names) == ["book0", "book2", "book3", "one"]
    assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
    assert_allclose(vectors[-1], fitted.transform([texts[2]])[0], atol=1e-5)
    assert hits[0].id == "book2"
    assert_allclose([hit.score for hit in hits], sorted(vectors[:3] @ vectors[3], reverse=True), atol=1e-5)


def test_explain_returns_shared_words(shared_index):
    hits = shared_index.similar_to_text(
        "The volcanoes Ruapehu and Taranaki have eruptions", k=20, explain=True
    )
    [hit] = [hit for hit in hits if hit.id == "nz-natural-hazards"]
    assert set(hit.shared_words[:2]) == {"ruapehu", "taranaki"}
    assert hit.highlights


def test_explain_tokenizes_bounded_part_of_long_document(index, factbook, monkeypatch):
    text_lengths = []

    def record_length(snapshot, text):
        text_lengths.append(len(text))
        return count_stems(snapshot, text)

    monkeypatch.setattr(neighbors, "count_stems", record_length)
    query = index.get("nz-natural-hazards").text
    filler = "\n\n".join(row["text"] for row in factbook if row["topic"] == "Background")[:150_000]
    book = "\n\n".join([filler, *[query] * 8, filler[:20_000]])
    index.add([{"id": "book", "text": book, "kind": "book"}])
    hits = [
        *index.similar("nz-natural-hazards", where={"kind": "book"}, explain=True),
        *index.similar("book", where={"country": "New Zealand", "topic": "Natural hazards"}, explain=True),
        *index.similar_to_text(
            book, where={"country": "New Zealand", "topic": "Natural hazards"}, explain=True
        ),
    ]
    assert ["ruapehu" in hit.shared_words for hit in hits] == [True] * 3
    assert max(text_lengths) < 70_000
