"""The expected values are computed by hand from the "Defaults" tables of `docs/models.md`."""

import pytest

from docembed.model.defaults import CorpusStatistics, resolve_defaults
from docembed.model.settings import Settings


def resolve_values(token_count, mean_length=100, **settings):
    statistics = CorpusStatistics(token_count, token_count // mean_length)
    plan, loss = resolve_defaults(Settings(**settings), statistics)
    return vars(plan) | {"loss": loss.name}


@pytest.mark.parametrize(
    ("token_count", "expected"),
    [
        (9_999, (20, 1, 0.04, 0.25, 0.25, 4)),
        (10_000, (20, 2, 0.04, 0.25, 0.25, 4)),
        (400_000, (20, 2, 0.04, 0.25, 0.25, 4)),
        (1_000_000, (20, 2, 0.06, 0.125, 0.25, 4)),  # the geometric mean of 400,000 and 2.5 million
        (2_500_000, (16, 2, 0.08, 0, 0.25, 4)),
        (5_000_000, (11, 5, 0.08, 0, 0.475, 4)),
        (10_000_000, (8, 5, 0.08, 0, 0.7, 3)),
        (1_000_000_000, (8, 5, 0.08, 0, 0.7, 3)),
    ],
)
def test_dbow_defaults_depend_on_token_count(token_count, expected):
    values = resolve_values(token_count)
    names = "epochs", "min_count", "learning_rate", "whitening", "lightest", "inference_steps"
    assert [values[name] for name in names] == pytest.approx(expected)
    assert (values["loss"], values["weighting"], values["sample"]) == ("sampled-softmax", "tfidf", 0.001)


@pytest.mark.parametrize(
    ("settings", "token_count", "expected"),
    [
        ({"architecture": "skipgram"}, 10_000_000, (5, 0.0003, 0.32, "count")),
        ({"architecture": "skipgram"}, 400_000, (15, 0.0015, 0.16, "count")),
        ({"architecture": "cbow"}, 2_500_000, (10, 0.0002, 0.48, "count")),
        ({"architecture": "cbow", "loss": "hierarchical-softmax"}, 10_000_000, (5, 0.0002, 0.22, "count")),
        ({"architecture": "dm"}, 10_000_000, (5, 0.0002, 0.12, "tfidf")),
        ({"train_words": True}, 10_000_000, (5, 0.0005, 0.32, "tfidf")),
    ],
    ids=str,
)
def test_window_defaults_depend_on_architecture(settings, token_count, expected):
    values = resolve_values(token_count, **settings)
    names = "epochs", "sample", "learning_rate", "weighting"
    assert [values[name] for name in names] == pytest.approx(expected)
    assert (values["loss"], values["whitening"]) == (settings.get("loss", "negative-sampling"), 0)


@pytest.mark.parametrize(
    ("arguments", "name", "expected"),
    [
        ({"mean_length": 80}, "whitening", 0.1667),
        ({"mean_length": 40}, "whitening", 0),
        ({"vector_size": 1024}, "whitening", 0.25),
        ({"vector_size": 1025}, "whitening", 0),
        ({"ngram_range": (1, 3)}, "lightest", 0.125),
        ({"weighting": "count"}, "sample", 0),
        ({}, "refine_epochs", 8),
        ({"mean_length": 8}, "refine_epochs", 3),
        ({"mean_length": 1}, "refine_epochs", 1),
        ({"train_words": True}, "refine_epochs", 0),
    ],
    ids=str,
)
def test_dbow_defaults_depend_on_settings_and_statistics(arguments, name, expected):
    assert resolve_values(400_000, **arguments)[name] == pytest.approx(expected)


def test_explicit_settings_override_defaults():
    settings = {"epochs": 3, "min_count": 7, "sample": 0.01, "learning_rate": 0.5, "weighting": "count"}
    assert settings.items() <= resolve_values(400_000, **settings).items()


@pytest.mark.parametrize("token_count", [400_000, 2_500_000, 10_000_000])
def test_defaults_do_not_jump_at_the_corpus_size_thresholds(token_count):
    below, above = resolve_values(token_count - 1), resolve_values(token_count + 1)
    for name, value in below.items():
        assert above[name] == (value if isinstance(value, str | bool) else pytest.approx(value, rel=1e-3))
