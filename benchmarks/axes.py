"""Single-parameter sweeps, and kernel throughput relative to the hardware peak."""

import multiprocessing
import subprocess
import sys
from itertools import product

import numpy as np
import peer_client
from common import PEER_PARAMS, THREAD_COUNT, compile_kernels, format_quality, load_labelled_corpus, print_row
from measurement import measure_memory, measure_time
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from threadpoolctl import threadpool_limits

from docembed import Doc2Vec, Word2Vec
from docembed.evaluation.classification import Split
from docembed.kernels.thread_pool import ThreadPool
from docembed.text.tokenizer import Tokenizer

LOSSES = ["sampled-softmax", "negative-sampling", "hierarchical-softmax", "cosine", "softmax"]


def measure_fit_seconds(texts, repeat_count=1, **params):
    return measure_time(
        lambda: Doc2Vec(**PEER_PARAMS | {"epochs": 10} | params).fit_transform(texts), repeat_count
    )[0]


def compare_with_scikit_learn(corpora_directory):
    texts = load_labelled_corpus(corpora_directory, "imdb").fit

    def count_tokens():
        with ThreadPool(THREAD_COUNT) as thread_pool:
            return Tokenizer()(texts, thread_pool).corpus.bags(thread_pool)

    print_row("task", "docembed", "scikit-learn", "time ratio")
    for task, run_docembed, run_scikit_learn in (
        ("tokenise and count", count_tokens, lambda: CountVectorizer().fit_transform(texts)),
        (
            "all defaults",
            lambda: Doc2Vec().fit_transform(texts),
            lambda: TfidfVectorizer().fit_transform(texts),
        ),
    ):
        docembed_seconds, scikit_learn_seconds = np.median(
            [(measure_time(run_docembed)[0], measure_time(run_scikit_learn)[0]) for _ in range(3)], axis=0
        ).tolist()
        print_row(task, docembed_seconds, scikit_learn_seconds, scikit_learn_seconds / docembed_seconds)


def benchmark_full_softmax(corpora_directory):
    matrix = np.ones((3000, 3000), np.float32)
    with threadpool_limits(THREAD_COUNT):
        peak_flops = 2 * len(matrix) ** 3 / min(measure_time(lambda: matrix @ matrix)[0] for _ in range(4))
    for name, epochs in (("imdb", 1), ("20news", 3)):
        texts, model = (
            load_labelled_corpus(corpora_directory, name).fit,
            Doc2Vec(loss="softmax", refine=0, epochs=epochs, **PEER_PARAMS),
        )
        compile_kernels(model)
        seconds, _ = measure_time(lambda model=model, texts=texts: model.fit(texts))
        achieved_flops = 3 * 2 * len(texts) * epochs * len(model.vocabulary_) * model.vector_size / seconds
        print_row(
            f"full softmax, {name}: GFLOP/s, hardware peak, fraction",
            achieved_flops / 1e9,
            peak_flops / 1e9,
            achieved_flops / peak_flops,
        )


def benchmark_threads(corpora_directory):
    texts = load_labelled_corpus(corpora_directory, "imdb").fit

    def run_two_processes():
        processes = [
            multiprocessing.get_context("fork").Process(
                target=measure_fit_seconds, args=[texts], kwargs={"n_jobs": 1}
            )
            for _ in range(2)
        ]
        for process in processes:
            process.start()
        for process in processes:
            process.join()

    runs = [
        (measure_fit_seconds(texts, n_jobs=1), measure_fit_seconds(texts), measure_time(run_two_processes)[0])
        for _ in range(5)
    ]
    one_thread_seconds, two_thread_seconds, two_process_seconds = np.median(runs, axis=0).tolist()
    print_row(
        "one thread, two, two processes; fraction of their speedup",
        one_thread_seconds,
        two_thread_seconds,
        two_process_seconds,
        two_process_seconds / 2 / two_thread_seconds,
    )
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy_process:
        print_row("two threads, with one core busy", measure_fit_seconds(texts))
        busy_process.kill()


def benchmark_corpus_sizes(corpora_directory):
    corpus = load_labelled_corpus(corpora_directory, "imdb")
    words = " ".join(corpus.fit + corpus.test).split()

    def slice_documents(document_count, word_count):
        step = (len(words) - word_count) // document_count
        return [
            " ".join(words[offset : offset + word_count]) for offset in range(0, document_count * step, step)
        ]

    print_row("documents x words", "seconds", "GB", "gensim", "ratio")
    for document_count, word_count in (
        (300, 50),
        (10**3, 50),
        (10**4, 50),
        (10**5, 50),
        (10**6, 50),
        (50_000, 10),
        (10, 50_000),
    ):
        texts = slice_documents(document_count, word_count)
        seconds, memory_gb = measure_memory(
            lambda texts=texts: measure_fit_seconds(texts, 3 if len(texts) < 10**6 else 1)
        )
        peer_seconds = peer_client.train_gensim(texts, "dbow", 10).seconds if document_count < 10**5 else None
        print_row(
            f"{document_count:,} x {word_count:,}",
            seconds,
            memory_gb,
            peer_seconds or "",
            f"{peer_seconds / seconds:.1f}x" if peer_seconds else "",
        )


def benchmark_dimensions(corpora_directory):
    corpus = load_labelled_corpus(corpora_directory, "20news")
    print_row("dimensions", "seconds", "GB", "quality")
    for vector_size in (50, 100, 256, 500):
        model = Doc2Vec(vector_size=vector_size, n_jobs=THREAD_COUNT)

        def fit_and_transform(model=model):
            return measure_time(lambda: model.fit_transform(corpus.fit)), model.transform(corpus.test)

        ((seconds, train_vectors), test_vectors), memory_gb = measure_memory(fit_and_transform)
        print_row(vector_size, seconds, memory_gb, format_quality(corpus, train_vectors, test_vectors))


def benchmark_architecture_loss_pairs(corpora_directory):
    full_corpus = load_labelled_corpus(corpora_directory, "agnews-test")
    corpus = Split(
        full_corpus.fit[:2500], full_corpus.labels[:2500], full_corpus.test, full_corpus.test_labels
    )
    print_row("architecture", "loss", "fit", "transform", "quality")
    for architecture, loss in product(["dbow", "dm", "dm-concat", "cbow", "skipgram"], LOSSES):
        model_class = Word2Vec if architecture in ("cbow", "skipgram") else Doc2Vec
        model = model_class(
            architecture=architecture,
            loss=loss,
            window=2 if architecture == "dm-concat" else 5,
            epochs=10,
            **PEER_PARAMS,
        )
        compile_kernels(model)
        seconds, _ = measure_time(lambda model=model: model.fit(corpus.fit))
        transform_seconds, test_vectors = measure_time(lambda model=model: model.transform(corpus.test))
        print_row(
            architecture,
            loss,
            seconds,
            transform_seconds,
            format_quality(corpus, model.transform(corpus.fit), test_vectors),
        )


def main(corpora_directory, _temporary_directory, cases):
    compile_kernels(Doc2Vec())
    benchmarks = {
        "against_scikit_learn": compare_with_scikit_learn,
        "full_softmax": benchmark_full_softmax,
        "threads": benchmark_threads,
        "sizes": benchmark_corpus_sizes,
        "dimensions": benchmark_dimensions,
        "pairs": benchmark_architecture_loss_pairs,
    }
    for case in cases or benchmarks:
        benchmarks[case](corpora_directory)
