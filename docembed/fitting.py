"""The only orchestration of fitting and updating: from tokenized documents to a model, on any back end."""

from dataclasses import replace
from typing import Any

import numpy as np

from docembed.backends.base import Backend, Dataset, EncodedDataset
from docembed.backends.cpu import LocalDataset
from docembed.errors import DocembedError, EmptyVocabularyError, Parameter, SettingError, warn
from docembed.model.defaults import CorpusStatistics, resolve_defaults
from docembed.model.extension import extend_terms, initialize_new_vectors
from docembed.model.model import Model
from docembed.model.pretrained import match_pretrained
from docembed.model.settings import Settings
from docembed.model.tags import TagSums, add_tag_sums, encode_tags
from docembed.model.term_vectors import compute_unknown_weight, initialize_term_vectors
from docembed.model.whitening import compute_whitening_matrix
from docembed.model.word_vectors import WordVectors
from docembed.text.counting import WordCounts, build_vocabulary
from docembed.text.tokenizer import Tokens
from docembed.training.architecture import Architecture
from docembed.training.network import Network
from docembed.training.plan import Plan
from docembed.training.refinement import INITIAL_ACCUMULATOR
from docembed.training.state import MAX_WEIGHT, ParameterState, initialize_shared, pad_blocks, unpad_blocks
from docembed.training.weighting import compute_term_weights
from docembed.utils.arrays import Floats
from docembed.utils.progress import open_progress_bar

_MIN_TOKEN_COUNT, _MIN_DOCUMENT_COUNT = 5_000, 10
_UPDATE_SETTINGS = {"epochs", "refine", "min_count", "max_features", "learning_rate", "random_state"}
_NEW_TERM_NOISE_FACTOR = 1e-9
_ACCUMULATOR_PER_OCCURRENCE = 0.2  # damps a known term's steps in an update


def fit_model(
    dataset: Dataset,
    settings: Settings,
    backend: Backend,
    show_progress: bool = False,
    pretrained: WordVectors | None = None,
    tags: Any = None,
) -> Model:
    word_counts = dataset.count_words()
    statistics = _compute_statistics(word_counts)
    encoded_tags = None if tags is None else encode_tags(tags, statistics.document_count)
    plan, loss = resolve_defaults(settings, statistics)
    architecture = settings.get_architecture()(plan)
    backend.check_support(architecture, loss)
    limits = plan.min_count, settings.ngram_range, settings.max_features
    vocabulary = build_vocabulary(word_counts, dataset.count_ngrams, *limits)
    _warn_if_small(statistics, architecture)
    encoded = dataset.encode(vocabulary, plan)
    weights = compute_term_weights(
        vocabulary.counts, encoded.count_documents(), statistics.document_count, plan
    )
    training_set = encoded.create_training_set(architecture, weights)
    target_weights = training_set.sum_target_weights()
    network = Network(architecture, loss, target_weights / target_weights.sum())
    initial_inputs, coverage = None, None
    if pretrained is not None:
        term_ids, vectors, coverage = match_pretrained(pretrained, vocabulary, architecture)
        initial_inputs = term_ids, vectors
    with open_progress_bar("Training", 1, show_progress) as report_progress:
        result = backend.train(
            training_set, network, initialize_shared(network, initial_inputs), report_progress
        )
    del training_set  # refinement needs none of its memory
    inputs, outputs = result.weights
    model = Model(
        settings=settings,
        plan=plan,
        loss=loss,
        tokenizer=dataset.tokenizer,
        vocabulary=vocabulary,
        term_weights=weights,
        frequencies=network.frequencies,
        input_vectors=inputs,
        output_vectors=outputs,
        whitening_matrix=compute_whitening_matrix(outputs, plan),
        unknown_weight=0.0,
        tags=TagSums([], np.zeros((0, plan.vector_size), np.float32)),
        loss_curve=result.loss_curve,
        batch_size=result.batch_size,
        document_count=statistics.document_count,
        token_count=statistics.token_count,
        coverage=coverage,
    )
    if plan.refine_epochs:
        state = initialize_term_vectors(network, outputs, model.whitening_matrix)
        no_rows = np.zeros((0, plan.vector_size), np.float32)
        model = replace(model, output_vectors=no_rows, whitening_matrix=no_rows)
        del result, inputs, outputs
        model = replace(
            model, input_vectors=_refine(model, plan, state, encoded, backend, encoded_tags, show_progress)
        )
        if len(vocabulary) != settings.max_features:  # otherwise most unknown words were dropped on request
            model = replace(
                model, unknown_weight=compute_unknown_weight(model.input_vectors, model.linear_weights)
            )
    return _add_tags(model, encoded_tags, dataset, backend, show_progress)


