"""Validating and storing how an index embeds its documents."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from msgspec import structs

from docembed.errors import SettingError
from docembed.index.passages import MIN_PASSAGE_SIZE
from docembed.index.storage.database import Database
from docembed.index.storage.model_store import read_facts, write_facts, write_model
from docembed.index.storage.schema import FACTS
from docembed.model.model import Model
from docembed.model.serialization import settings_from_json, settings_to_json
from docembed.model.settings import Settings
from docembed.text.tokenizer import resolve_stemmer
from docembed.utils.validation import check_number

_VECTOR_SIZE = 128  # below a model's default, since a search loads and scans all vectors


@dataclass(frozen=True)
class Configuration:
    """The requested changes. A value that is not provided keeps its stored value."""

    model: Model | None = None
    language: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    retrain: bool = False
    auto_retrain: bool | None = None
    passage_size: int | None = None


def apply_configuration(database: Database, requested: Configuration) -> bool:
    """Store `requested`. Returns whether all documents must be embedded again."""
    stored = read_facts(database)
    _validate(requested, has_provided_model=bool(requested.model or stored.provided_model_hash))
    with database.translate_decode_errors(FACTS.name):
        previous = (
            settings_from_json(stored.settings) if stored.settings else Settings(vector_size=_VECTOR_SIZE)
        )
    settings = settings_to_json(replace(previous, **requested.settings))
    facts = stored
    # Decoded values are compared, so that a field which `Settings` gains later is no change.
    if not stored.settings or settings_from_json(settings) != previous:
        facts = structs.replace(facts, settings=settings)
    if requested.language or not stored.settings:
        facts = structs.replace(facts, language=resolve_stemmer(requested.language or "english"))
    if requested.model:
        model_hash = hashlib.sha256(write_model(database, requested.model)).hexdigest()
        facts = structs.replace(facts, provided_model_hash=model_hash)
    elif not stored.settings:
        facts = structs.replace(facts, vector_size=settings_from_json(settings).vector_size)
    if requested.passage_size is not None:
        check_number("passage_size", requested.passage_size, MIN_PASSAGE_SIZE, 10**9, whole=True)
        facts = structs.replace(facts, passage_size=int(requested.passage_size))
    rebuild = requested.retrain or facts != stored
    if requested.auto_retrain is not None:
        facts = structs.replace(facts, auto_retrain=bool(requested.auto_retrain))
    write_facts(database, facts)
    return rebuild


def _validate(requested: Configuration, has_provided_model: bool) -> None:
    if has_provided_model and (requested.retrain or requested.settings):
        raise SettingError(
            "A model given to an index is never retrained, and takes no training options. "
            "Give a new model, or build a new index without one."
        )
    names = [setting.name for setting in fields(Settings)]
    if unknown := requested.settings.keys() - names:
        raise SettingError(f"An index has no setting {min(unknown)!r}. It has: {', '.join(names)}.")
    if requested.model and requested.model.tokenizer.split:
        raise SettingError("An index cannot store a custom tokenizer. Give a model without one.")
