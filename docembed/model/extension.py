"""Appending the terms of new documents to a model, as the starting point of `partial_fit`."""

from dataclasses import replace
from itertools import compress

import numpy as np

from docembed.errors import Parameter, warn
from docembed.model.model import Model
from docembed.text.corpus import Corpus
from docembed.text.interning import UNKNOWN
from docembed.text.vocabulary import Vocabulary
from docembed.training.weighting import TermWeights
from docembed.utils.arrays import Floats, Longs, normalize_rows


def extend_terms(model: Model, candidates: Vocabulary) -> Model:
    """Append the unknown terms of `candidates`, up to `max_features`. Their vectors are not set.

    Known terms keep their ids and weights. A new term gets the weights of known terms of its count.
    """
    known = model.vocabulary
    word_ids = known.get_word_ids(candidates.words)
    words = known.words + list(compress(candidates.words, word_ids < 0))
    word_ids[word_ids < 0] = np.arange(len(known.words), len(words))
    terms = np.append(word_ids, UNKNOWN).astype(np.int32)[candidates.terms]
    groups = np.unique(np.vstack([known.terms, terms]), axis=0, return_inverse=True)[1]
    new = np.flatnonzero(~np.isin(groups[len(known) :], groups[: len(known)]))
    if (max_features := model.settings.max_features) and len(new) > (
        capacity := max(max_features - len(known), 0)
    ):
        warn(
            f"{len(new) - capacity:,} new terms are not added, because of ",
            Parameter("max_features", max_features),
            ".",
        )
        new = new[:capacity]
    counts = candidates.counts[new]
    # A word that belongs to no term would be neither known nor unknown.
    used_ids = np.union1d(np.arange(len(known.words)), terms[new][terms[new] >= 0])
    terms = np.where(terms[new] >= 0, np.searchsorted(used_ids, terms[new]), UNKNOWN).astype(np.int32)
    vocabulary = Vocabulary(
        [words[i] for i in used_ids], np.vstack([known.terms, terms]), np.append(known.counts, counts)
    )
    weights = TermWeights(
        *(np.append(old, _interpolate(counts, known.counts, old)) for old in model.term_weights)
    )
    target_weights = vocabulary.counts * weights.keep.astype(np.float64) * weights.importance
    frequencies = np.append(
        model.frequencies, target_weights[len(known) :] / target_weights[: len(known)].sum()
    )
    return replace(
        model, vocabulary=vocabulary, term_weights=weights, frequencies=frequencies / frequencies.sum()
    )


def initialize_new_vectors(model: Model, bags: Corpus, document_vectors: Floats) -> Floats:
    """For each new term, its documents' mean direction, at the norm of known terms of its count."""
    from scipy.sparse import csr_array

    known_count, counts = len(model.input_vectors), model.vocabulary.counts
    membership = csr_array(
        (np.ones(len(bags.ids), np.float32), bags.ids, bags.offsets), (len(bags), bags.size)
    )
    directions: Floats = normalize_rows(membership[:, known_count:].T @ normalize_rows(document_vectors))
    # Without a known term in its documents, a term starts at random.
    zero_rows = np.flatnonzero(~directions.any(axis=1))
    random = np.random.default_rng([model.plan.seed, 4, known_count])
    directions[zero_rows] = normalize_rows(
        random.standard_normal((len(zero_rows), directions.shape[1]), np.float32)
    )
    norms = _interpolate(
        counts[known_count:], counts[:known_count], np.linalg.norm(model.input_vectors, axis=1)
    )
    directions *= norms[:, None]
    return directions


def _interpolate[Values: np.ndarray](counts: Longs, known_counts: Longs, values: Values) -> Values:
    """The mean of `values` among known terms, as a function of their count."""
    distinct_counts, groups = np.unique_inverse(known_counts)
    means = np.bincount(groups, values) / np.bincount(groups)
    return np.interp(counts, distinct_counts, means).astype(values.dtype)  # type: ignore[return-value]
