"""Converting a model to and from its file. `docs/formats.md` describes the format."""

import copyreg
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors
from numpy.typing import NDArray

from docembed.errors import DECODE_ERRORS, DocembedError, SettingError, warn
from docembed.io.word2vec_format import check_not_foreign_model
from docembed.model.container import Arrays, CorruptionError, is_model_file, pack_container, unpack_container
from docembed.model.model import Model, migrate_format_1
from docembed.model.pretrained import Coverage
from docembed.model.schema import (
    CoverageRecord,
    LossRecord,
    ModelRecord,
    PlanRecord,
    SettingsRecord,
    TokenizerRecord,
)
from docembed.model.settings import Settings
from docembed.model.tags import TagSums
from docembed.model.word_vectors import WordVectors
from docembed.text.documents import Split
from docembed.text.tokenizer import Tokenizer
from docembed.text.vocabulary import Vocabulary
from docembed.training.loss import Loss
from docembed.training.plan import Plan
from docembed.training.registry import get_registry
from docembed.training.weighting import TermWeights
from docembed.utils.atomic_write import StrPath, write_atomically
from docembed.utils.validation import check_number

_MAX_TERM_WEIGHT = 1e6


def save_model(model: Model, path: StrPath) -> None:
    data = model_to_bytes(model)
    with write_atomically(path) as file:
        file.write(data)


def load_model(path: StrPath, split: Split | None = None) -> Model:
    return _load_and_check_stemmer(Path(path).read_bytes(), str(path), split)


def load_word_vectors(path: StrPath) -> WordVectors:
    """Those of a model, or of a word2vec file."""
    return load_model(path).word_vectors if is_model_file(path) else WordVectors.load(path)


def model_to_bytes(model: Model, extra_arrays: Arrays | None = None) -> bytes:
    _check_registered(model.loss)
    return _encode_model(model, extra_arrays)


def model_from_bytes(
    data: bytes, name: str, split: Split | None = None, loss_class: type[Loss] | None = None
) -> Model:
    """`name` identifies the file in messages. `loss_class` replaces the lookup among the plugins."""
    with open_container(data, name) as (header, arrays):
        return restore_model(header, arrays, name, split, loss_class)


@contextmanager
def open_container(data: bytes, name: str) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Yield the header and the arrays, and translate the errors that decoding them raises."""
    check_not_foreign_model(data, name)
    try:
        yield unpack_container(data, name)
    except SettingError as error:  # such as a missing plugin; the user set nothing here
        raise DocembedError(f"Cannot load {name}. ", *error.args) from None
    except DocembedError:
        raise
    except (CorruptionError, safetensors.SafetensorError, msgspec.ValidationError, *DECODE_ERRORS) as error:
        raise DocembedError(f"{name} is damaged: {error}. Restore it, or train the model again.") from None


def restore_model(
    header: dict[str, Any],
    arrays: Arrays,
    name: str,
    split: Split | None,
    loss_class: type[Loss] | None = None,
) -> Model:
    record = msgspec.convert(header, ModelRecord)
    tokenizer = _build_tokenizer(record.tokenizer, name, split)
    model = _build_model(header["format_version"], record, arrays, tokenizer, loss_class)
    _check_arrays(model)
    return model


def describe_model(model: Model) -> dict[str, Any]:
    """The header of the model's file, as JSON values."""
    tokenizer = model.tokenizer
    record = ModelRecord(
        settings=_to_settings_record(model.settings),
        plan=PlanRecord(**vars(model.plan)),
        loss=_to_loss_record(model.loss),
        tokenizer=TokenizerRecord(
            tokenizer.split is not None,
            sorted(tokenizer.stop_words),
            tokenizer.stemmer,
            tokenizer.stemmer_version,
        ),
        loss_curve=model.loss_curve,
        batch_size=model.batch_size,
        documents=model.document_count,
        tokens=model.token_count,
        terms=len(model.vocabulary),
        pretrained_coverage=model.coverage and CoverageRecord(*model.coverage),
        unknown_weight=model.unknown_weight,
    )
    return _to_json_values(record)


