"""Each phase's time on IMDb from one thread to all, beside gensim with as many workers.

A case is NAME or NAME:THREADS,THREADS..., where NAME is a key of CONFIGURATIONS or "gensim".
"""

import statistics
import time
from collections import Counter
from contextlib import ExitStack
from unittest.mock import patch

import peer_client
from common import compile_kernels, load_labelled_corpus, print_row

from docembed import Doc2Vec
from docembed.backends.cpu import CpuBackend
from docembed.kernels.thread_pool import ThreadPool
from docembed.text.tokenizer import Tokenizer

CONFIGURATIONS = {
    "dbow": {},
    "iterative": {"refine": 0},
    "hierarchical-softmax": {"loss": "hierarchical-softmax"},
    "softmax": {"loss": "softmax", "epochs": 1},
    "dm": {"architecture": "dm", "epochs": 2},
}
PHASES = {
    "tokenizing": (Tokenizer, "__call__"),
    "training": (CpuBackend, "train"),
    "refining": (CpuBackend, "refine"),
    "embedding": (CpuBackend, "embed"),
}


def time_phases(estimator, texts):
    seconds = Counter()

    def add_timer(name, method):
        def timed_method(*arguments):
            start = time.perf_counter()
            result = method(*arguments)
            seconds[name] += time.perf_counter() - start
            return result

        return timed_method

    with ExitStack() as stack:
        for name, (owner, attribute) in PHASES.items():
            stack.enter_context(patch.object(owner, attribute, add_timer(name, getattr(owner, attribute))))
        start = time.perf_counter()
        estimator.fit_transform(texts)
        total = time.perf_counter() - start
    return total, *(float(seconds[name]) for name in PHASES), total - seconds.total()


def main(corpora_directory, _temporary_directory, cases):
    texts, core_count = load_labelled_corpus(corpora_directory, "imdb").fit, ThreadPool().count
    print_row("case", "threads", "fit_transform", *PHASES, "counting and the rest", "speed-up")
    for case in cases or [*CONFIGURATIONS, "gensim"]:
        name, _, counts = case.partition(":")
        default_counts = sorted({core_count, *(1 << power for power in range(core_count.bit_length()))})
        first_total = None
        for count in map(int, counts.split(",")) if counts else default_counts:
            if name == "gensim":
                print_row(
                    name, count, peer_client.train_gensim(texts, "dbow", 10, thread_count=count).seconds
                )
                continue
            settings = {"vector_size": 100, "epochs": 10, "min_count": 5} | CONFIGURATIONS[name]
            estimator = Doc2Vec(n_jobs=count, **settings)
            compile_kernels(estimator)
            runs = [time_phases(estimator, texts) for _ in range(3 if count > 2 else 1)]
            medians = [statistics.median(column) for column in zip(*runs, strict=True)]
            first_total = first_total or medians[0]
            print_row(name, count, *medians, f"{first_total / medians[0]:.1f}x")
