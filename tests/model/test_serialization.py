import json
import pickle

import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from docembed import Doc2Vec, DocembedError
from docembed.model.serialization import model_from_bytes, model_to_bytes
from docembed_losses import NegativeSampling

ARRAY_NAMES = [
    "words",
    "terms",
    "counts",
    "keep",
    "importance",
    "frequencies",
    "inputs",
    "outputs",
    "whitening",
    "tags",
    "tag_sums",
]


class UnregisteredLoss(NegativeSampling):
    """Inherits `name`, under which the registry holds the base class."""


@pytest.fixture
def model_path(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    return tmp_path / "model"


def rewrite_model_file(model_path, mutate):
    with safetensors.safe_open(model_path, "numpy") as file:
        header = json.loads(file.metadata()["docembed"])
    arrays = safetensors.numpy.load(model_path.read_bytes())
    mutate(arrays, header)
    model_path.write_bytes(safetensors.numpy.save(arrays, {"docembed": json.dumps(header)}))


def test_moved_model_loads_without_pickle(texts, tmp_path, monkeypatch):
    settings = {"ngram_range": (1, 2), "stop_words": ["c1"], "stemmer": "english", "epochs": 2}
    model = Doc2Vec(loss=NegativeSampling(negatives=2), **settings).fit(texts)
    expected = model.transform(texts)
    model.save(tmp_path / "a")
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.delattr(pickle, name)
    loaded = Doc2Vec.load((tmp_path / "a").rename(tmp_path / "b"))
    monkeypatch.undo()
    assert_array_equal(loaded.transform(texts), expected)
    assert_array_equal(loaded.loss_curve_, model.loss_curve_)
    assert (loaded.get_params(), loaded.vocabulary_) == (model.get_params(), model.vocabulary_)


def test_load_requires_matching_tokenizer_argument(texts, tmp_path, model_path):
    model = Doc2Vec(tokenizer=str.split, epochs=2).fit(texts)
    model.save(tmp_path / "custom")
    with pytest.raises(DocembedError, match="custom tokenizer"):
        Doc2Vec.load(tmp_path / "custom")
    with pytest.raises(DocembedError, match="built-in tokenizer"):
        Doc2Vec.load(model_path, tokenizer=str.split)
    assert_array_equal(
        Doc2Vec.load(tmp_path / "custom", tokenizer=str.split).transform(texts), model.transform(texts)
    )


@pytest.mark.parametrize("name", ARRAY_NAMES)
def test_error_names_missing_array(model_path, name):
    rewrite_model_file(model_path, lambda arrays, _: arrays.pop(name))
    with pytest.raises(DocembedError, match=f"damaged.*{name}"):
        Doc2Vec.load(model_path)


@pytest.mark.parametrize("name", ARRAY_NAMES)
def test_error_names_truncated_array(model_path, name, factbook):
    texts = [row["text"] for row in factbook if len(row["text"]) > 900][:40]
    refine = 1 if name == "inputs" else 0  # an empty array cannot be truncated
    Doc2Vec(vector_size=20, epochs=1, refine=refine).fit(texts, tags=["a"] * 40).save(model_path)
    rewrite_model_file(model_path, lambda arrays, _: arrays.update({name: arrays[name][:-1]}))
    with pytest.raises(DocembedError, match=f"damaged.*{name}"):
        Doc2Vec.load(model_path)


def test_error_names_reshaped_array(model_path):
    rewrite_model_file(model_path, lambda arrays, _: arrays.update(inputs=arrays["inputs"].reshape(-1, 10)))
    with pytest.raises(DocembedError, match=r"damaged.*inputs"):
        Doc2Vec.load(model_path)


def test_newer_format_error_reports_both_versions(model_path):
    rewrite_model_file(model_path, lambda _, header: header.update(format_version=7))
    with pytest.raises(DocembedError, match=r"version 7.*up to 2"):
        Doc2Vec.load(model_path)


@given(
    offset_fraction=st.floats(0, 1, exclude_max=True), truncate=st.booleans(), xor_mask=st.integers(1, 255)
)
def test_corrupted_file_is_rejected_or_decodes_identically(fitted, offset_fraction, truncate, xor_mask):
    data = model_to_bytes(fitted.model_)
    offset = int(offset_fraction**3 * len(data))  # mostly in the header
    corrupted = (
        data[:offset] if truncate else data[:offset] + bytes([data[offset] ^ xor_mask]) + data[offset + 1 :]
    )
    try:
        model = model_from_bytes(corrupted, "model")
    except DocembedError:
        return
    assert model_to_bytes(model) == data


def test_interrupted_save_preserves_existing_file(model_path, fitted, texts, monkeypatch):
    def raise_interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("os.fsync", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        Doc2Vec(epochs=1).fit(texts).save(model_path)
    assert list(model_path.parent.iterdir()) == [model_path]
    assert_array_equal(Doc2Vec.load(model_path).transform(texts), fitted.transform(texts))


def test_save_rejects_unregistered_loss(texts, tmp_path):
    with pytest.raises(DocembedError, match="its own name"):
        Doc2Vec(loss=UnregisteredLoss(), epochs=1).fit(texts).save(tmp_path / "model")


def test_pickle_contains_model_file_bytes(fitted, model_path):
    file_bytes, pickle_bytes = model_path.read_bytes(), pickle.dumps(fitted)
    assert file_bytes in pickle_bytes
    assert len(pickle_bytes) < len(file_bytes) + 2000  # no second copy of the arrays


@pytest.mark.parametrize("loss", ["auto", UnregisteredLoss(negatives=2)], ids=["registered", "unregistered"])
@pytest.mark.parametrize("tokenizer", [None, str.split], ids=["builtin", "custom"])
def test_pickle_preserves_tokenizer_and_loss(texts, tokenizer, loss):
    documents = [text.upper() for text in texts]  # only the built-in tokenizer folds case
    estimator = Doc2Vec(tokenizer=tokenizer, loss=loss, vector_size=16, epochs=2).fit(documents)
    restored = pickle.loads(pickle.dumps(estimator))
    assert restored.model_.tokenizer.split is tokenizer
    assert type(restored.model_.loss) is type(estimator.model_.loss)
    assert restored.model_.loss == estimator.model_.loss
    assert restored.get_params() == estimator.get_params()
    assert_array_equal(restored.transform(documents), estimator.transform(documents))
