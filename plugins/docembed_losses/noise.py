"""The base of the sampled losses: the examples of a tile are scored against one sample of noise words."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from docembed.plugin import (
    Arena,
    Bags,
    CompiledObjective,
    Doubles,
    Floats,
    Gradients,
    Ids,
    Longs,
    Loss,
    Objective,
    RowGradients,
    Targets,
    TensorOperations,
    Tuning,
    allocate,
    allocate_rows,
    bind_callees,
    check_number,
    copy_row,
    create_unit_bags,
    dot_rows,
    fetch_row,
    functions,
    get_max_length,
    helper,
    kernel,
    lanes,
    multiply,
    multiply_thin,
    sum_rows,
    template,
)
from docembed_losses.penalty import check_penalty, compute_row_penalties
from docembed_losses.tensor_noise import SampledFormula, TensorLoss

_NOISE_EXPONENT = 0.75
_MAX_IN_PLACE_EXAMPLES = 2
_THIN_SAMPLE_COUNTS = (16, 32)
_SAMPLES_PER_TERM, _MIN_SAMPLES, _MAX_SAMPLES = 3, 64, 1024
_INFERENCE_SAMPLES_PER_TOKEN, _MIN_INFERENCE_SAMPLES = 6, 256

# (target scores, target weights, noise scores, a parameter) -> loss. It overwrites scores with gradients.
ExampleLoss = Callable[[Floats, Floats, Floats, float], float]


class NoiseSample(NamedTuple):
    """Targets, with the noise words of each tile."""

    bags: Bags
    tiles: Longs
    noise: Ids


class ScoreBuffers(NamedTuple):
    """The inputs, outputs and scratch arrays of `score_tiles`."""

    hidden: Floats
    rows: Floats
    biases: Floats
    noise_biases: Floats
    logit_gradients: Floats
    hidden_gradient: Floats
    noise_gradient: Floats  # it has no rows during inference
    noise_rows: Floats
    noise_columns: Floats  # their transpose, for `multiply_thin`; otherwise it has no rows
    noise_scores: Floats  # the last row holds the biases


@dataclass(frozen=True, kw_only=True)
class SampledLoss(Loss):
    samples: int | None = None  # noise words for each tile
    inference_samples: int | None = None
    penalty: float | None = None
    biases: bool = True
    default_penalty: ClassVar[float] = 1.5

    def __post_init__(self) -> None:
        for name in ("samples", "inference_samples"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 1, 1 << 16, whole=True)
        check_penalty(self.penalty)

    def tuning(self, windows: bool) -> Tuning:
        return Tuning(whitening=0.25)

    def suited(self, length: float, plenty: float) -> Self:
        # Inference samples once, so its error does not average out, and it grows with document length.
        samples = _round_sample_count(_INFERENCE_SAMPLES_PER_TOKEN * length, _MIN_INFERENCE_SAMPLES)
        penalty = round(self.default_penalty * (2 - plenty), 4)  # small corpora overfit
        return replace(
            self,
            inference_samples=self.inference_samples or max(self.samples or 0, samples),
            penalty=penalty if self.penalty is None else self.penalty,
        )

    def to_textbook(self) -> Self:
        return replace(self, penalty=0.0, biases=False)

    def get_penalty(self, windows: bool) -> float:
        return self.penalty if self.penalty is not None else 0 if windows else self.default_penalty


@helper
def _round_sample_count(samples: float, minimum: int) -> int:
    return -(-round(min(max(samples, minimum), _MAX_SAMPLES)) // lanes.WIDTH) * lanes.WIDTH


def compute_noise_distribution(frequencies: Doubles) -> Doubles:
    smoothed: Doubles = frequencies**_NOISE_EXPONENT
    smoothed /= smoothed.sum()
    return smoothed


class NoiseModel(NamedTuple):
    cumulative: Doubles  # the noise distribution
    guide_table: Longs  # where the search for a quantile starts
    biases: Floats  # of the rows as targets
    noise_biases: Floats  # and as noise
    sample_count: int  # in training; 0 if it follows from the targets
    loss_parameter: float


class SampledObjective(Objective):
    """`score` is a kernel that passes an `ExampleLoss` to `score_tiles`. `tensor_loss` is that loss."""

    def __init__(
        self,
        loss: SampledLoss,
        frequencies: Doubles,
        windows: bool,
        biases: tuple[Doubles, Doubles],
        score: Callable[[float, NoiseSample, ScoreBuffers], float],
        tensor_loss: TensorLoss,
        loss_parameter: float = 0.0,
    ) -> None:
        self.row_count = len(frequencies)
        self.row_penalties = compute_row_penalties(loss.get_penalty(windows), frequencies)
        cumulative = np.cumsum(compute_noise_distribution(frequencies))
        cumulative[-1] = np.inf  # a sentinel: despite rounding, a search ends at the last word
        guide_table = np.searchsorted(cumulative, np.arange(len(cumulative) + 1) / len(cumulative))
        target_biases, noise_biases = (values.astype(np.float32) for values in biases)
        self.model = NoiseModel(
            cumulative, guide_table, target_biases, noise_biases, int(loss.samples or 0), loss_parameter
        )
        self._loss, self._tensor_loss = loss, tensor_loss
        self.score_sample, train = _bind_score(score)
        self.compiled = CompiledObjective(self.model, train)

    def prepare(self, targets: Targets, training: bool) -> NoiseSample:
        if training:
            return _sample_noise(self.model, targets, _count_training_samples(self.model, targets), None)
        samples = self._loss.samples
        default = (samples or 32) if targets.windows else max(samples or 0, _MAX_SAMPLES)
        return _sample_noise(self.model, targets, self._loss.inference_samples or default, None)

    def gradients(self, hidden: Floats, rows: Floats, prepared: NoiseSample, training: bool) -> Gradients:
        return self.score_sample(self.model, hidden, rows, prepared, training, None)

    def create_tensor_formula(self, operations: TensorOperations) -> SampledFormula:
        biases = operations.upload((self.model.biases, self.model.noise_biases))
        return SampledFormula(operations, self._tensor_loss, self.model.loss_parameter, *biases)


_score: Any = None  # both are bound for each loss
_score_bound_sample: Any = None


@cache
def _bind_score(score: Any) -> tuple[Callable[..., Gradients], Callable[..., Gradients]]:
    score_sample = helper(bind_callees(_score_sample, _score=score))
    return score_sample, helper(bind_callees(_train, _score_bound_sample=score_sample))


def _train(model: NoiseModel, hidden: Floats, rows: Floats, targets: Targets, arena: Arena) -> Any:
    sample = _sample_noise(model, targets, _count_training_samples(model, targets), arena)
    return _score_bound_sample(model, hidden, rows, sample, True, arena)


def _score_sample(
    model: NoiseModel, hidden: Floats, rows: Floats, sample: NoiseSample, training: bool, arena: Arena
) -> Gradients:
    bags, tiles, noise = sample
    samples, width = noise.shape[1], rows.shape[1]
    buffers = ScoreBuffers(
        hidden,
        rows,
        model.biases,
        model.noise_biases,
        logit_gradients=allocate(arena, len(bags.ids), np.float32),
        hidden_gradient=allocate_rows(arena, len(hidden), width),
        noise_gradient=allocate_rows(arena, noise.size if training else 0, width),
        noise_rows=allocate_rows(arena, samples, width),
        noise_columns=allocate_rows(arena, width if samples in _THIN_SAMPLE_COUNTS else 0, samples),
        noise_scores=allocate_rows(arena, get_max_length(tiles) + 1, samples),
    )
    loss = _score(model.loss_parameter, sample, buffers)
    target_gradients = RowGradients(Bags(bags.offsets, bags.ids, buffers.logit_gradients), hidden)
    noise_bags = create_unit_bags(noise.reshape(-1)[: len(buffers.noise_gradient)], arena)
    return Gradients(
        loss, buffers.hidden_gradient, (target_gradients, RowGradients(noise_bags, buffers.noise_gradient))
    )


@helper
def _count_training_samples(model: NoiseModel, targets: Targets) -> int:
    if model.sample_count:
        return model.sample_count
    terms_per_bag = len(targets.bags.ids) / (len(targets.bags.offsets) - 1)
    if targets.windows:
        return 16 if terms_per_bag <= 1 else 32
    return _round_sample_count(_SAMPLES_PER_TERM * terms_per_bag, _MIN_SAMPLES)


@helper
def _sample_noise(model: NoiseModel, targets: Targets, count: int, arena: Arena) -> NoiseSample:
    noise = allocate(arena, len(targets.seeds) * count, np.int32).reshape((len(targets.seeds), count))
    _fill_noise(model.cumulative, model.guide_table, targets.seeds, noise)
    return NoiseSample(targets.bags, targets.tiles, noise)


@kernel
def _fill_noise(cumulative: Doubles, guide_table: Longs, seeds: Longs, noise: Ids) -> None:
    """Stratified sampling: one word from each of the distribution's equiprobable intervals."""
    samples = noise.shape[1]
    for tile in range(len(seeds)):
        for j in range(samples):
            quantile = (j + functions.uniform(seeds[tile], j)) / samples
            word = guide_table[int(quantile * len(cumulative))]
            while cumulative[word] < quantile:
                word += 1
            noise[tile, j] = word


