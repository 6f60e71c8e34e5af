"""The built-in losses against their textbook formulas, written one token at a time in float64."""

import ast
import heapq
from pathlib import Path

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, log_expit, logit, logsumexp, softmax

import docembed_losses
from docembed.plugin import Bags, Targets, multiply_thin
from docembed.testing import LossContract, to_dense_gradient
from docembed_losses import Cosine, HierarchicalSoftmax, NegativeSampling, SampledSoftmax, Softmax
from docembed_losses.huffman import build_tree


class TestSoftmax(LossContract):
    loss = Softmax()


class TestHierarchicalSoftmax(LossContract):
    loss = HierarchicalSoftmax()


class TestNegativeSampling(LossContract):
    loss = NegativeSampling(negatives=3)


class TestCosine(LossContract):
    loss = Cosine(scale=5)


class TestSampledSoftmax(LossContract):
    loss = SampledSoftmax(samples=100)


TERM_COUNT = 37
ZIPF = (1 / np.arange(1, TERM_COUNT + 1)) / (1 / np.arange(1, TERM_COUNT + 1)).sum()


def make_targets(*bags, seed=5):
    """Build one tile of targets from dictionaries of word id -> weight."""
    offsets = np.cumsum([0, *map(len, bags)])
    ids = np.array([word for bag in bags for word in bag], np.int32)
    weights = np.array([weight for bag in bags for weight in bag.values()], np.float32)
    return Targets(Bags(offsets, ids, weights), np.array([0, len(bags)]), np.array([seed]), False)


def generate_weights(objective, width=48, seed=0):
    random = np.random.default_rng(seed)
    return (0.3 * random.standard_normal((count, width), np.float32) for count in (1, objective.row_count))


def evaluate_bag(objective, hidden, rows, bag):
    result = objective.gradients(hidden, rows, objective.prepare(make_targets(bag), True), True)
    return result.loss, result.hidden[0], to_dense_gradient(result.rows, rows.shape)


def iterate_path(tree, word):
    link = tree.word_links[word]
    yield link >> 1, link & 1
    while link >> 1:
        link = tree.node_links[link >> 1]
        yield link >> 1, link & 1


def compute_softmax_token_loss(word, h, rows, _noise):
    scores = rows @ h + np.log(ZIPF)
    return logsumexp(scores) - scores[word], softmax(scores) - np.eye(TERM_COUNT)[word]


def compute_hierarchical_token_loss(word, h, rows, _noise):
    tree, loss, logit_gradients = build_tree(ZIPF), 0, np.zeros(len(rows))
    mass = np.zeros((len(rows), 2))
    for other in range(TERM_COUNT):
        for node, branch in iterate_path(tree, other):
            mass[node, branch] += ZIPF[other]
    for node, branch in iterate_path(tree, word):
        score = rows[node] @ h + np.log(mass[node, 1] / mass[node, 0])
        loss -= log_expit(score if branch else -score)
        logit_gradients[node] = expit(score) - branch
    return loss, logit_gradients


def compute_negative_sampling_token_loss(word, h, rows, noise):
    scores = rows @ h + np.log(ZIPF / (5 * ZIPF**0.75 / (ZIPF**0.75).sum()))
    logit_gradients = np.bincount(noise, 5 / len(noise) * expit(scores[noise]), TERM_COUNT)
    logit_gradients[word] -= expit(-scores[word])
    return -log_expit(scores[word]) - 5 * log_expit(-scores[noise]).mean(), logit_gradients


@pytest.mark.parametrize(
    ("loss", "compute_token_loss"),
    [
        (Softmax(), compute_softmax_token_loss),
        (HierarchicalSoftmax(), compute_hierarchical_token_loss),
        (NegativeSampling(samples=21), compute_negative_sampling_token_loss),
        (NegativeSampling(samples=16), compute_negative_sampling_token_loss),
        (NegativeSampling(samples=32), compute_negative_sampling_token_loss),
    ],
)
@given(st.lists(st.integers(0, TERM_COUNT - 1), min_size=1, max_size=40), st.sampled_from([16, 48, 80, 112]))
def test_bag_loss_equals_sum_of_token_losses(loss, compute_token_loss, words, width):
    objective = loss.objective(ZIPF, False)
    hidden, rows = generate_weights(objective, width)
    bag = {word: words.count(word) for word in words}
    noise = getattr(objective.prepare(make_targets(bag), True), "noise", [None])[0]
    h, exact_rows = hidden[0].astype(float), rows.astype(float)
    losses, logit_gradients = zip(
        *(compute_token_loss(word, h, exact_rows, noise) for word in words), strict=True
    )
    value, hidden_gradient, row_gradients = evaluate_bag(objective, hidden, rows, bag)
    assert_allclose(value, sum(losses), rtol=1e-5)
    assert_allclose(hidden_gradient, sum(logit_gradients) @ exact_rows, atol=1e-4)
    assert_allclose(row_gradients, np.outer(sum(logit_gradients), h), atol=1e-4)


def test_softmax_gradient_is_observed_minus_expected():
    objective = Softmax().objective(np.full(TERM_COUNT, 1 / TERM_COUNT), False)  # equal biases cancel
    hidden, rows = generate_weights(objective)
    _, loss_gradient, _ = evaluate_bag(objective, hidden, rows, {4: 1})
    assert_allclose(-loss_gradient, rows[4] - softmax(rows @ hidden[0]) @ rows, atol=1e-6)


