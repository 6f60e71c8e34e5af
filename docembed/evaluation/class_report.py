"""Accuracy, figures for each class and the most frequent confusions, from held-out predictions."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from docembed.utils.arrays import Longs

_MAX_CONFUSIONS = 5


class ClassScore(NamedTuple):
    label: Any
    held_out_count: int
    precision: float | None  # None if the class was never predicted
    recall: float | None  # None if none of its rows was held out


class Confusion(NamedTuple):
    expected: Any
    predicted: Any
    row_count: int


class ClassReport(NamedTuple):
    held_out_count: int
    accuracy: float | None  # None if no row was held out
    scores: list[ClassScore]
    confusions: list[Confusion]


def create_class_report(classes: list[Any], expected: Longs, predicted: Longs) -> ClassReport:
    """`expected` and `predicted` are positions in `classes`."""
    is_correct = expected == predicted
    counts = (
        np.bincount(ids, minlength=len(classes)).tolist()
        for ids in (expected, predicted, expected[is_correct])
    )
    scores = [
        ClassScore(label, expected_count, _divide(correct, predicted_count), _divide(correct, expected_count))
        for label, expected_count, predicted_count, correct in zip(classes, *counts, strict=True)
    ]
    errors = Counter(zip(expected[~is_correct].tolist(), predicted[~is_correct].tolist(), strict=True))
    confusions = [
        Confusion(classes[first], classes[second], count)
        for (first, second), count in errors.most_common(_MAX_CONFUSIONS)
    ]
    return ClassReport(len(expected), _divide(int(is_correct.sum()), len(expected)), scores, confusions)


def _divide(count: int, total: int) -> float | None:
    return count / total if total else None
