"""A classifier's file: a model file with more arrays. `docs/formats.md` describes it."""

import copyreg
import json
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from docembed.classification.classifier import Classifier, ClassifierWeights
from docembed.classification.targets import SCALAR_TYPES
from docembed.errors import DocembedError
from docembed.model.container import Arrays, CorruptionError, pack_container, unpack_container
from docembed.model.model import Model
from docembed.model.serialization import (
    check_array,
    check_stemmer,
    model_to_bytes,
    open_container,
    restore_model,
)
from docembed.text.documents import Split
from docembed.text.vocabulary import Vocabulary
from docembed.utils.atomic_write import StrPath, write_atomically

_PREFIX = "classifier_"
_WEIGHT_KEYS = (  # in the order of the fields of `ClassifierWeights`
    "idf",
    "term_weights",
    "squared_scales",
    "vector_weights",
    "intercepts",
    "log_priors",
    "log_class_weights",
    "full_content",
)


def save_classifier(classifier: Classifier, path: StrPath) -> None:
    if unsupported := [label for label in classifier.classes if type(label) not in SCALAR_TYPES]:
        raise DocembedError(
            f"The label {unsupported[0]!r:.60} cannot be stored in a model file. "
            "Use strings, numbers or booleans as labels, or joblib.dump."
        )
    arrays = _encode_arrays(classifier) | {f"{_PREFIX}classes": _encode_json(classifier.classes)}
    data = model_to_bytes(classifier.model, arrays)
    with write_atomically(path) as file:
        file.write(data)


def load_classifier(path: StrPath, split: Split | None = None) -> Classifier:
    if not isinstance(classifier := load_classifier_or_model(path, split), Classifier):
        raise DocembedError(
            f"{path} has vectors, but no classifier. "
            "Train one with `docembed train --label-field NAME`, or with Doc2VecClassifier."
        )
    return classifier


def load_classifier_or_model(path: StrPath, split: Split | None = None) -> Classifier | Model:
    with open_container(Path(path).read_bytes(), str(path)) as (header, arrays):
        model = restore_model(header, arrays, str(path), split)
        check_stemmer(model, str(path))
        if f"{_PREFIX}classes" not in header["checksums"]:
            return model
        classes = json.loads(arrays[f"{_PREFIX}classes"].tobytes())
        if not isinstance(classes, list) or len(classes) < 2 or set(map(type, classes)) - set(SCALAR_TYPES):
            raise CorruptionError("its classes are not a list of labels")
        return _build_classifier(model, classes, arrays)


def load_pickled_classifier(data: bytes, model: Model, classes: list[Any]) -> Classifier:
    """Pickles name this function, so it keeps its module, name and parameters."""
    return _build_classifier(model, classes, unpack_container(data, "The pickled classifier")[1])


def _reduce_classifier(classifier: Classifier) -> tuple[Any, ...]:
    data = pack_container({}, _encode_arrays(classifier))
    return load_pickled_classifier, (data, classifier.model, classifier.classes)


copyreg.pickle(Classifier, _reduce_classifier)


def _encode_json(value: object) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _encode_arrays(classifier: Classifier) -> Arrays:
    vocabulary = classifier.vocabulary
    arrays: Arrays = {
        "words": _encode_json(vocabulary.words),
        "terms": vocabulary.terms,
        "counts": vocabulary.counts,
    }
    arrays.update(zip(_WEIGHT_KEYS, classifier.weights, strict=True))
    return {_PREFIX + key: array for key, array in arrays.items()}


def _build_classifier(model: Model, classes: list[Any], arrays: Arrays) -> Classifier:
    words = msgspec.json.decode(arrays[f"{_PREFIX}words"].data, type=list[str])
    terms, counts = arrays[f"{_PREFIX}terms"], arrays[f"{_PREFIX}counts"]
    term_count, class_count = len(terms), len(classes)
    in_range = term_count > 0 and terms.min() >= -1 and terms.max() < len(words)
    check_array(f"{_PREFIX}terms", terms, np.int32, term_count, 2, valid=in_range)
    check_array(f"{_PREFIX}counts", counts, np.int64, term_count)
    weights = ClassifierWeights(*(arrays[_PREFIX + key] for key in _WEIGHT_KEYS))
    shapes: list[tuple[int, ...]] = [(term_count,), *[(term_count, class_count)] * 2]
    shapes += [(model.plan.vector_size, class_count), *[(class_count,)] * 3, (2,)]
    for key, array, shape in zip(_WEIGHT_KEYS, weights, shapes, strict=True):
        is_valid = np.isfinite(array).all() and (key != "full_content" or (array > 0).all())
        check_array(_PREFIX + key, array, np.float32, *shape, valid=is_valid)
    return Classifier(model, classes, Vocabulary(words, terms, counts), weights)
