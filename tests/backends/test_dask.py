"""The Dask back end, on a local cluster of worker processes."""

import json
import os
import subprocess
import sys

import dask.bag
import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

from docembed import Doc2Vec, DocembedError, Index, Word2Vec
from docembed.testing import generate_topic_corpus
from docembed.training.loop import History
from docembed_example import SquaredError

pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "local_directory": tmp_path_factory.mktemp("dask"),
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as local:
        yield local


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2)
        yield connected


def create_bag(texts, partitions=2):
    return dask.bag.from_sequence(texts, npartitions=partitions)


@pytest.mark.parametrize(
    "estimator",
    [
        Doc2Vec(),
        Doc2Vec(loss=SquaredError(), train_words=True),
        Doc2Vec(architecture="dm", loss="hierarchical-softmax"),
        Doc2Vec(architecture="dm-concat"),
        Word2Vec(architecture="cbow", loss="softmax"),
        Word2Vec(),
    ],
    ids=str,
)
def test_topics_are_learned_from_label_skewed_partitions(client, estimator):
    (texts, labels), (unseen, unseen_labels) = generate_topic_corpus(800), generate_topic_corpus(seed=1)
    order = np.argsort(labels, kind="stable")
    train_vectors = estimator.set_params(vector_size=20, epochs=4).fit_transform(
        create_bag([texts[n] for n in order])
    )
    assert (
        labels[order][(estimator.transform(unseen) @ train_vectors.T).argmax(axis=1)] == unseen_labels
    ).mean() > 0.95
    assert estimator.loss_curve_[0] > estimator.loss_curve_[-1] > 0


def test_counts_and_inference_match_cpu_backend(client, factbook, tmp_path):
    texts, settings = [row["text"] for row in factbook[:300]], {"ngram_range": (1, 3), "epochs": 1}
    series = dask.dataframe.from_pandas(pd.Series(texts), npartitions=7)
    distributed, local = Doc2Vec(**settings).fit(series), Doc2Vec(**settings).fit(texts)
    assert distributed.vocabulary_ == local.vocabulary_
    assert_allclose(distributed.model_.frequencies, local.model_.frequencies)
    distributed.save(tmp_path / "model")
    assert_allclose(
        distributed.transform(series), Doc2Vec.load(tmp_path / "model").transform(texts), atol=1e-5
    )


def test_training_is_deterministic_after_worker_failure(client, texts, monkeypatch):
    model, record = Doc2Vec(vector_size=20, epochs=3), History.record
    expected, worker_pids = model.fit_transform(create_bag(texts)), client.run(os.getpid)

    def record_and_kill(history, *values):
        record(history, *values)
        if history.steps == 9:  # once in training, and once in refinement
            os.kill(min(client.run(os.getpid).items())[1], 9)

    monkeypatch.setattr(History, "record", record_and_kill)
    assert_array_equal(model.fit_transform(create_bag(texts)), expected)
    assert worker_pids[min(worker_pids)] not in client.run(os.getpid).values()


def test_tiny_corpus_trains_and_invalid_document_is_rejected(client):
    with pytest.warns(UserWarning, match="more text"):
        assert Doc2Vec(epochs=1).fit_transform(create_bag(["red fox", "blue hen"])).any(axis=1).all()
    with pytest.raises(DocembedError, match=r"partition 1: .* position 0 is None"):
        Doc2Vec().fit(create_bag(["red fox", None]))


def test_bag_is_computed_locally_without_client(fitted, texts):
    assert_array_equal(
        Doc2Vec(**fitted.get_params()).fit_transform(create_bag(texts, 5)), fitted.transform(texts)
    )


def test_commands_run_on_scheduler(cluster, cli, tmp_path, factbook):
    (tmp_path / "notes").mkdir()
    for row in factbook[:9]:
        (tmp_path / "notes" / f"{row['id']}.txt").write_text(row["text"], "utf-8")
    (tmp_path / "notes" / "m.jsonl").write_text(
        "".join(json.dumps(row) + "\n" for row in factbook[9:200]) + "{\n"
    )
    cluster_options, epoch_options = ("--scheduler", cluster.scheduler_address), ("--epochs", 2)
    assert (
        cli("train", "notes", "-o", "model", *cluster_options, *epoch_options, status=1).err.count(
            "not valid JSON"
        )
        == 1
    )
    cli("infer", "model", "notes", "-o", "remote.npy", *cluster_options, status=1)
    cli("infer", "model", "notes", "-o", "local.npy", status=1)
    assert (tmp_path / "remote.ids.json").read_text() == (tmp_path / "local.ids.json").read_text()
    assert_allclose(np.load("remote.npy"), np.load("local.npy"), atol=1e-5)
    cli("index", "notes", *cluster_options, *epoch_options, status=1)
    with Index.open(".docembed") as index:
        assert (
            index.search(factbook[50]["text"], mode="vector")[0].id == f"notes/m.jsonl#{factbook[50]['id']}"
        )


