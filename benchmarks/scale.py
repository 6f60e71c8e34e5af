"""Millions of generated documents under a memory limit, and training on Dask workers."""

import dask.bag
import numpy as np
from common import THREAD_COUNT, format_quality, load_labelled_corpus, print_row, run_command
from distributed import Client
from measurement import measure_time
from sklearn.neighbors import KNeighborsClassifier

from docembed import Doc2Vec

MEMORY_LIMIT_BYTES = 2 * 10**9
VOCABULARY_SIZE, TOPIC_COUNT, DOCUMENT_LENGTH, TOPIC_TOKEN_COUNT = 100_000, 50, 100, 15
MODEL_OPTIONS = "--vector-size", 100, "--epochs", 5


def generate_corpus(path, document_count):
    """Write Zipf-distributed documents, `TOPIC_TOKEN_COUNT` tokens of each from its topic's ranking."""
    rng = np.random.default_rng(0)
    cumulative_weights = np.cumsum(1 / np.arange(2, VOCABULARY_SIZE + 2))
    ranks = np.searchsorted(
        cumulative_weights, np.linspace(0, cumulative_weights[-1], 1 << 23, endpoint=False)
    ).astype(np.int32)
    encoded_words = np.array([f"{n:05x} ".encode() for n in rng.permutation(16**5)[:VOCABULARY_SIZE]])
    rankings = np.array([rng.permutation(VOCABULARY_SIZE) for _ in range(TOPIC_COUNT)])
    topics = rng.integers(TOPIC_COUNT, size=document_count)
    with path.open("wb") as file:
        for batch_topics in np.array_split(topics, document_count // 10_000):
            word_ids = ranks[rng.integers(len(ranks), size=(len(batch_topics), DOCUMENT_LENGTH))]
            word_ids[:, :TOPIC_TOKEN_COUNT] = rankings[batch_topics[:, None], word_ids[:, :TOPIC_TOKEN_COUNT]]
            file.writelines(b'{"text": "' + text.tobytes() + b'"}\n' for text in encoded_words[word_ids])
    return topics


def compute_topic_accuracy(vectors, topics):
    """Return the 1-nearest-neighbour topic accuracy, with 5,000 training and 5,000 test documents."""
    train_indices, test_indices = np.random.default_rng(0).permutation(len(topics))[:10_000].reshape(2, -1)
    return (
        KNeighborsClassifier(1)
        .fit(vectors[train_indices], topics[train_indices])
        .score(vectors[test_indices], topics[test_indices])
    )


def benchmark_large_corpus(_corpora_directory, temporary_directory):
    corpus_path, model_path, output_path = (
        temporary_directory / "corpus.jsonl",
        temporary_directory / "model",
        temporary_directory / "vectors.npy",
    )
    print_row("documents", "train", "infer", "million tokens a second", "topics recovered")
    for document_count in (500_000, 5_000_000):
        topics = generate_corpus(corpus_path, document_count)
        train_seconds = run_command(
            "train",
            corpus_path,
            "-o",
            model_path,
            *MODEL_OPTIONS,
            "--threads",
            THREAD_COUNT,
            memory_limit=MEMORY_LIMIT_BYTES,
        )[0]
        infer_seconds = run_command(
            "infer",
            model_path,
            corpus_path,
            "-o",
            output_path,
            "--threads",
            THREAD_COUNT,
            memory_limit=MEMORY_LIMIT_BYTES,
        )[0]
        throughput = document_count * DOCUMENT_LENGTH / (train_seconds + infer_seconds) / 1e6
        print_row(
            f"{document_count:,}",
            train_seconds,
            infer_seconds,
            throughput,
            f"{compute_topic_accuracy(np.load(output_path, 'r'), topics):.3f}",
        )
    distributed_seconds = run_command(
        "train", corpus_path, "-o", model_path, *MODEL_OPTIONS, "--workers", 2, "--threads", 1
    )[0]
    with corpus_path.open() as lines:
        sample = [next(lines)[10:-3] for _ in range(10_000)]
    topic_accuracy = compute_topic_accuracy(Doc2Vec.load(model_path).transform(sample), topics[: len(sample)])
    print_row(
        "two one-thread workers: train, fraction of local speed, topics",
        distributed_seconds,
        train_seconds / distributed_seconds,
        f"{topic_accuracy:.3f}",
    )


def benchmark_worker_counts(corpora_directory, _temporary_directory):
    splits = {name: load_labelled_corpus(corpora_directory, name) for name in ("20news", "imdb")}
    print_row("corpus", "workers", "quality")
    for worker_count in (0, 2, 4, 8):
        with Client(n_workers=worker_count, threads_per_worker=1, dashboard_address=None, memory_limit=0):
            for name, corpus in splits.items():
                model = Doc2Vec(n_jobs=THREAD_COUNT)
                texts = (
                    dask.bag.from_sequence(corpus.fit, npartitions=worker_count)
                    if worker_count
                    else corpus.fit
                )
                model.fit(texts)
                vectors = model.transform(corpus.fit[: len(corpus.labels)]), model.transform(corpus.test)
                print_row(name, worker_count or "none", format_quality(corpus, *vectors))


def benchmark_round_overhead(_corpora_directory, temporary_directory):
    """Measure per-round overhead, with the large corpus's vocabulary and few documents."""
    generate_corpus(temporary_directory / "corpus.jsonl", 10_000)
    texts = [line[10:-3] for line in (temporary_directory / "corpus.jsonl").read_text().splitlines()]
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None, memory_limit=0) as client:
        measurements = []
        for epochs in (8, 8, 24):  # the first run compiles; an epoch has four rounds
            model = Doc2Vec(vector_size=100, epochs=epochs, min_count=1)
            initial_bytes = sum(
                client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
            )
            seconds, _ = measure_time(
                lambda model=model: model.fit(dask.bag.from_sequence(texts, npartitions=2))
            )
            final_bytes = sum(
                client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
            )
            measurements.append((seconds, (final_bytes - initial_bytes) / 1e6))
    round_cost = ((np.array(measurements[2]) - measurements[1]) / (4 * 16)).tolist()
    print_row(
        "a round on two workers: terms, seconds, MB",
        len(model.vocabulary_),
        f"{round_cost[0]:.3f}",
        round_cost[1],
    )


def main(corpora_directory, temporary_directory, cases):
    benchmarks = {
        "large": benchmark_large_corpus,
        "workers": benchmark_worker_counts,
        "rounds": benchmark_round_overhead,
    }
    for case in cases or benchmarks:
        benchmarks[case](corpora_directory, temporary_directory)
