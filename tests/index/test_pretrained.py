from types import SimpleNamespace

import numpy as np
import pytest
from encoder_helpers import FakeEncoder
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from docembed import DocembedError
from docembed.index.pretrained import PretrainedEncoder, split_windows


class FakeTransformer(FakeEncoder):
    max_seq_length = 5

    def __init__(self, prompts, default_prompt_name=None):
        super().__init__()
        self.prompts, self.default_prompt_name = prompts, default_prompt_name

    def __getitem__(self, index):
        return SimpleNamespace(query_length=2)

    def tokenizer(self, text, verbose):
        return {"input_ids": text.split()}

    def encode(self, texts, prompt, show_progress_bar):
        return super().encode([prompt + text for text in texts])


@given(st.text("ab 河\n", max_size=300), st.integers(3, 20))
def test_windows_cover_text_within_limit(text, limit):
    def count_tokens(window):
        return 2 + len("".join(window.split()))

    windows = list(split_windows(text, count_tokens, limit))
    assert "".join(windows) == text
    assert all(count_tokens(window) <= limit for window in windows)


def test_long_text_is_weighted_mean_of_windows_that_fit_with_prompt():
    model = FakeTransformer({"document": "doc: "})
    vectors = PretrainedEncoder(model).encode(["aa bb cc dd ee", "ff"], "document")
    assert model.texts == ["doc: aa bb cc dd", "doc:  ee", "doc: ff"]
    expected = 11 * model.embed_text("doc aa bb cc dd") + 3 * model.embed_text("doc ee")
    assert_allclose(vectors, [expected / np.linalg.norm(expected), model.embed_text("doc ff")], atol=1e-6)


def test_query_uses_its_own_limit():
    model = FakeTransformer({})
    PretrainedEncoder(model).encode(["aa bb cc"], "query")
    assert model.texts == ["aa bb", " cc"]


@pytest.mark.parametrize(
    ("prompts", "default_name", "expected"),
    [
        ({"query": "q: ", "document": "", "passage": "p: "}, None, ["q: x", "p: x"]),
        ({"query": "", "document": "", "other": "o: "}, "other", ["o: x", "o: x"]),
        ({"query": "q: ", "document": ""}, "query", ["q: x", "x"]),
        ({"query": "", "document": ""}, None, ["x", "x"]),
    ],
)
def test_each_task_uses_its_prompt(prompts, default_name, expected):
    model = FakeTransformer(prompts, default_name)
    for task in ("query", "document"):
        PretrainedEncoder(model).encode(["x"], task)
    assert model.texts == expected


def test_unrelated_attributes_of_custom_encoder_are_ignored():
    model = FakeEncoder()
    model.prompts, model.max_seq_length, model.tokenizer = ["unrelated"], 5, str.split
    PretrainedEncoder(model).encode(["x"], "query")
    assert model.texts == ["x"]


@pytest.mark.parametrize("output", [None, "text", [], [1.0], [[]], [[np.nan]], [[1], [2]], [[1], [2, 3]]])
def test_invalid_output_is_rejected(output):
    with pytest.raises(DocembedError, match="one vector of finite numbers for each text"):
        PretrainedEncoder(SimpleNamespace(encode=lambda texts: output)).encode(["x"], "query")


def test_identity_allows_rounding_but_not_other_weights_sizes_or_prompts():
    record, model = PretrainedEncoder(FakeEncoder()).record, FakeEncoder()
    rounded = SimpleNamespace(encode=lambda texts: model.encode(texts).astype(np.float16))
    assert PretrainedEncoder(rounded).matches(record)
    assert not PretrainedEncoder(FakeEncoder(seed=1)).matches(record)
    assert not PretrainedEncoder(FakeEncoder(size=8)).matches(record)
    record = PretrainedEncoder(FakeTransformer({})).record
    assert not PretrainedEncoder(FakeTransformer({"query": "q: "})).matches(record)