@pytest.mark.parametrize("cause", ["missing", "unreadable"])
def test_worker_without_source_file_is_named(cluster, client, cli, tmp_path, texts, cause):
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    address = max(client.nthreads())

    def redirect_reads(path):
        from docembed.backends.dask import loading

        name = "_check_worker_copy" if cause == "missing" else "read_file"
        function = getattr(loading, name)

        def call_once(file, *arguments):
            setattr(loading, name, function)
            return function(file._replace(path=path), *arguments)

        setattr(loading, name, call_once)

    client.run(redirect_reads, tmp_path / "absent" / "rows.jsonl", workers=[address])
    errors = cli("train", "rows.jsonl", "-o", "model", "--scheduler", cluster.scheduler_address, status=1).err
    assert address in errors
    assert "rows.jsonl: No such file" in errors
    assert not (tmp_path / "model").exists()


def test_different_worker_version_is_rejected(client, texts, monkeypatch):
    versions = client.get_versions(packages=["docembed", "PyStemmer"])
    assert versions["client"]["packages"]["PyStemmer"]
    versions["client"]["packages"]["docembed"] = "9.9"
    monkeypatch.setattr(client, "get_versions", lambda packages: versions)
    with pytest.raises(DocembedError, match=r"worker tcp.* has docembed .* this process has 9\.9"):
        Doc2Vec().fit(create_bag(texts))


def test_workers_option_starts_local_cluster(python, tmp_path, texts):
    (tmp_path / "lines.txt").write_text("\n".join(texts))
    command = "train lines.txt --lines -o model --epochs 2 --workers 2"
    python("from docembed.cli.app import main; main()", *command.split())
    assert Doc2Vec.load(tmp_path / "model").model_.document_count == len(texts)


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_sigint_stops_local_cluster_without_output(tmp_path, texts):
    script = """
import os, signal
from docembed.cli.app import main
from docembed.training.loop import History
History.record = lambda *_: os.killpg(0, signal.SIGINT)
main()
"""
    (tmp_path / "lines.txt").write_text("\n".join(texts))
    command = [sys.executable, "-c", script, "train", "lines.txt", "--lines", "-o", "model", "--workers", "2"]
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path)}, "start_new_session": True}
    process = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False, **options)
    assert (process.returncode, process.stderr.strip()) == (130, "")
    assert [path.name for path in tmp_path.iterdir()] == ["lines.txt"]


def test_invalid_cluster_options_are_rejected(cli, tmp_path, monkeypatch):
    (tmp_path / "a.txt").write_text("red fox")
    train = "train", "a.txt", "-o", "model"
    assert "not both" in cli(*train, "--workers", 2, "--scheduler", "x", status=2).err
    assert "Dask cluster" in cli(*train, "--workers", 2, "--checkpoint", "saved", status=2).err
    assert "no file" in cli("train", "b.txt", "-o", "model", "--scheduler", "x", status=1).err
    assert "Cannot reach" in cli(*train, "--scheduler", "nonsense://x", status=1).err
    monkeypatch.setitem(sys.modules, "docembed.backends.dask.connection", None)
    assert "[dask]" in cli(*train, "--workers", 2, status=1).err


def test_tags_draw_documents_together_on_a_cluster(client):
    texts, labels = generate_topic_corpus(810)
    order = np.random.default_rng(0).permutation(len(texts))  # so that each shard has every topic
    bag, labels = create_bag([texts[row] for row in order]), labels[order]

    def compute_similarity(**arguments):
        vectors = Doc2Vec(vector_size=20, epochs=4, refine=10).fit_transform(bag, **arguments)
        return (vectors[labels == 0] @ vectors[labels == 1].T).mean()

    assert compute_similarity(tags=labels // 2) > compute_similarity() + 0.3
