"""Runs gensim and fastText in their Python 3.13 environment, one `peer_worker.py` process per call.

Each result has `seconds` and `memory_gb` (the increase of peak RSS). Both are measured in that process,
and exclude its startup and the data transfer.
"""

import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from common import THREAD_COUNT

from docembed.text.tokenizer import Tokenizer

_WORKER_PATH = Path(__file__).resolve().with_name("peer_worker.py")
_DEFAULT_INTERPRETER = _WORKER_PATH.parent.parent / ".venv-peers" / "bin" / "python"
_SETUP_COMMAND = (
    "python3.13 -m venv .venv-peers && .venv-peers/bin/pip install -r benchmarks/peer-requirements.txt"
)
_PICKLE_PROTOCOL = 5  # fixed, because the worker runs an older Python
_CHINESE_PATTERN = re.compile(r"\A.{0,30}[\u4e00-\u9fff]")


def find_interpreter():
    """Return the peer interpreter's path. Exit with the setup command if it or a library is missing."""
    configured_path = os.environ.get("DOCEMBED_PEER_PYTHON") or _DEFAULT_INTERPRETER
    interpreter = shutil.which(configured_path)
    probe = "from importlib.util import find_spec as f; raise SystemExit(not (f('gensim') and f('fasttext')))"
    if not interpreter or subprocess.run([interpreter, "-c", probe], check=False).returncode:
        sys.exit(
            f"No Python with gensim and fastText at {configured_path}. In the repository root, run:\n"
            f"  {_SETUP_COMMAND}\nor set DOCEMBED_PEER_PYTHON to an interpreter that has both."
        )
    return interpreter


def call_worker(handler_name, **arguments):
    with tempfile.TemporaryDirectory() as directory:
        request_path, response_path = Path(directory) / "request", Path(directory) / "response"
        request_path.write_bytes(pickle.dumps((handler_name, arguments), _PICKLE_PROTOCOL))
        subprocess.run([find_interpreter(), _WORKER_PATH, request_path, response_path], check=True)
        return SimpleNamespace(**pickle.loads(response_path.read_bytes()))


def pretokenize_chinese(text):
    """Return docembed's tokens for Chinese `text`, which the peers cannot segment; otherwise `text`."""
    return Tokenizer()([text]).to_lists()[0] if _CHINESE_PATTERN.search(text) else text


def train_gensim(
    texts,
    architecture,
    epochs,
    *,
    hierarchical_softmax=False,
    inference_batches=(),
    thread_count=THREAD_COUNT,
    **options,
):
    """Train on raw `texts`, passing `options` to gensim, then infer each of `inference_batches`.

    The result has `words`, `word_vectors`, `document_vectors`, and `inferences`: (seconds, vectors)
    for each batch. Its `seconds` is the training time alone.
    """
    return call_worker(
        "train_gensim",
        texts=list(map(pretokenize_chinese, texts)),
        architecture=architecture,
        epochs=epochs,
        hierarchical_softmax=hierarchical_softmax,
        inference_batches=[list(map(pretokenize_chinese, batch)) for batch in inference_batches],
        thread_count=thread_count,
        options=options,
    )


def train_fasttext(texts, architecture, epochs, *, thread_count=THREAD_COUNT):
    """Train on raw `texts`. The result has `words` and `word_vectors`."""
    return call_worker(
        "train_fasttext",
        texts=list(map(pretokenize_chinese, texts)),
        architecture=architecture,
        epochs=epochs,
        thread_count=thread_count,
    )


def classify_with_fasttext(texts, labels, test_texts):
    """The result has `predictions`, `seconds` for fitting, and `prediction_seconds`."""
    return call_worker(
        "classify_with_fasttext",
        texts=list(map(pretokenize_chinese, texts)),
        labels=labels,
        test_texts=list(map(pretokenize_chinese, test_texts)),
        thread_count=THREAD_COUNT,
    )


def evaluate_gensim_analogies(words, vectors, questions_path):
    """Answer the analogies in `questions_path` with gensim. The result has `correct_count`."""
    return call_worker(
        "evaluate_gensim_analogies", words=list(words), vectors=vectors, questions_path=str(questions_path)
    )
