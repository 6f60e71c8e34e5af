"""Validation of labels and their weights, and their encoding as class ids."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from docembed.errors import DocembedError, Parameter, SettingError, warn
from docembed.utils.arrays import Doubles, Longs
from docembed.utils.formatting import format_count
from docembed.utils.validation import check_number

SCALAR_TYPES = (str, int, float, bool)

_MAX_NEARLY_UNIQUE_CLASSES = 1000
_MAX_LISTED_VARIANTS = 5
_MISSING_MARKERS = {"nan", "na", "n/a", "#n/a", "<na>", "nat", "null", "none", "\\n"}


class Targets(NamedTuple):
    classes: list[Any]  # sorted
    rows: Longs  # the labelled documents whose weight is positive
    class_ids: Longs  # for each of `rows`
    sample_weights: Doubles  # for each of `rows`, with a mean of 1
    class_weights: Doubles
    document_count: int

    def check_document_count(self, document_count: int) -> None:
        check_label_count(self.document_count, document_count)


def encode_targets(labels: Any, sample_weight: Any = None, class_weight: Any = None) -> Targets:
    values = list_labels(labels)
    weights = check_sample_weight(sample_weight, len(values))
    rows = [row for row in np.flatnonzero(weights).tolist() if values[row] is not None]
    classes = _sort_classes({values[row] for row in rows})
    _check_classes(classes, len(rows))
    _warn_about_variants(classes)
    _warn_about_missing_markers(classes)
    ids_by_class = {label: class_id for class_id, label in enumerate(classes)}
    class_ids = np.array([ids_by_class[values[row]] for row in rows], np.int64)
    weights = weights[rows] / weights[rows].mean()
    class_weights = _resolve_class_weight(class_weight, classes, np.bincount(class_ids, weights))
    return Targets(classes, np.array(rows, np.int64), class_ids, weights, class_weights, len(values))


def list_labels(labels: Any) -> list[Any]:
    """The labels as Python values. None, NaN, NA, NaT and blank strings become None."""
    if labels is None:
        raise DocembedError("The classifier requires y to be passed, but the target y is None. Give labels.")
    if getattr(labels, "ndim", 1) == 2 and labels.shape[1] == 1:
        labels = np.asarray(labels)[:, 0]
    is_sequence = isinstance(labels, Iterable) and not isinstance(labels, str | bytes | Mapping | set)
    if not is_sequence or getattr(labels, "ndim", 1) != 1:
        raise DocembedError(f"The labels are {labels!r:.40}. Give a list with one label for each document.")
    return [_normalize_label(label, position) for position, label in enumerate(labels)]


def check_label_count(label_count: int, document_count: int) -> None:
    if label_count != document_count:
        raise DocembedError(
            f"The input has {format_count(document_count, 'document')}, "
            f"but {format_count(label_count, 'label')}. "
            "Give a label for each document: None if it is unlabelled."
        )


def check_sample_weight(sample_weight: Any, label_count: int) -> Doubles:
    weights = np.asarray(np.ones(label_count) if sample_weight is None else sample_weight, np.float64)
    if weights.shape != (label_count,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise DocembedError(
            Parameter("sample_weight"),
            f" must be {label_count:,} finite, non-negative numbers, one for each label.",
        )
    return weights


def to_label_array(labels: list[Any]) -> NDArray[Any]:
    """A typed array if all labels have the same scalar type, and otherwise an object array."""
    types = set(map(type, labels))
    if len(types) == 1 and types.pop() in SCALAR_TYPES and (array := np.array(labels)).tolist() == labels:
        return array
    return np.fromiter(labels, object, len(labels))


def _normalize_label(label: Any, position: int) -> Any:
    if isinstance(label, np.generic) and label.dtype.kind in "biufUS":
        label = label.item()
    if isinstance(label, str):
        return label if label.strip() else None
    try:
        hash(label)
    except TypeError:
        raise DocembedError(
            f"The label at position {position} is {label!r:.40}. Give one label for each document."
        ) from None
    return None if type(label).__name__ == "NAType" or label != label else label


def _sort_classes(classes: set[Any]) -> list[Any]:
    try:
        return sorted(classes)
    except TypeError:
        return sorted(classes, key=repr)


def _check_classes(classes: list[Any], labelled_count: int) -> None:
    if not classes:
        raise DocembedError(
            "No document is labelled: every label is missing, blank or has zero weight. "
            "Label documents of at least two classes."
        )
    if len(classes) == 1:
        raise DocembedError(
            f"There is only one class, {classes[0]!r:.60}. Label documents of at least two classes."
        )
    if len(classes) > max(_MAX_NEARLY_UNIQUE_CLASSES, labelled_count / 2):
        raise DocembedError(
            f"There are {len(classes):,} distinct labels among {labelled_count:,} documents, so they "
            "look like ids or measurements. Give class labels: two documents for each class, on average."
        )


def _normalize_spelling(label: Any) -> str:
    """The label as text without case, whitespace, or the zero decimals of a whole number."""
    return re.sub(r"\A(-?\d+)\.0*\Z", r"\1", "".join(str(label).split()).casefold())


def _warn_about_missing_markers(classes: list[Any]) -> None:
    """scikit-learn marks an unlabelled row with -1, but beside a single other class it must be a class."""
    markers = _MISSING_MARKERS | {"-1"} if len(classes) > 2 else _MISSING_MARKERS
    if names := [repr(label) for label in classes if _normalize_spelling(label) in markers]:
        warn(
            f"Labels that look like missing values are learned as classes: {', '.join(names)}. "
            "If they mean unlabelled, replace them by blank cells, or in Python by None."
        )


def _warn_about_variants(classes: list[Any]) -> None:
    groups = defaultdict(list)
    for label in classes:
        groups[_normalize_spelling(label)].append(repr(label))
    if variants := [" and ".join(group) for group in groups.values() if len(group) > 1]:
        listed = "; ".join(variants[:_MAX_LISTED_VARIANTS]) + "; ..." * (len(variants) > _MAX_LISTED_VARIANTS)
        warn(
            f"Labels that differ only in case, spaces, type or zero decimals are separate classes: {listed}. "
            "If they mean the same, spell them alike."
        )


def _resolve_class_weight(class_weight: Any, classes: list[Any], totals: Doubles) -> Doubles:
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.mean() / totals
    if not isinstance(class_weight, Mapping | None):
        raise SettingError(Parameter("class_weight", class_weight), " is invalid. Give a dict or 'balanced'.")
    provided = class_weight or {}
    # As in scikit-learn, a key may be unused if every class has one: a fold can lack a class.
    if (unknown := provided.keys() - classes) and set(classes) - provided.keys():
        raise SettingError(
            Parameter("class_weight"),
            f" has the key {min(map(repr, unknown))}, which is not a label. Correct it.",
        )
    weights = [provided.get(label, 1.0) for label in classes]
    for label, weight in zip(classes, weights, strict=True):
        check_number(f"class_weight[{label!r}]", weight, 0, 1e30)
    return np.array(weights, np.float64)