def test_blocked_softmax_equals_unblocked_softmax(monkeypatch):
    objective = Softmax().objective(ZIPF, False)
    _, rows = generate_weights(objective)
    arguments = rows[:7].copy(), rows, make_targets(*({word: 2} for word in range(7))), True
    expected = objective.gradients(*arguments)
    monkeypatch.setattr("docembed_losses.softmax._MAX_BLOCK_SCORES", 2 * TERM_COUNT)
    monkeypatch.setattr("docembed_losses.softmax._CHUNK_SIZE", 7)
    actual = Softmax().objective(ZIPF, False).gradients(*arguments)
    assert_allclose(actual.loss, expected.loss, rtol=1e-5)
    assert_allclose(actual.hidden, expected.hidden, atol=1e-6)
    assert_allclose(actual.rows[0].vectors, expected.rows[0].vectors, atol=1e-6)


def test_sampled_softmax_matches_its_formula():
    objective = SampledSoftmax(samples=21).objective(ZIPF, False)
    hidden, rows = generate_weights(objective)
    bag = {3: 2.0, 20: 0.5}
    [noise] = objective.prepare(make_targets(bag), True).noise
    scores, q = rows @ hidden[0] + np.log(ZIPF), ZIPF**0.75 / (ZIPF**0.75).sum()
    z = np.exp(scores[list(bag)]).sum() + (np.exp(scores) / q)[noise].mean()
    expected = sum(weight * (np.log(z) - scores[word]) for word, weight in bag.items())
    assert_allclose(evaluate_bag(objective, hidden, rows, bag)[0], expected, rtol=1e-5)


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([16, 48]), st.booleans(), st.booleans())
def test_multiply_thin_matches_numpy(rows, inner, columns, transposed, keep):
    random = np.random.default_rng(rows * inner)
    shapes = (rows, inner), (inner, columns), (rows, columns)
    a, b, out = (random.standard_normal(shape, np.float32) for shape in shapes)
    expected = keep * out + a @ b
    call_multiply_thin(out, float(keep), np.ascontiguousarray(a.T if transposed else a), transposed, b)
    assert_allclose(out, expected, atol=1e-5)


@numba.njit
def call_multiply_thin(out, keep, a, transposed, b):
    multiply_thin(out, keep, a, transposed, b)


@pytest.mark.parametrize(("terms", "samples"), [(2, 64), (48, 144)])
def test_sample_count_scales_with_bag_size(terms, samples):
    targets = make_targets(dict.fromkeys(range(terms), 1))
    assert SampledSoftmax().objective(ZIPF, False).prepare(targets, True).noise.shape == (1, samples)


def test_corpus_defaults_preserve_explicit_settings():
    explicit = SampledSoftmax(samples=20, inference_samples=30, penalty=0)
    assert explicit.suited(length=500, plenty=0) == explicit
    assert [SampledSoftmax().suited(length, 1).inference_samples for length in (5, 5000)] == [256, 1024]


def test_noise_distribution_is_smoothed_unigram_distribution():
    objective = NegativeSampling(samples=16).objective(ZIPF, False)
    sampled = np.concatenate(
        [objective.prepare(make_targets({0: 1}, seed=seed), True).noise[0] for seed in range(4000)]
    )
    assert_allclose(np.bincount(sampled) / len(sampled), ZIPF**0.75 / (ZIPF**0.75).sum(), rtol=0.1)


@pytest.mark.parametrize("loss", [Softmax(), HierarchicalSoftmax()])
def test_probabilities_sum_to_one_and_initially_equal_frequencies(loss):
    objective = loss.objective(ZIPF, False)
    hidden, rows = generate_weights(objective)

    def compute_probabilities(vector):
        return np.exp([-evaluate_bag(objective, vector, rows, {word: 1})[0] for word in range(TERM_COUNT)])

    assert_allclose(compute_probabilities(hidden).sum(), 1, rtol=1e-5)
    assert_allclose(compute_probabilities(0 * hidden), ZIPF, rtol=1e-5)


def test_word_probability_is_product_of_branch_probabilities():
    uniform = np.full(8, 1 / 8)  # a code length of 3 for each word, and no biases
    objective = HierarchicalSoftmax().objective(uniform, False)
    hidden, rows = np.eye(1, 16, dtype=np.float32), np.zeros((7, 16), np.float32)
    for (node, branch), probability in zip(
        iterate_path(build_tree(uniform), 2), [0.57, 0.68, 0.72], strict=True
    ):
        rows[node, 0] = logit(probability if branch else 1 - probability)
    assert_allclose(np.exp(-evaluate_bag(objective, hidden, rows, {2: 1})[0]), 0.279072, rtol=1e-5)


@given(st.lists(st.integers(1, 1000), min_size=2, max_size=60))
def test_huffman_codes_are_optimal(counts):
    heap, optimal_cost = sorted(counts), 0
    while len(heap) > 1:
        merged_count = heapq.heappop(heap) + heapq.heappop(heap)
        optimal_cost += merged_count
        heapq.heappush(heap, merged_count)
    tree = build_tree(np.array(counts) / sum(counts))
    codes = [tuple(iterate_path(tree, word)) for word in range(len(counts))]
    assert len(set(codes)) == len(counts)
    assert list(map(len, codes)) == list(tree.depths)
    assert tree.depths @ counts == optimal_cost


@pytest.mark.parametrize("settings", [{"negatives": 0}, {"samples": 0}, {"penalty": -1}, {"negatives": 2.5}])
def test_invalid_settings_are_rejected(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        NegativeSampling(**settings)


def test_built_in_losses_use_only_the_public_api():
    for path in Path(docembed_losses.__file__).parent.glob("*.py"):
        nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
        assert {name for name in modules if name.split(".")[0] == "docembed"} <= {"docembed.plugin"}