@helper
def _score_noise(scores: Floats, hidden: Floats, buffers: ScoreBuffers) -> None:
    rows, columns = buffers.noise_rows, buffers.noise_columns
    if not len(columns):
        multiply(scores, 0.0, hidden, False, rows, True)
        return
    for j in range(len(rows)):
        for d in range(len(columns)):
            columns[d, j] = rows[j, d]
    multiply_thin(scores, 0.0, hidden, False, columns)


@helper
def _multiply_matrices(out: Floats, beta: float, a: Floats, transpose_a: bool, b: Floats, thin: bool) -> None:
    if thin:
        multiply_thin(out, beta, a, transpose_a, b)
    else:
        multiply(out, beta, a, transpose_a, b, False)


@template
def score_tiles(
    example_loss: ExampleLoss, loss_parameter: float, sample: NoiseSample, buffers: ScoreBuffers
) -> float:
    offsets, ids, weights = sample.bags
    hidden, rows, logit_gradients, noise_rows = (
        buffers.hidden,
        buffers.rows,
        buffers.logit_gradients,
        buffers.noise_rows,
    )
    samples, noise_biases = len(noise_rows), buffers.noise_scores[-1]
    loss, thin = 0.0, len(buffers.noise_columns) > 0
    for tile in range(len(sample.noise)):
        first, last = sample.tiles[tile], sample.tiles[tile + 1]
        noise, scores = sample.noise[tile], buffers.noise_scores[: last - first]
        # For a single document, copying the noise rows for BLAS would cost more than scoring them.
        in_place = last - first <= _MAX_IN_PLACE_EXAMPLES and not len(buffers.noise_gradient)
        for j in range(samples):
            noise_biases[j] = buffers.noise_biases[noise[j]]
            if not in_place:
                fetch_row(rows, sample.noise[min(tile + 1, len(sample.noise) - 1), j])
                copy_row(noise_rows, j, rows, noise[j])
        if not in_place:
            _score_noise(scores, hidden[first:last], buffers)
        for i in range(first, last):
            start, stop = offsets[i], offsets[i + 1]
            if in_place:
                dot_rows(hidden, i, rows, noise, 0, samples, scores[i - first])
            dot_rows(hidden, i, rows, ids, start, stop, logit_gradients)
            for p in range(np.uintp(start), np.uintp(stop)):
                logit_gradients[p] += buffers.biases[np.uint32(ids[p])]
            functions.add(scores[i - first], noise_biases)
            loss += example_loss(
                logit_gradients[start:stop], weights[start:stop], scores[i - first], loss_parameter
            )
            sum_rows(buffers.hidden_gradient, i, rows, ids, start, stop, logit_gradients)
            if in_place:
                sum_rows(noise_rows, 0, rows, noise, 0, samples, scores[i - first])
                functions.add(buffers.hidden_gradient[i], noise_rows[0])
        if not in_place:
            _multiply_matrices(buffers.hidden_gradient[first:last], 1.0, scores, False, noise_rows, thin)
        if len(buffers.noise_gradient):
            noise_gradient = buffers.noise_gradient[tile * samples : (tile + 1) * samples]
            _multiply_matrices(noise_gradient, 0.0, scores, True, hidden[first:last], thin)
    return loss
