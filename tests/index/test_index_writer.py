import re
import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from index_helpers import read_all_bytes
from numpy.testing import assert_allclose

from docembed import Index
from docembed.index.storage.database import Database
from docembed.index.storage.directory import FILE_NAME, MAP_CACHE_NAME

pytestmark = pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")


def test_growth_retrains_unless_model_was_provided(notes_directory, run_sync, cli, texts, fitted):
    fitted.save("given.model")
    assert run_sync("notes", "-i", "other", "--model", "given.model") == {"added": 60}
    (notes_directory / "more.txt").write_text("quokka wombat " * 2000)
    assert run_sync() == {"added": 1, "trained": True}
    assert cli("search", "quokka", "--mode", "vector", "--json").ids[0] == "notes/more.txt"
    assert run_sync("-i", "other") == {"added": 1}
    assert "never retrained" in cli("index", "-i", "other", "--retrain", status=2).err
    assert run_sync("--vector-size", 16) == {"trained": True}
    assert run_sync("--vector-size", 16) == {}


def test_repeated_replacements_bound_slot_count(tmp_path, fitted, texts):
    with Index.build(tmp_path, [], model=fitted) as index:
        for iteration in range(12):
            index.add({"id": number, "text": text, "round": iteration} for number, text in enumerate(texts))
        assert index.search(texts[3], k=1)[0].metadata == {"round": 11}
        assert len(index._snapshot.passages) <= 1000 + 2 * len(texts)


def test_remove_erases_text_and_terms(notes_directory, cli):
    (notes_directory / "diary.txt").write_text("zanzibarquokka " * 3)
    cli("index")
    file = Path(".docembed") / FILE_NAME
    cli("remove", "notes/diary.txt")
    assert b"zanzibarquokka" not in file.read_bytes()
    cli("index", "--restore", "--retrain")
    cli("remove", "notes/diary.txt")
    assert b"zanzibarquokka" not in file.read_bytes()
    cli("index", "--retrain")
    assert b"zanzibarquokka" not in file.read_bytes()


@pytest.mark.parametrize("source", ["notes", "notes/diagnosis.txt"])
@pytest.mark.parametrize("settings", [(), ("--train-words",), ("--ngram-range", 1, 2)])
def test_removed_document_leaves_no_word_or_name(notes_directory, cli, source, settings):
    (notes_directory / "diagnosis.txt").write_text("c1 zanzibarquokka c2 zanzibarquokka")
    shutil.rmtree(".docembed")
    cli("index", source, "notes/1.txt", *settings)
    Path(".docembed", MAP_CACHE_NAME).write_text("zanzibarquokka")
    cli("remove", "notes/diagnosis.txt")
    for _ in range(2):
        assert not re.search(b"zanzibar|diagnosis", read_all_bytes())
        cli("index")
    (notes_directory / "diagnosis.txt").write_text("a wombat")
    cli("index")
    assert len(cli("search", "wombat", "--mode", "keyword", "--json").ids) == 1


def test_deleted_and_edited_files_leave_no_word_in_model(notes_directory, run_sync):
    for name in ("quokka", "wombat"):
        (notes_directory / f"{name[0]}.txt").write_text(f"{name} c1 {name}")
    run_sync("--retrain")
    (notes_directory / "q.txt").unlink()
    (notes_directory / "w.txt").write_text("c1")
    assert run_sync() == {"removed": 1, "changed": 1}
    assert not re.search(b"quokka|wombat|q.txt", read_all_bytes())


def test_removal_leaves_no_copy_in_unused_page_space(tmp_path, fitted):
    numbers = np.random.default_rng(0).permutation(8000).tolist()
    with Index.build(
        tmp_path, [{"id": f"doc{n}x", "text": f"doc{n}x"} for n in numbers], model=fitted
    ) as index:
        index.remove(f"doc{n}x" for n in numbers[::5])
    stored = set(map(int, re.findall(rb"doc(\d+)x", read_all_bytes(tmp_path))))
    assert stored == set(numbers) - set(numbers[::5])


def test_interrupted_vacuum_is_repeated(rows, tmp_path):
    with Index.build(tmp_path, rows, epochs=1) as index:
        with (
            patch.object(Database, "vacuum", side_effect=KeyboardInterrupt),
            pytest.raises(KeyboardInterrupt),
        ):
            index.remove(["d1"])
        with patch.object(Database, "vacuum") as vacuum:
            for _ in range(2):
                index.add([])
    assert vacuum.call_count == 1


def test_file_shrinks_to_size_of_new_index(factbook, index, tmp_path):
    index.remove(row["id"] for row in factbook[50:])
    Index.sync(tmp_path / "index", retrain=True)
    Index.build(tmp_path / "new", factbook[:50]).close()
    assert (tmp_path / "index" / FILE_NAME).stat().st_size <= 1.1 * (
        tmp_path / "new" / FILE_NAME
    ).stat().st_size


@pytest.mark.parametrize(("removed_count", "is_trained"), [(100, False), (140, True), (240, True)])
def test_model_is_retrained_when_most_training_text_is_gone(rows, tmp_path, removed_count, is_trained):
    with Index.build(tmp_path, rows, epochs=1) as index:
        assert not index.remove(row["id"] for row in rows[:removed_count]).trained
        assert index.add([{"id": "new", "text": "red fox"}]).trained == is_trained
        assert not index.add([{"id": "newer", "text": "c1"}]).trained


def test_vectors_stay_comparable_without_auto_retrain(rows, tmp_path):
    with Index.build(tmp_path, rows, epochs=1, auto_retrain=False) as index:
        expected = index.to_arrays()[1][:10]
        index.remove(row["id"] for row in rows[10:])
        for iteration in range(7):  # enough for a compaction
            assert not index.add(row | {"number": iteration} for row in rows[10:]).trained
        assert_allclose(index.to_arrays()[1][:10], expected, atol=1e-5)
    assert not Index.sync(tmp_path).trained
    assert Index.sync(tmp_path, auto_retrain=True).trained


def test_no_auto_retrain_option_is_stored(notes_directory, run_sync):
    assert run_sync("--no-auto-retrain") == {}
    (notes_directory / "more.txt").write_text("quokka wombat " * 2000)
    assert run_sync() == {"added": 1}
    assert run_sync("--retrain") == {"trained": True}
