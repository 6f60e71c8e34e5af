import random

import numpy as np
import pytest
from encoder_helpers import ROWS, FakeEncoder
from index_helpers import copy_fixture, get_ids, read_all_bytes, write_rows
from numpy.testing import assert_allclose

from docembed import DocembedWarning, Index
from docembed.index.ingestion import writer
from docembed.index.ingestion.encoder_vectors import format_passage
from docembed.index.storage import vector_store

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def assert_vectors_are_current(index, encoder):
    with index.snapshot() as snapshot:
        slots, expected = np.flatnonzero(snapshot.occupied_mask), np.zeros_like(snapshot.encoder_vectors)
        for slot, passage in zip(slots, snapshot.read_passages(slots.tolist()), strict=True):
            expected[slot] = encoder.embed_text(format_passage(passage))
        assert_allclose(snapshot.encoder_vectors, expected, atol=1e-6)


@pytest.mark.parametrize("mode", ["hybrid", "vector"])
def test_search_finds_synonyms_and_bare_titles(mode, tmp_path):
    rows = [*ROWS, {"id": "title", "title": "Volcano", "text": ""}, {"id": "blank", "text": " "}]
    with Index.build(tmp_path, rows, encoder=FakeEncoder()) as index:
        assert index.search("automobile", mode=mode)[0].id == "car"
        assert index.search("volcano", mode=mode)[0].id == "title"
        assert "blank" not in index.rank("physician", mode)
        assert get_ids(index.search('physician "new tires"', mode=mode)) == ["car"]
        assert not index.search("?!", mode=mode)


def test_only_document_with_a_query_word_does_not_override_encoder(tmp_path):
    encoder = FakeEncoder()
    encoder.word_vectors[FakeEncoder.get_row("my")] = 0
    with Index.build(tmp_path, ROWS, encoder=encoder) as index:
        assert index.search("my automobile")[0].id == "car"


def test_sync_encodes_only_new_texts_through_renames_and_retraining(tmp_path):
    source, directory, encoder = tmp_path / "rows.jsonl", tmp_path / "index", FakeEncoder()
    paragraphs = [f"Section {number}. " + "red fox " * (180 + number) for number in range(4)]
    write_rows(source, long="\n\n".join(paragraphs), short="blue whale", copy="blue whale")
    Index.sync(directory, [source], encoder=encoder)
    assert len(encoder.pop_texts()) == 5
    paragraphs[2] = paragraphs[2].replace("red", "old")
    write_rows(source, long="\n\n".join(paragraphs), renamed="blue whale")
    Index.sync(directory, encoder=encoder)
    assert encoder.pop_texts() == [paragraphs[2].strip()]
    assert Index.sync(directory, retrain=True).trained  # without the encoder, since no text is new
    with Index.open(directory) as index:
        assert_vectors_are_current(index, encoder)


def test_random_changes_keep_vectors_aligned_and_encode_each_text_once(tmp_path, texts, fitted, monkeypatch):
    monkeypatch.setattr(writer, "_MIN_EMPTY_SLOTS", 0)
    monkeypatch.setattr(vector_store, "_BLOCK_ROWS", 4)
    rng, encoder, slot_counts = random.Random(0), FakeEncoder(), []
    with Index.build(tmp_path, [], model=fitted, encoder=encoder) as index:
        for step in range(15):
            rows = [{"id": str(key), "text": texts[8 * step + key]} for key in rng.sample(range(8), 4)]
            index.add(rows)
            index.remove(rng.sample(index.ids(), rng.randint(0, 2)))
            assert encoder.pop_texts() == [row["text"] for row in rows]
            assert_vectors_are_current(index, encoder)
            with index.snapshot() as snapshot:
                slot_counts.append(len(snapshot.passages))
    assert slot_counts != sorted(slot_counts), "no compaction occurred"


def test_removal_erases_vector_without_the_encoder(tmp_path):
    with Index.build(tmp_path, ROWS, encoder=FakeEncoder()) as index, index.snapshot() as snapshot:
        vector_bytes = snapshot.encoder_vectors[1].tobytes()
    assert vector_bytes in read_all_bytes(tmp_path)
    with Index.open(tmp_path) as index:
        index.remove(["doctor"])
    assert vector_bytes not in read_all_bytes(tmp_path)


def test_sync_adds_replaces_and_removes_encoder_without_training(tmp_path):
    directory = copy_fixture("index-1-removals", tmp_path) / "index"
    first, second = FakeEncoder(), FakeEncoder(size=8)
    assert not Index.sync(directory, encoder=first).trained
    with Index.open(directory) as index:
        assert_vectors_are_current(index, first)
        with pytest.warns(DocembedWarning, match="The encoder differs"):
            assert not Index.sync(directory, encoder=second).trained
        assert_vectors_are_current(index, second)
        Index.sync(directory, encoder="none")
        assert "encoder" not in index.info()
        assert index.search("desert")


def test_failing_encoder_leaves_index_unchanged(tmp_path):
    encoder = FakeEncoder()
    with Index.build(tmp_path, ROWS, encoder=encoder) as index:
        encoder.encode = lambda texts: 1 / 0
        with pytest.raises(ZeroDivisionError):
            index.add([{"id": "car", "text": "Another text."}])
        assert index.get("car").text == ROWS[0]["text"]
        assert_vectors_are_current(index, encoder)
