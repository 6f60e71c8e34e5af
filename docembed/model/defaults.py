"""The rules that resolve "auto" settings from corpus statistics. `docs/models.md` lists them."""

import math
from dataclasses import replace
from typing import NamedTuple

from docembed.model.settings import Auto, Settings
from docembed.training.loss import Loss, Tuning
from docembed.training.plan import MAX_WHITENED_SIZE, Plan

_SMALL_CORPUS, _MEDIUM_CORPUS, _LARGE_CORPUS = 400_000, 2_500_000, 10_000_000  # tokens
_SHORT_DOCUMENT, _LONG_DOCUMENT = 40, 100
_REFINED_DOCUMENTS, _MAX_REFINE_EPOCHS = 150_000, 8  # documents x epochs


class CorpusStatistics(NamedTuple):
    token_count: int
    document_count: int

    @property
    def mean_length(self) -> float:
        return self.token_count / max(self.document_count, 1)

    def interpolate_size(self, low: int, high: int) -> float:
        """From 0 at `low` tokens to 1 at `high`, on a logarithmic scale."""
        return _clip(math.log(max(self.token_count, 1) / low, high / low), 0, 1)


def resolve_defaults(settings: Settings, statistics: CorpusStatistics) -> tuple[Plan, Loss]:
    architecture, loss = settings.get_architecture(), settings.get_loss()
    tuning = architecture.tuning(loss.tuning(architecture.windows), settings.train_words)
    size_factor = statistics.interpolate_size(_SMALL_CORPUS, _MEDIUM_CORPUS)
    # A small corpus would overfit its rare words. Smaller steps stop before that.
    tuning = replace(tuning, learning_rate=round(tuning.learning_rate * (0.5 + 0.5 * size_factor), 4))
    if settings.is_plain_dbow:
        tuning = _tune_plain_dbow(tuning, settings, statistics, size_factor)
        loss, min_epochs, max_epochs = loss.suited(statistics.mean_length, size_factor), 8, 20
    else:  # a small corpus has too few windows for heavy subsampling
        tuning = replace(tuning, sample=round(tuning.sample * 5 ** (1 - size_factor), 6), whitening=0.0)
        min_epochs, max_epochs = 5, 15
    weighting = (
        "count" if settings.weighting == "textbook" else _resolve(settings.weighting, tuning.weighting)
    )
    if weighting == "count" != tuning.weighting and not architecture.windows:
        tuning = replace(tuning, sample=0, lightest=0.0, whitening=0.0)  # these were tuned for "tfidf"
    if settings.weighting == "textbook":
        tuning, loss = replace(tuning, document_penalty=0.0, whitening=0.0, lightest=0.0), loss.to_textbook()
        tuning = tuning if architecture.windows else replace(tuning, sample=0)
    refine_epochs = 0
    if settings.architecture == "dbow" and settings.is_plain_dbow and settings.weighting != "textbook":
        refine_epochs = round(
            _clip(_REFINED_DOCUMENTS / max(statistics.document_count, 1), 1, _MAX_REFINE_EPOCHS)
        )
    epochs = min_epochs * math.sqrt(_LARGE_CORPUS / max(statistics.token_count, 1))
    learning_rate = min(tuning.learning_rate, tuning.highest_rate)
    plan = Plan(
        vector_size=int(settings.vector_size),
        epochs=int(_resolve(settings.epochs, round(_clip(epochs, min_epochs, max_epochs)))),
        min_count=int(_resolve(settings.min_count, _choose_min_count(statistics))),
        window=int(settings.window),
        sample=float(_resolve(settings.sample, tuning.sample)),
        lightest=tuning.lightest / min(settings.ngram_range[1], 2),  # n-grams weigh less
        weighting=weighting,
        train_words=bool(settings.train_words),
        learning_rate=float(_resolve(settings.learning_rate, learning_rate)),
        damping=tuning.damping,
        word_damping=tuning.word_damping,
        document_penalty=tuning.document_penalty,
        inference_rate=tuning.inference_rate,
        inference_steps=tuning.inference_steps,
        seed=int(settings.random_state),
        whitening=tuning.whitening,
        refine_epochs=int(_resolve(settings.refine, refine_epochs)),
    )
    return plan, loss


def _tune_plain_dbow(
    tuning: Tuning, settings: Settings, statistics: CorpusStatistics, size_factor: float
) -> Tuning:
    # A large corpus needs no whitening, and in short documents it would amplify noise.
    length_factor = _clip(
        (statistics.mean_length - _SHORT_DOCUMENT) / (_LONG_DOCUMENT - _SHORT_DOCUMENT), 0, 1
    )
    whitening = round(tuning.whitening * ((1 - size_factor) * length_factor), 4)
    # In a large corpus subsampling noise averages out, and inference converges sooner.
    large_factor = statistics.interpolate_size(_MEDIUM_CORPUS, _LARGE_CORPUS)
    return replace(
        tuning,
        whitening=whitening if settings.vector_size <= MAX_WHITENED_SIZE else 0.0,
        inference_rate=round(tuning.inference_rate * (0.4 + 0.6 * size_factor), 4),
        lightest=round((1 + 1.8 * large_factor) * tuning.lightest, 4),
        inference_steps=round((1 - 0.25 * large_factor) * tuning.inference_steps),
    )


def _choose_min_count(statistics: CorpusStatistics) -> int:
    return 1 if statistics.token_count < 10_000 else 2 if statistics.token_count < 5_000_000 else 5


def _resolve[Value](value: Value | Auto, default: Value) -> Value:
    return default if value == "auto" else value


def _clip(value: float, minimum: float, maximum: float) -> float:
    return min(max(value, minimum), maximum)
