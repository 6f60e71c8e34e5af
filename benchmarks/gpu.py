"""python benchmarks/gpu.py CORPORA [PART...]

By default, runs the CUDA tests, and then the parts `cuda`, `embedding` and `cpu`, which time IMDb.
The part `parity` needs no GPU: it compares PyTorch's CPU device with the compiled back end.
"""

import os
import subprocess
import sys
import warnings
from functools import cache, partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from common import format_quality, load_labelled_corpus, print_row
from measurement import measure_time

from docembed import Doc2Vec, DocembedWarning
from docembed.backends.cpu import CpuBackend
from docembed.backends.selection import create_backend
from docembed.backends.torch.backend import TorchBackend
from docembed.kernels.thread_pool import ThreadPool

MODELS = {
    "Full softmax": {"loss": "softmax", "vector_size": 100, "epochs": 10},
    "Trigrams": {"ngram_range": (1, 3), "vector_size": 512, "epochs": 20},
    "Defaults": {},
}
PARITY_PARAMS = {("20news", "softmax"): {"vector_size": 100, "min_count": 5, "epochs": 10}}  # for speed
STAGES = ("train", "refine", "embed")
WARM_UP_DOCUMENTS, WARM_UP_CHARACTERS = 13_000, 100  # enough tasks to compile every kernel

load_corpus = cache(load_labelled_corpus)


def measure_stages(estimator, texts):
    """Return the seconds of the back end's stages, those of the whole `fit_transform`, and its result."""
    backend_class, seconds = (
        CpuBackend if estimator.device == "cpu" else TorchBackend,
        dict.fromkeys(STAGES, 0.0),
    )

    def wrap_stage(name, method):
        def run_stage(*arguments):
            seconds[name], result = measure_time(partial(method, *arguments))
            return result

        return run_stage

    with patch.multiple(
        backend_class, **{name: wrap_stage(name, getattr(backend_class, name)) for name in STAGES}
    ):
        total_seconds, vectors = measure_time(partial(estimator.fit_transform, texts))
    return list(seconds.values()), total_seconds, vectors


def time_models(corpora_directory, device):
    corpus = load_corpus(corpora_directory, "imdb")
    print_row("model", "device", *STAGES, "sum", "from raw text", "quality", "repeats exactly")
    for name, params in MODELS.items():
        estimator = Doc2Vec(device=device, **params)
        if device == "cpu":
            short_texts = [text[:WARM_UP_CHARACTERS] for text in corpus.fit[:WARM_UP_DOCUMENTS]]
            Doc2Vec(**params).fit_transform(short_texts)
        else:
            first_vectors = estimator.fit_transform(corpus.fit)
        seconds, total_seconds, vectors = measure_stages(estimator, corpus.fit)
        repeats = "" if device == "cpu" else np.array_equal(vectors, first_vectors)
        quality = format_quality(corpus, vectors, estimator.transform(corpus.test))
        print_row(name, device, *seconds, sum(seconds), total_seconds, quality, repeats)


def compare_embedders(corpora_directory):
    """Time a refined model's weighted sums on each side of the threshold that selects the device."""
    corpus = load_corpus(corpora_directory, "imdb")
    model = Doc2Vec(device="cuda").fit(corpus.fit).model_
    print_row("documents", "tokens for each term", "compiled, ms", "cuda, ms")
    with ThreadPool() as pool, patch("docembed.backends.torch.backend._MIN_TOKENS_PER_TERM", 0):
        for count in (100, 1000, 10_000, len(corpus.fit)):
            tokens = model.tokenizer(corpus.fit[:count], pool)

            def embed_tokens(backend, tokens=tokens):
                return backend.embed(backend.load(tokens, model.tokenizer), model)

            backends = (create_backend(device, pool) for device in ("cpu", "cuda"))
            milliseconds = (1000 * measure_time(partial(embed_tokens, backend), 5)[0] for backend in backends)
            print_row(count, len(tokens.corpus.ids) / len(model.vocabulary), *milliseconds)


def score_model(corpora_directory, name, loss, device):
    corpus = load_corpus(corpora_directory, name)
    model = Doc2Vec(loss=loss, device=device, **PARITY_PARAMS.get((name, loss), {}))
    return format_quality(corpus, model.fit_transform(corpus.fit), model.transform(corpus.test))


def compare_quality(corpora_directory):
    print_row("corpus", "loss", "compiled", "PyTorch's CPU device")
    for case in product(("agnews-test", "20news"), ("softmax", "sampled-softmax", "hierarchical-softmax")):
        print_row(*case, *(score_model(corpora_directory, *case, device) for device in ("cpu", "cpu:0")))


def run_tests(_corpora_directory):
    test_paths = sorted((Path(__file__).parent.parent / "tests" / "backends").glob("test_torch*.py"))
    subprocess.run([sys.executable, "-m", "pytest", "-q", "-m", "cuda", *test_paths], check=True)


PARTS = {
    "tests": run_tests,
    "cuda": partial(time_models, device="cuda"),
    "embedding": compare_embedders,
    "cpu": partial(time_models, device="cpu"),
    "parity": compare_quality,
}

if __name__ == "__main__":
    parts = sys.argv[2:] or [part for part in PARTS if part != "parity"]
    if len(sys.argv) < 2 or not set(parts) <= PARTS.keys():
        sys.exit(f"{__doc__}\nParts: {', '.join(PARTS)}")
    if not set(parts) <= {"cpu", "parity"}:
        if not torch.cuda.is_available():
            sys.exit("PyTorch finds no CUDA device. Only the parts `cpu` and `parity` run without one.")
        print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {os.cpu_count()} cores")
    warnings.simplefilter("ignore", DocembedWarning)
    for part in parts:
        PARTS[part](sys.argv[1])
