"""Corpus loading, scoring and command timing, as `docs/benchmarks.md` describes them."""

import json
import lzma
import os
import platform
import statistics
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

from measurement import GB_PER_RSS_UNIT
from sklearn.base import clone
from threadpoolctl import threadpool_info

from docembed.evaluation.classification import Split
from docembed.testing import generate_topic_corpus
from docembed.training import refinement, tasks

THREAD_COUNT = 2
PEER_PARAMS = {"vector_size": 100, "min_count": 5, "n_jobs": THREAD_COUNT}  # matches gensim's parameters


def read_rows(path):
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def load_labelled_corpus(corpora_directory, name):
    rows = read_rows(Path(corpora_directory) / f"{name}.jsonl.xz")
    train, unlabelled, test = (
        [row for row in rows if row["split"] == split] for split in ("train", "unsup", "test")
    )
    texts = [[row["text"] for row in split] for split in (train + unlabelled, test)]
    labels = [[row["label"] for row in split] for split in (train, test)]
    return Split(texts[0], labels[0], texts[1], labels[1])


def compile_kernels(estimator):
    """Compile or load all that `estimator` uses on a corpus of any size, so that no timing includes that."""
    texts, estimator = generate_topic_corpus(3000)[0], clone(estimator).set_params(epochs=1)
    estimator.fit_transform(texts)
    with patch.object(tasks, "MIN_COMPILED_TASKS", 0), patch.object(refinement, "MIN_COMPILED_TASKS", 0):
        estimator.fit_transform(texts)


def format_quality(corpus, train_vectors, test_vectors):
    """Return accuracy and P@10 as a table cell."""
    return " / ".join(f"{100 * fraction:.1f}" for fraction in corpus.score(train_vectors, test_vectors))


# A child process inherits its parent's peak RSS, so a minimal launcher process starts the command.
_LAUNCHER_SCRIPT = """
import resource, subprocess, sys, time
if memory_limit := int(sys.argv[1]):
    resource.setrlimit(resource.RLIMIT_DATA, (memory_limit, memory_limit))
start = time.perf_counter()
process = subprocess.run(sys.argv[2:], capture_output=True, text=True)
if process.returncode:
    sys.exit(process.stderr)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run_command(*arguments, repeat_count=1, memory_limit=0, **environment):
    """Return the median seconds and peak RSS in GB of `docembed`. `memory_limit` is in bytes; 0 is none."""
    command = [
        sys.executable,
        "-c",
        _LAUNCHER_SCRIPT,
        str(memory_limit),
        sys.executable,
        "-m",
        "docembed",
        *map(str, arguments),
    ]
    env = os.environ | {name: str(value) for name, value in environment.items()}
    runs = [subprocess.check_output(command, env=env, text=True).split() for _ in range(repeat_count)]
    peak_rss = max(int(run[1]) for run in runs)
    return statistics.median(float(run[0]) for run in runs), peak_rss * GB_PER_RSS_UNIT


def print_machine_info():
    blas_kernels = {
        library.get("architecture") for library in threadpool_info() if library["user_api"] == "blas"
    }
    print(
        f"{platform.machine()}, {os.cpu_count()} cores, BLAS kernels: {', '.join(map(str, blas_kernels))}\n"
    )


def print_row(*cells):
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )
