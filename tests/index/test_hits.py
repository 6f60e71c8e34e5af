import pytest
from index_helpers import get_ids

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def test_hit_has_id_title_metadata_and_highlights(index):
    hit = index.search("Barbary pirates in Algiers")[0]
    assert (hit.id, hit.title, hit.metadata["country"]) == ("ag-background", "Algeria: Background", "Algeria")
    assert {"Barbary", "pirates", "Algiers"} <= {hit.snippet[start:end] for start, end in hit.highlights}


@pytest.mark.parametrize("query", ["Café", "Cafe\u0301", "读书", "书", "หนังสือ", "भाषा"])
def test_non_latin_terms_are_found_and_highlighted(index, query):
    index.add([{"id": "mixed", "text": "cafe\u0301 我喜欢读书 ฉันชอบอ่านหนังสือ हिन्दी भाषा"}])
    hit = index.search(query)[0]
    assert hit.id == "mixed"
    assert hit.highlights


def test_long_document_returns_one_hit_with_best_passage(index, factbook):
    lines = [row["text"] for row in factbook[:60]]
    lines[41] += " A quokka lives here."
    index.add([{"id": "book", "text": "\n".join(lines)}])
    [hit] = index.search("quokka")
    assert (hit.line, "quokka" in hit.snippet) == (42, True)
    assert get_ids(index.search("Algeria", k=100)).count("book") == 1
    assert index.similar_to_text("\n".join(lines))[0].score == pytest.approx(1, abs=1e-5)
