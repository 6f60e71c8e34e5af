from itertools import combinations, pairwise

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from docembed.index.analysis import minhash
from docembed.text.tokenizer import Tokenizer
from docembed.utils.arrays import normalize_rows


def label_rows(documents, vectors, threshold):
    corpus = Tokenizer()([list(map(str, words)) for words in documents]).corpus
    return minhash.label_duplicates(corpus, vectors, minhash.LinkCriteria.from_threshold(threshold))


def has_distinct_section(pairs, other_set):
    sums = np.cumsum([0, *(-0.5 if pair in other_set else 1 for pair in pairs)])
    return (sums - np.minimum.accumulate(sums)).max() > max(8, len(pairs) / 5)


@pytest.mark.parametrize(
    ("threshold", "min_overlap", "sufficient_overlap"), [(0.8, 0.6, 0.9), (0.95, 0.8, 0.9), (1, 1, 1)]
)
def test_groups_match_brute_force(monkeypatch, threshold, min_overlap, sufficient_overlap):
    monkeypatch.setattr(minhash, "_CHUNK_SIZE", 1000)
    random = np.random.default_rng(0)
    originals = [random.integers(500, size=random.integers(1, 120)) for _ in range(150)]
    sources, documents = random.integers(150, size=500), []
    for source in sources:
        words = originals[source].copy()
        is_edited = random.random(len(words)) < random.choice([0, 0.02, 0.05, 0.1])
        is_edited[: int(len(words) * random.choice([0, 0, 0.15, 0.3]))] = True
        documents.append(np.where(is_edited, random.integers(500, size=len(words)), words).tolist())
    vectors = random.standard_normal((150, 24))[sources]
    vectors += random.choice([0.05, 0.2, 0.6], (500, 1)) * random.standard_normal(vectors.shape)
    vectors = normalize_rows(vectors.astype(np.float32))

    pairs = [list(pairwise([None, *words, None])) for words in documents]
    sets, links = list(map(set, pairs)), np.zeros((500, 500), bool)
    for a, b in combinations(range(500), 2):
        overlap = len(sets[a] & sets[b]) / (len(sets[a]) * len(sets[b])) ** 0.5
        links[a, b] = overlap >= sufficient_overlap or (
            overlap >= min_overlap
            and vectors[a] @ vectors[b] >= threshold
            and not (has_distinct_section(pairs[a], sets[b]) and has_distinct_section(pairs[b], sets[a]))
        )
    expected, labels = connected_components(links)[1], label_rows(documents, vectors, threshold)
    assert links.sum() > 10
    assert np.array_equal(labels[:, None] == labels, expected[:, None] == expected)


def test_identical_documents_form_one_group():
    assert not label_rows([range(30)] * 20_000, np.zeros((20_000, 2), np.float32), 0.95).any()


@pytest.mark.parametrize("threshold", [0.8, 0.95, 1])
def test_copies_are_found_in_oversized_buckets(threshold):
    stories = np.random.default_rng(0).integers(1000, 10**6, size=(2000, 30)).tolist()
    copies = [story if threshold == 1 else [*story[:10], 0, *story[11:]] for story in stories]
    documents = [[*story, *range(100)] for story in stories + copies]
    labels = label_rows(documents, np.full((4000, 1), 1, np.float32), threshold)
    assert labels.tolist() == [*range(2000)] * 2