def settings_to_json(settings: Settings) -> dict[str, Any]:
    if isinstance(settings.loss, Loss):
        _check_registered(settings.loss)
    return _to_json_values(_to_settings_record(settings))


def settings_from_json(stored: dict[str, Any]) -> Settings:
    return _build_settings(msgspec.convert(stored, SettingsRecord))


def load_pickled_model(data: bytes, split: Split | None, loss_class: type[Loss]) -> Model:
    """Pickles name this function, so it keeps its module, name and parameters."""
    return _load_and_check_stemmer(data, "The pickled model", split, loss_class)


def _load_and_check_stemmer(
    data: bytes, name: str, split: Split | None, loss_class: type[Loss] | None = None
) -> Model:
    model = model_from_bytes(data, name, split, loss_class)
    check_stemmer(model, name)
    return model


def check_stemmer(model: Model, name: str) -> None:
    stored, installed = (
        model.tokenizer.stemmer_version,
        Tokenizer(stemmer=model.tokenizer.stemmer).stemmer_version,
    )
    if stored not in (None, installed):
        warn(
            f"{name} was trained with PyStemmer {stored}, but {installed} is installed. Words whose stems "
            f"changed are now unknown. Install pystemmer=={stored}, or train the model again."
        )


def _encode_model(model: Model, extra_arrays: Arrays | None = None) -> bytes:
    arrays: Arrays = {
        "words": np.frombuffer(json.dumps(model.vocabulary.words).encode(), np.uint8),
        "terms": model.vocabulary.terms,
        "counts": model.vocabulary.counts,
        "keep": model.term_weights.keep,
        "importance": model.term_weights.importance,
        "frequencies": model.frequencies,
        "inputs": model.input_vectors,
        "outputs": model.output_vectors,
        "whitening": model.whitening_matrix,
        "tags": np.frombuffer(json.dumps(model.tags.names).encode(), np.uint8),
        "tag_sums": model.tags.sums,
    }
    return pack_container(describe_model(model), arrays | (extra_arrays or {}))


def _reduce_model(model: Model) -> tuple[Any, ...]:
    """A pickle holds the versioned file, and the two objects that a file can only name."""
    return load_pickled_model, (
        _encode_model(model),
        model.tokenizer.split,
        type(model.loss),
    )


copyreg.pickle(Model, _reduce_model)


def _check_registered(loss: Loss) -> None:
    if get_registry().get_loss(loss.name) is not type(loss):
        raise DocembedError(
            f"The loss {type(loss).__name__} cannot be saved, since the name {loss.name!r} belongs to "
            "another class. Give it its own name, and install it as a plugin."
        )


def _to_loss_record(loss: Loss) -> LossRecord:
    return LossRecord(loss.name, asdict(loss))  # a loss's fields are its documented settings


def _to_settings_record(settings: Settings) -> SettingsRecord:
    loss = _to_loss_record(settings.loss) if isinstance(settings.loss, Loss) else settings.loss
    return msgspec.structs.replace(SettingsRecord(**vars(settings)), loss=loss)


