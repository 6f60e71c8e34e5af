"""`partial_fit` on six of the 20 Newsgroups, and the first `transform` of a process with no kernel cache."""

import subprocess
import sys
from itertools import compress

import numpy as np
from common import load_labelled_corpus, print_row
from sklearn.linear_model import LogisticRegression

from docembed import Doc2Vec

_COLD_SCRIPT = """
import os, sys, time
os.environ["NUMBA_CACHE_DIR"] = sys.argv[1]
from docembed import Doc2Vec
start = time.perf_counter()
Doc2Vec.load(sys.argv[2]).transform(sys.argv[3:])
print(time.perf_counter() - start)
"""


def main(corpora_directory, temporary_directory, _cases):
    corpus = load_labelled_corpus(corpora_directory, "20news")
    labels, test_labels = np.array(corpus.labels), np.array(corpus.test_labels)
    is_new, is_new_test = (
        np.array([label.startswith(("sci.", "rec.sport.")) for label in part])
        for part in (labels, test_labels)
    )
    model = Doc2Vec()
    old_vectors = model.fit_transform(compress(corpus.fit, ~is_new))
    classifier = LogisticRegression(alpha=0.1, max_iter=300).fit(old_vectors, labels[~is_new])

    def print_quality(name):
        train, test = model.transform(corpus.fit), model.transform(corpus.test)
        neighbors = np.argpartition(-test[is_new_test] @ train.T, 10, axis=1)[:, :10]
        precision = (labels[neighbors] == test_labels[is_new_test, None]).mean()
        accuracy = classifier.score(test[~is_new_test], test_labels[~is_new_test])
        print_row(
            name, 100 * float(precision), 100 * accuracy, float(np.vecdot(train[~is_new], old_vectors).mean())
        )

    print_row("model", "new groups' P@10", "old classifier's accuracy", "cosine to the old vectors")
    print_quality("without the six groups")
    model.partial_fit(compress(corpus.fit, is_new))
    print_quality("after partial_fit")
    model.fit(corpus.fit)
    print_quality("after a refit")
    model.save(temporary_directory / "model")
    arguments = temporary_directory / "cache", temporary_directory / "model", corpus.test[0]
    seconds = float(subprocess.check_output([sys.executable, "-c", _COLD_SCRIPT, *arguments]))
    print_row("load and first transform, with an empty kernel cache, s", seconds)
