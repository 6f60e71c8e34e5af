"""Correlation between cosine similarities and human ratings of word pairs."""

from typing import NamedTuple

import numpy as np
from scipy.stats import spearmanr

from docembed.errors import DocembedError
from docembed.evaluation.lines import parse_score, read_records
from docembed.model.word_vectors import WordVectors
from docembed.utils.atomic_write import StrPath


class PairScore(NamedTuple):
    spearman: float
    known: int  # the pairs whose two words the model knows
    pairs: int


def evaluate_word_pairs(vectors: WordVectors, path: StrPath) -> PairScore:
    """A line has two words, and the first number after them is the rating. Case is ignored."""
    pairs = _read_pairs(path)
    rows = [
        (
            vectors.find_row(vectors.stem_word(a.lower())),
            vectors.find_row(vectors.stem_word(b.lower())),
            rating,
        )
        for a, b, rating in pairs
    ]
    known = [(a, b, rating) for a, b, rating in rows if a is not None and b is not None]
    unit = vectors.unit_vectors
    cosines, ratings = [unit[a] @ unit[b] for a, b, _ in known], [rating for *_, rating in known]
    if len(known) < 3 or not np.ptp(cosines) or not np.ptp(ratings):
        raise DocembedError(
            f"The model knows {len(known):,} of the {len(pairs):,} pairs in {path}: too few distinct values "
            "for a correlation. Train on more text."
        )
    return PairScore(float(spearmanr(cosines, ratings).statistic), len(known), len(pairs))


def _read_pairs(path: StrPath) -> list[tuple[str, str, float]]:
    pairs: list[tuple[str, str, float]] = []
    for number, fields in read_records(path):
        rating = next((value for value in map(parse_score, fields[2:]) if value is not None), None)
        if rating is not None:
            pairs.append((fields[0], fields[1], rating))
        elif pairs:  # before the first pair, it is a title or a header
            raise DocembedError(f"{path}, line {number}: expected two words and a rating.")
    if not pairs:
        raise DocembedError(f"{path} contains no pairs. A line needs two words and a rating.")
    return pairs
