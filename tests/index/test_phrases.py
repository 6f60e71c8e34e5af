import random

import pytest
from index_helpers import get_ids

from docembed import Index
from docembed.index.passages import compute_passage_bounds
from docembed.index.storage.document_store import DocumentStore

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def build_index(directory, texts, **fields):
    return Index.build(
        directory, [{"id": n, "text": text, **fields} for n, text in enumerate(texts)], epochs=1
    )


def test_phrase_hits_match_substring_search(tmp_path):
    generator = random.Random(0)
    words = [f"w{number}" for number in range(40)]
    texts = [" ".join(generator.choices(words, k=generator.choice([30, 600, 3000]))) for _ in range(50)]
    phrases = [" ".join(generator.choices(words, k=length)) for length in (1, 2, 2, 3, 3, 3)]
    for text in [text for text in texts if len(text) > 5000][:6]:
        boundary = generator.choice(compute_passage_bounds(text)[1:-2])
        before, after = text[:boundary].split(), text[boundary:].split()
        phrases += [" ".join(before[-n:] + after[:m]) for n, m in ((1, 1), (1, 3), (3, 1), (5, 900))]
    with build_index(tmp_path, texts) as index:
        for required in [[phrase] for phrase in phrases] + [generator.sample(phrases, 2) for _ in range(20)]:
            query, mode = (
                " ".join(f'"{phrase}"' for phrase in required),
                generator.choice(["keyword", "hybrid"]),
            )
            expected = [n for n, text in enumerate(texts) if all(f" {p} " in f" {text} " for p in required)]
            hits = index.search(query, k=100, mode=mode)
            assert sorted(map(int, get_ids(hits))) == expected
            assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
            assert get_ids(hits[:3]) == get_ids(index.search(query, k=3, mode=mode))
            assert get_ids(hits) == index.rank(query, mode)


@pytest.mark.parametrize("mode", ["hybrid", "vector", "keyword"])
@pytest.mark.parametrize("separator", [".\n\n", "\f", " -" * 2000])
def test_phrase_is_found_across_passages(tmp_path, mode, separator):
    filler = "some other words " * 95
    texts = [
        f"{filler}amber{separator}falcon {filler}",
        f"{filler}amber",
        f"falcon {filler}amber {filler * 2}",
    ]
    assert any(
        texts[0].find("amber") < bound <= texts[0].find("falcon")
        for bound in compute_passage_bounds(texts[0])
    )
    with build_index(tmp_path, texts, title="A long title " * 10) as index:
        [hit] = index.search('"words amber falcon"', mode=mode)
        assert hit.id == "0"
        assert len(separator) > 3 or "falcon" in hit.snippet
        assert index.search('"falcon amber"', mode=mode) == []


def test_phrase_is_found_across_boundary_in_unspaced_script(tmp_path):
    text = "".join(map(chr, range(0x4E00, 0x4E00 + 4000)))
    boundary = compute_passage_bounds(text)[1]
    with build_index(tmp_path, [text, text[::-1]]) as index:
        for phrase in (text[boundary - 1 : boundary + 1], text[boundary - 3 : boundary + 2]):
            assert get_ids(index.search(f'"{phrase}"')) == ["0"]


def test_hit_is_passage_with_phrase(tmp_path):
    lines = ["falcon and amber " * 90] * 20 + ["some other words " * 45 + "amber falcon " + "and more " * 80]
    with build_index(tmp_path, ["\n".join(lines)]) as index:
        [hit] = index.search('"words amber falcon"', mode="keyword")
        assert hit.line == 21


@pytest.mark.parametrize(("query", "hit_count"), [('"of the"', 1), ('"the of"', 0)])
def test_long_document_is_read_once(tmp_path, monkeypatch, query, hit_count):
    read, read_slots = DocumentStore.read, []
    with build_index(tmp_path, ["one of the words. " * 30_000]) as index:
        monkeypatch.setattr(
            DocumentStore, "read", lambda store, slot: read_slots.append(slot) or read(store, slot)
        )
        assert len(index.search(query)) == hit_count
    assert len(read_slots) == 1