def _to_json_values(record: msgspec.Struct) -> dict[str, Any]:
    def convert_value(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        raise DocembedError(f"The setting {value!r} cannot be saved. Use numbers, text, lists and None.")

    return dict(json.loads(json.dumps(msgspec.to_builtins(record, enc_hook=convert_value))))


def _build_loss(record: LossRecord, loss_class: type[Loss] | None) -> Loss:
    return (loss_class or get_registry().get_loss(record.name))(**record.settings)


def _build_settings(record: SettingsRecord, loss_class: type[Loss] | None = None) -> Settings:
    loss = record.loss if isinstance(record.loss, str) else _build_loss(record.loss, loss_class)
    values = msgspec.structs.asdict(record)
    values["loss"] = loss
    return Settings(**values)


def _build_tokenizer(record: TokenizerRecord, name: str, split: Split | None) -> Tokenizer:
    if record.custom and split is None:
        raise DocembedError(
            f"{name} was trained with a custom tokenizer. In Python, pass it: load(path, tokenizer=...)."
        )
    if split is not None and not record.custom:
        raise DocembedError(f"{name} was trained with the built-in tokenizer. Load it without tokenizer=.")
    return Tokenizer(split, frozenset(record.stop_words), record.stemmer, record.stemmer_version)


def _build_model(
    version: int, record: ModelRecord, arrays: Arrays, tokenizer: Tokenizer, loss_class: type[Loss] | None
) -> Model:
    coverage = record.pretrained_coverage
    words = msgspec.json.decode(arrays["words"].data, type=list[str])
    values: dict[str, Any] = {
        "settings": _build_settings(record.settings, loss_class),
        "plan": Plan(**msgspec.structs.asdict(record.plan)),
        "loss": _build_loss(record.loss, loss_class),
        "tokenizer": tokenizer,
        "vocabulary": Vocabulary(words, arrays["terms"], arrays["counts"]),
        "term_weights": TermWeights(arrays["keep"], arrays["importance"]),
        "frequencies": arrays["frequencies"],
        "input_vectors": arrays["inputs"],
        "output_vectors": arrays["outputs"],
        "loss_curve": record.loss_curve,
        "batch_size": record.batch_size,
        "document_count": record.documents,
        "token_count": record.tokens,
        "coverage": Coverage(coverage.words, coverage.tokens) if coverage else None,
    }
    if version == 1:
        return Model(**migrate_format_1(values))
    tags = TagSums(msgspec.json.decode(arrays["tags"].data, type=list[str]), arrays["tag_sums"])
    return Model(
        **values, whitening_matrix=arrays["whitening"], unknown_weight=record.unknown_weight, tags=tags
    )


def check_array(key: str, array: NDArray[Any], dtype: type, *shape: int, valid: Any = True) -> None:
    if array.dtype != dtype or array.shape != shape or not np.all(valid):
        raise CorruptionError(f"the array {key!r} is inconsistent with the rest")


def _check_arrays(model: Model) -> None:
    """Kernels do not check bounds, so even a file with valid checksums needs these checks."""
    vocabulary, count, size = model.vocabulary, len(model.vocabulary), model.plan.vector_size
    in_range = count > 0 and vocabulary.terms.min() >= -1 and vocabulary.terms.max() < len(vocabulary.words)
    check_array("terms", vocabulary.terms, np.int32, count, model.settings.ngram_range[1], valid=in_range)
    check_array("counts", vocabulary.counts, np.int64, count, valid=vocabulary.counts > 0)
    for key, weights in zip(("keep", "importance"), model.term_weights, strict=True):
        check_array(key, weights, np.float32, count, valid=(weights > 0) & (weights < _MAX_TERM_WEIGHT))
    frequencies = model.frequencies
    check_array("frequencies", frequencies, np.float64, count, valid=(frequencies > 0) & (frequencies <= 1))
    check_array("loss_curve", np.array(model.loss_curve), np.float64, len(model.loss_curve) or 1)
    check_number("documents", model.document_count, 1, 1e18, whole=True)
    check_number("tokens", model.token_count, 1, 1e18, whole=True)
    check_number("unknown_weight", model.unknown_weight, 0, _MAX_TERM_WEIGHT)
    architecture, is_refined = model.architecture, bool(model.plan.refine_epochs)
    check_array(
        "inputs", model.input_vectors, np.float32, count * (is_refined or architecture.trains_words), size
    )
    row_count = 0 if is_refined else model.network.objective.row_count  # building the objective may compile
    check_array("outputs", model.output_vectors, np.float32, row_count, size * architecture.hidden_blocks)
    check_array(
        "whitening",
        model.whitening_matrix,
        np.float32,
        size * bool(model.plan.whitening and not is_refined),
        size,
    )
    check_array("tag_sums", model.tags.sums, np.float32, len(model.tags.names), size)
