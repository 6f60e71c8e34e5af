"""The JSON header of a model file. Each field name is a stored key, which changes only with the version."""

from typing import Any, Literal

from msgspec import Struct

FORMAT_VERSION = 2

Auto = Literal["auto"]


class LossRecord(Struct):
    name: str
    settings: dict[str, Any]


class SettingsRecord(Struct):
    architecture: str
    loss: str | LossRecord
    vector_size: int
    epochs: int | Auto
    min_count: int | Auto
    window: int
    sample: int | float | Auto
    learning_rate: int | float | Auto
    weighting: str
    train_words: bool | int
    ngram_range: tuple[int, int]
    max_features: int | None
    norm: str | None
    random_state: int
    refine: int | Auto = "auto"


class PlanRecord(Struct):
    vector_size: int
    epochs: int
    min_count: int
    window: int
    sample: float
    lightest: float
    weighting: str
    train_words: bool
    learning_rate: float
    damping: float
    word_damping: float
    document_penalty: float
    inference_rate: float
    inference_steps: int
    seed: int
    whitening: float = 0.0
    refine_epochs: int = 0


class TokenizerRecord(Struct):
    custom: bool
    stop_words: list[str]
    stemmer: str | None
    stemmer_version: str | None = None


class CoverageRecord(Struct):
    words: float
    tokens: float


class ModelRecord(Struct):
    settings: SettingsRecord
    plan: PlanRecord
    loss: LossRecord
    tokenizer: TokenizerRecord
    loss_curve: list[float]
    batch_size: int
    documents: int
    tokens: int
    terms: int
    pretrained_coverage: CoverageRecord | None
    unknown_weight: float = 0.0
