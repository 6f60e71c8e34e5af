import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info

from docembed import Doc2Vec


def test_model_file_is_independent_of_thread_count_and_hash_seed(python, tmp_path):
    script = """
import json, sys
from docembed import Doc2Vec
from docembed.demo import get_corpus_path
texts = [json.loads(line)["text"] for line in get_corpus_path().open(encoding="utf-8")]
model = Doc2Vec(epochs=2, ngram_range=(1, 2), stop_words="english", n_jobs=int(sys.argv[1]))
model.fit(texts).save(sys.argv[1])
"""
    for thread_count in "128":
        python(script, thread_count, PYTHONHASHSEED=thread_count, PYTHON_CPU_COUNT="8")
    assert len({(tmp_path / thread_count).read_bytes() for thread_count in "128"}) == 1


def test_transform_is_thread_safe(fitted, texts):
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(fitted.transform, [texts] * 12))
    for result in results:
        assert_array_equal(result, fitted.transform(texts))
    assert threadpool_info() == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_transform_is_fork_safe(python):
    script = """
import multiprocessing
from docembed import Doc2Vec
from docembed.testing import generate_topic_corpus
texts = generate_topic_corpus(1000)[0]
model = Doc2Vec(epochs=2, n_jobs=2).fit(texts)
def embed(_): return model.transform(texts).tobytes()
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(embed, [0, 1]) == [embed(0)] * 2)
"""
    assert python(script) == "True\n"


def test_sigint_stops_training_without_leaking_threads(texts):
    Doc2Vec(epochs=1).fit(texts)  # compile first
    before, blas_info = threading.active_count(), threadpool_info()
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        Doc2Vec(epochs=10**9, n_jobs=2).fit(texts)
    timer.join()
    assert threading.active_count() == before
    assert threadpool_info() == blas_info
