"""End-to-end tests of spilling to disk, which must not change any result."""

import errno
import gzip
import json
import mmap
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from docembed import Doc2Vec, Index, Word2Vec
from docembed.io import content
from docembed.io.document import ReadOptions
from docembed.io.reading import read_sources
from docembed.text import counting
from docembed.utils import spill


@pytest.fixture
def lower_memory_limits(monkeypatch, tmp_path):
    """Return a function that lowers the spill thresholds. Teardown asserts that no temporary file remains."""
    temporary_directory = tmp_path / "temporary"
    temporary_directory.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary_directory))

    def set_limits(max_bytes=2000):
        monkeypatch.setattr(spill, "MAX_MEMORY_BYTES", max_bytes)
        monkeypatch.setattr(content, "_READ_SIZE", 4000)
        monkeypatch.setattr(counting, "_TOKENS_PER_BUCKET", max_bytes // 2)

    yield set_limits
    assert not list(temporary_directory.iterdir())


def is_memory_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", array), mmap.mmap)


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize(
    "estimator",
    [Doc2Vec(), Doc2Vec(ngram_range=(1, 3), stemmer="english"), Doc2Vec(architecture="dm"), Word2Vec()],
    ids=str,
)
def test_fitting_on_disk_equals_fitting_in_memory(estimator, texts, lower_memory_limits):
    expected = estimator.set_params(vector_size=20, epochs=2).fit_transform(texts)
    terms = estimator.vocabulary_
    lower_memory_limits()
    vectors = estimator.fit_transform(iter(texts))
    assert is_memory_mapped(vectors)
    assert not is_memory_mapped(expected)
    assert estimator.vocabulary_ == terms
    assert_array_equal(vectors, expected)


def test_commands_on_disk_equal_commands_in_memory(cli, tmp_path, factbook, lower_memory_limits):
    write_jsonl(tmp_path / "facts.jsonl", factbook[:400])
    for name in ("memory", "disk"):
        cli("train", "facts.jsonl", "-o", f"{name}.model", "--epochs", 2, "--vector-size", 20)
        cli("infer", f"{name}.model", "facts.jsonl", "-o", f"{name}.npy")
        cli("index", "facts.jsonl", "-i", name, "--epochs", 2)
        cli("index", "-i", name, "--retrain")
        lower_memory_limits()
    for suffix in (".model", ".npy", ".ids.json"):
        assert (tmp_path / f"disk{suffix}").read_bytes() == (tmp_path / f"memory{suffix}").read_bytes()
    with Index.open("memory") as memory, Index.open("disk") as disk:
        assert_array_equal(disk.to_arrays()[1], memory.to_arrays()[1])
        assert disk.search("dry desert") == memory.search("dry desert")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("name", ["rows.csv", "rows.csv.gz"])
def test_encoding_detection_reads_late_non_ascii_bytes(tmp_path, lower_memory_limits, name, encoding):
    texts = ["plain words " * 10] * 1000 + ["Le café “crème” est très bon à Genève, déjà goûté."]
    data = pd.DataFrame({"text": texts}).to_csv(index=False).encode(encoding)
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    lower_memory_limits()
    documents, _ = read_sources([str(tmp_path / name)], ReadOptions())
    assert [document.text for document in documents] == [text.strip() for text in texts]


def test_peak_memory_is_sublinear_in_input_size(cli, tmp_path, texts, lower_memory_limits, monkeypatch):
    lower_memory_limits(100_000)
    for limit in (
        "text.documents._CHUNK_LENGTH",
        "text.documents._FIRST_CHUNK_LENGTH",
        "text.corpus._TOKENS_PER_TASK",
        "io.readers.rows._MAX_LEADING_LENGTH",
        "io.encoding._DETECTION_BYTES",
    ):
        monkeypatch.setattr(f"docembed.{limit}", 10_000)
    peaks = []
    for copies in (1, 8, 32):  # the first run compiles
        write_jsonl(tmp_path / "rows.jsonl", [{"text": f"{text} " * 12} for text in texts] * copies)
        tracemalloc.start()
        cli(
            "train",
            "rows.jsonl",
            "-o",
            "model",
            "--epochs",
            1,
            "--vector-size",
            16,
            "--encoding",
            "utf-8",
            "--threads",
            1,
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < (tmp_path / "rows.jsonl").stat().st_size / 4


def test_full_temporary_directory_error_names_tmpdir(
    cli, tmp_path, factbook, lower_memory_limits, monkeypatch
):
    def raise_disk_full():
        raise OSError(errno.ENOSPC, "No space left on device")

    write_jsonl(tmp_path / "facts.jsonl", factbook[:50])
    lower_memory_limits()
    monkeypatch.setattr("tempfile.TemporaryFile", raise_disk_full)
    assert "TMPDIR" in cli("train", "facts.jsonl", "-o", "model", status=1).err
