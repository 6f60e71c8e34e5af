"""Clustering documents, and extracting the keywords that describe each cluster."""

import math
from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from docembed.kernels.thread_pool import ThreadPool
from docembed.text.tokenizer import Tokenizer
from docembed.utils.arrays import Floats, Ids

_MAX_CLUSTERS = 24
_KEYWORD_COUNT, _CANDIDATE_COUNT = 3, 60


def assign_clusters(points: Floats, sample: Floats) -> Ids:
    """Fit k-means to `sample`, and return the cluster of each of `points`. Cluster 0 is the largest."""
    cluster_count = min(math.isqrt(len(sample) // 4), _MAX_CLUSTERS, len(np.unique(sample, axis=0)))
    labels = KMeans(max(cluster_count, 1), n_init=3, random_state=0).fit(sample).predict(points)
    size_ranks = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
    return np.asarray(size_ranks[labels], np.int32)


def extract_cluster_keywords(texts: Sequence[str], clusters: Ids, tokenizer: Tokenizer) -> list[list[str]]:
    """Return, per cluster, words with a high document frequency inside it and a low one outside.

    No two keywords have the same stem under `tokenizer`.
    """
    tokens = Tokenizer()(texts)
    bags, _ = tokens.corpus.bags(ThreadPool(1))
    total_counts, keywords, used_stems = bags.counts(), [], set[str]()
    for cluster in range(clusters.max(initial=-1) + 1):
        members = np.flatnonzero(clusters == cluster)
        counts = bags.take_documents(members).counts()
        inside_rates = counts / max(len(members), 1)
        outside_rates = (total_counts - counts + 1) / (len(texts) - len(members) + 1)
        scores = inside_rates**0.75 * np.log(inside_rates / outside_rates + 1e-9)
        top_ids = np.argsort(-scores, kind="stable")[:_CANDIDATE_COUNT].tolist()
        candidates = [tokens.words[word_id] for word_id in top_ids if counts[word_id] > 1]
        candidates = list(filter(_is_content_word, candidates))
        words_by_stem: dict[str, str] = {}
        for word, stem in zip(candidates, tokenizer([candidates]).to_lists()[0], strict=True):
            if stem not in used_stems and len(words_by_stem) < _KEYWORD_COUNT:
                words_by_stem.setdefault(stem, word)
        used_stems.update(words_by_stem)
        keywords.append(list(words_by_stem.values()))
    return keywords


def _is_content_word(word: str) -> bool:
    return not word.isascii() or (len(word) > 2 and not word.isdigit() and word not in ENGLISH_STOP_WORDS)
