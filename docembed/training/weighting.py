"""The weight of each term as a target."""

from typing import NamedTuple

import numpy as np

from docembed.kernels.jit import kernel
from docembed.kernels.sparse import Bags
from docembed.kernels.thread_pool import ThreadPool
from docembed.text.corpus import Corpus
from docembed.training.plan import Plan
from docembed.utils import spill
from docembed.utils.arrays import Doubles, Floats, Longs, split_offsets

WEIGHTINGS = ("tfidf", "count")
_IDF_EXPONENT = 0.75  # higher favours topics, and lower favours sentiment
_MAX_BAG_WEIGHT = 300.0  # a soft cap, so that a few very long documents do not outweigh the rest
_ENTRIES_PER_TASK = 1 << 18


class TermWeights(NamedTuple):
    keep: Floats  # the probability that subsampling keeps an occurrence of the term
    importance: Floats  # a power of idf, scaled to a mean of 1 over the kept tokens; or all ones


def compute_term_weights(
    counts: Longs, document_counts: Longs, document_count: int, plan: Plan
) -> TermWeights:
    keep, importance = np.ones(len(counts)), np.ones(len(counts))
    if plan.sample:
        ratio = plan.sample * counts.sum() / counts
        keep = np.minimum(1, np.sqrt(ratio) + ratio)
    if plan.weighting == "tfidf":
        # Whitening also reduces the influence of common terms.
        idf = np.log1p(document_count / document_counts) ** (_IDF_EXPONENT - plan.whitening)
        importance = idf / np.average(idf, weights=counts * keep)
    return TermWeights(keep.astype(np.float32), importance.astype(np.float32))


def weigh_bags(
    terms: Corpus, counts: Floats, weights: TermWeights, sublinear: bool, pool: ThreadPool
) -> tuple[Bags, Doubles]:
    """Each document's weighted bag, and each term's total weight. `sublinear` is for "tfidf"."""
    bag_weights, scales = spill.allocate_zeros(len(counts), np.float32), weights.keep * weights.importance

    def weigh_chunk(documents: slice) -> Doubles:
        bags, totals = (
            Bags(terms.offsets[documents.start : documents.stop + 1], terms.ids, bag_weights),
            np.zeros(terms.size),
        )
        _weigh_bags(bags, counts, sublinear, scales, totals)
        return totals

    chunks = split_offsets(terms.offsets, max(_ENTRIES_PER_TASK, 8 * terms.size))
    return Bags(terms.offsets, terms.ids, bag_weights), sum(
        pool.stream(weigh_chunk, chunks), np.zeros(terms.size)
    )


@kernel
def _weigh_bags(bags: Bags, counts: Floats, sublinear: bool, scales: Floats, totals: Doubles) -> None:
    for document in range(len(bags.offsets) - 1):
        entries, total = range(bags.offsets[document], bags.offsets[document + 1]), 0.0
        for p in entries:
            bags.weights[p] = (np.sqrt(counts[p]) if sublinear else counts[p]) * scales[bags.ids[p]]
            total += bags.weights[p]
        for p in entries:
            bags.weights[p] *= _MAX_BAG_WEIGHT / (_MAX_BAG_WEIGHT + total) if sublinear else 1.0
            totals[bags.ids[p]] += bags.weights[p]