def update_model(
    model: Model,
    dataset: LocalDataset,
    settings: Settings,
    backend: Backend,
    show_progress: bool = False,
    tags: Any = None,
) -> Model:
    """A new model that has also learned `dataset` and its new terms, in the same vector space."""
    _check_updatable(model, settings)
    word_counts = dataset.count_words()
    statistics = _compute_statistics(word_counts)
    encoded_tags = None if tags is None else encode_tags(tags, statistics.document_count)
    if not statistics.token_count:
        return model
    schedule, _ = resolve_defaults(replace(settings, loss=model.loss), statistics)
    plan = replace(
        model.plan, epochs=schedule.epochs, refine_epochs=schedule.refine_epochs, seed=schedule.seed
    )
    if settings.learning_rate != "auto":
        plan = replace(plan, learning_rate=schedule.learning_rate)
    model = replace(model, settings=settings)
    backend.check_support(model.architecture, model.loss)
    try:
        extended = extend_terms(
            model,
            build_vocabulary(word_counts, dataset.count_ngrams, schedule.min_count, settings.ngram_range),
        )
    except EmptyVocabularyError:
        extended = model  # no term is frequent enough to add
    known_count, encoded = len(model.vocabulary), dataset.encode(extended.vocabulary, plan)
    if model.plan.refine_epochs:
        documents = model.embed(dataset.tokens, encoded.material.workers)
        vectors = np.vstack(
            [model.input_vectors, initialize_new_vectors(extended, encoded.material.bags[0], documents)]
        )
        accumulators = np.full(len(vectors), INITIAL_ACCUMULATOR, np.float32)
        accumulators[:known_count] += _ACCUMULATOR_PER_OCCURRENCE * model.vocabulary.counts
        state = ParameterState(pad_blocks(vectors, plan.vector_size), accumulators)
        inputs, outputs = (
            _refine(extended, plan, state, encoded, backend, encoded_tags, show_progress),
            model.output_vectors,
        )
    else:
        inputs, outputs = _train_new_rows(extended, known_count, plan, encoded, backend, show_progress)
        # Iterative inference samples noise by frequency. Keeping new terms out of it preserves old vectors.
        frequencies = np.append(
            model.frequencies, _NEW_TERM_NOISE_FACTOR * extended.frequencies[known_count:]
        )
        extended = extended if model.is_linear else replace(extended, frequencies=frequencies)
    counts = encoded.material.corpus.counts()
    counts[:known_count] += model.vocabulary.counts
    updated = replace(
        extended,
        vocabulary=replace(extended.vocabulary, counts=counts),
        input_vectors=inputs,
        output_vectors=outputs,
        document_count=model.document_count + statistics.document_count,
        token_count=model.token_count + statistics.token_count,
    )
    return _add_tags(updated, encoded_tags, dataset, backend, show_progress)


def _check_updatable(model: Model, settings: Settings) -> None:
    for name, value in vars(settings).items():
        fitted_value = getattr(model.settings, name)
        is_changed = name not in _UPDATE_SETTINGS and not np.array_equal(value, fitted_value)
        if is_changed or (
            name == "refine" and value != fitted_value and (value == 0) == bool(model.plan.refine_epochs)
        ):
            raise SettingError(
                "partial_fit cannot change ",
                Parameter(name, fitted_value),
                f" to {value!r}. Restore it, or call fit.",
            )
    if not model.is_linear and len(model.output_vectors) != len(model.vocabulary):
        raise DocembedError(
            f"partial_fit cannot add words to a model with iterative inference and {model.loss.name!r}, "
            "whose rows depend on the whole vocabulary. Fit again with ",
            Parameter("loss", "auto"),
            ".",
        )


def _refine(
    model: Model,
    plan: Plan,
    state: ParameterState,
    encoded: EncodedDataset,
    backend: Backend,
    tags: Tokens | None,
    show_progress: bool,
) -> Floats:
    with open_progress_bar("Refining", 1, show_progress) as report_progress:
        rows = backend.refine(
            encoded, state, model.linear_weights, plan, tags.corpus if tags else None, report_progress
        )
    return np.ascontiguousarray(unpad_blocks(rows, plan.vector_size))


def _train_new_rows(
    model: Model, known_count: int, plan: Plan, encoded: EncodedDataset, backend: Backend, show_progress: bool
) -> tuple[Floats, Floats]:
    """Train with the rows of the first `known_count` terms frozen. Returns the input and output vectors."""
    if known_count == len(model.vocabulary):
        return model.input_vectors, model.output_vectors
    network = Network(model.settings.get_architecture()(plan), model.loss, model.frequencies)
    initial = initialize_shared(network)
    for state, rows in zip(initial, (model.input_vectors, model.output_vectors), strict=True):
        if len(rows) == known_count:  # rows that do not belong to terms start again
            state.rows[:known_count], state.accumulators[:known_count] = (
                pad_blocks(rows, plan.vector_size),
                MAX_WEIGHT**2,
            )
    training_set = encoded.create_training_set(network.architecture, model.term_weights)
    with open_progress_bar("Training", 1, show_progress) as report_progress:
        return backend.train(training_set, network, initial, report_progress).weights


def _add_tags(
    model: Model, tags: Tokens | None, dataset: Dataset, backend: Backend, show_progress: bool
) -> Model:
    if tags is None or not tags.words:
        return model
    return replace(model, tags=add_tag_sums(model.tags, tags, backend.embed(dataset, model, show_progress)))


def _compute_statistics(word_counts: WordCounts) -> CorpusStatistics:
    return CorpusStatistics(word_counts.token_count, word_counts.document_count)


def _warn_if_small(statistics: CorpusStatistics, architecture: Architecture) -> None:
    if statistics.token_count < _MIN_TOKEN_COUNT:
        warn(
            f"Good vectors need more text than these {statistics.token_count:,} words. "
            "Add documents, or use a model trained on similar text."
        )
    elif statistics.document_count < _MIN_DOCUMENT_COUNT and architecture.embeds_documents:
        warn(
            f"Good vectors need more documents than these {statistics.document_count}. "
            "Split long texts into parts; for one document a line, pass --lines."
        )
