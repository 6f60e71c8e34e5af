"""The PyTorch back end through the public interfaces, against the compiled back end."""

import pickle
import signal
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from docembed import Doc2Vec, DocembedError, DocembedWarning, Word2Vec
from docembed.testing import generate_topic_corpus
from docembed.training.registry import PluginEntry, get_registry
from docembed_example import SquaredError

torch = pytest.importorskip("torch")

from docembed.backends.torch.backend import create_operations  # noqa: E402

LOSSES = ["softmax", "sampled-softmax", "hierarchical-softmax", "negative-sampling", "cosine"]
CASES = [
    *({"loss": loss} for loss in LOSSES),
    {"refine": 0},
    {"ngram_range": (1, 2)},
    {"train_words": True},
    {"architecture": "dm", "loss": "hierarchical-softmax"},
    {"architecture": "dm-concat", "loss": "softmax"},
    {"architecture": "cbow"},
    {"architecture": "skipgram", "loss": "sampled-softmax"},
]
UNUSUAL_TEXTS = ["", "unheard", "c1", "t1w3 unheard unheard c1 c1", "t2w1 c2 t2w5 " * 900]


def create_estimator(**params):
    estimator_class = Word2Vec if params.get("architecture") in ("cbow", "skipgram") else Doc2Vec
    return estimator_class(**{"vector_size": 20, "epochs": 5} | params)


@pytest.mark.parametrize("params", CASES, ids=str)
def test_training_recovers_topics_and_repeats_exactly(device, params, texts, labels):
    test_texts, test_labels = generate_topic_corpus(seed=1)
    estimator, compiled = create_estimator(device=device, **params), create_estimator(**params).fit(texts)
    vectors = estimator.fit_transform(texts)
    assert (labels[(estimator.transform(test_texts) @ vectors.T).argmax(1)] == test_labels).mean() > 0.95
    assert_allclose(estimator.loss_curve_, compiled.loss_curve_, rtol=0.05)
    assert estimator.model_.batch_size == compiled.model_.batch_size
    assert_array_equal(estimator.set_params(n_jobs=1).fit_transform(texts), vectors)


@pytest.mark.parametrize("loss", LOSSES)
def test_training_without_subsampling_matches_compiled_rows(device, loss, texts):
    params = {
        "loss": loss,
        "weighting": "textbook" if loss == LOSSES[2] else "count",
        "refine": 0,
        "epochs": 3,
    }
    actual, expected = (
        create_estimator(device=name, **params).fit(texts).model_.output_vectors for name in (device, "cpu")
    )
    tolerance = 0.05 if (device, loss) == ("cuda", "softmax") else 1e-3  # for products in bfloat16
    assert np.linalg.norm(actual - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize(
    "params",
    [*CASES[5:], {"norm": None}, *({"loss": loss, "refine": 0, "norm": "l1"} for loss in LOSSES)],
    ids=str,
)
def test_embedding_matches_compiled_embedder(device, params, texts, monkeypatch):
    monkeypatch.setattr("docembed.backends.torch.backend._MIN_TOKENS_PER_TERM", 0)
    monkeypatch.setattr("docembed.backends.torch.embedding._BATCH_VALUES", 500)
    monkeypatch.setattr("docembed.backends.torch.embedding._TRAINING_BATCHES_PER_BATCH", 0.01)
    estimator, documents = create_estimator(**params).fit(texts), [*UNUSUAL_TEXTS, *texts[:30], ""]
    with pytest.warns(DocembedWarning, match="zero vector"):
        expected, actual = (
            estimator.set_params(device=name).transform(documents) for name in ("cpu", device)
        )
    assert_allclose(actual, expected, atol=1e-4)


def test_inference_applies_whitening(device, texts):
    long_texts = [" ".join(texts[i : i + 12 : 4]) for i in range(200)]
    estimator = create_estimator(refine=0).fit(long_texts)
    assert len(estimator.model_.whitening_matrix)
    expected = estimator.transform(texts)
    assert_allclose(estimator.set_params(device=device).transform(texts), expected, atol=1e-4)


@pytest.mark.parametrize("architecture", ["dbow", "dm"])
def test_document_vectors_on_host_give_identical_model(device, architecture, texts, monkeypatch):
    estimator = create_estimator(device=device, architecture=architecture, epochs=2)
    expected = estimator.fit_transform(texts)
    monkeypatch.setattr("docembed.backends.torch.device.Device.get_free_bytes", lambda _self: 0)
    assert_array_equal(estimator.fit_transform(texts), expected)


def test_tags_increase_similarity_within_a_tag(device, texts, labels):
    def compute_similarity(tags):
        estimator = create_estimator(device=device, refine=20).fit(texts, tags=tags)
        vectors = estimator.transform(texts)
        return vectors[labels == 0].mean(0) @ vectors[labels == 1].mean(0)

    assert compute_similarity(labels // 2) > compute_similarity(None) + 0.1


@pytest.mark.parametrize("refine", ["auto", 0])
def test_partial_fit_adds_words_as_compiled_back_end_does(device, refine, texts):
    new_texts = [text.replace("t0w", "new") for text in texts]
    actual, expected = (
        create_estimator(refine=refine, weighting="count")
        .fit(texts)
        .set_params(device=name)
        .partial_fit(new_texts)
        for name in (device, "cpu")
    )
    assert "new3" in actual.vocabulary_
    assert np.vecdot(actual.transform(new_texts), expected.transform(new_texts)).min() > 0.95


@pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")  # there is nothing to learn
@pytest.mark.parametrize("documents", [["echo"], ["echo " * 100, ""], ["a", "b", "", "a"]], ids=len)
@pytest.mark.parametrize("params", [*CASES[:3], CASES[5], CASES[8], CASES[11]], ids=str)
def test_degenerate_corpus_gives_finite_vectors(device, params, documents):
    assert np.isfinite(create_estimator(device=device, epochs=2, **params).fit_transform(documents)).all()


def test_saved_and_pickled_models_embed_without_torch(device, texts, tmp_path, python):
    estimators = [create_estimator(device=torch.device(device.removesuffix(":0")), refine=n) for n in (0, 2)]
    expected = [estimator.fit_transform(texts) for estimator in estimators]
    assert isinstance(estimators[0].device, torch.device)
    for index, estimator in enumerate(estimators):
        estimator.save(tmp_path / f"{index}.model")
    (tmp_path / "state").write_bytes(pickle.dumps((estimators, texts, expected)))
    script = """if True:
        import importlib.abc, pickle, sys, warnings
        class TorchBlocker(importlib.abc.MetaPathFinder):
            def find_spec(self, name, *_):
                if name == "torch":
                    raise ModuleNotFoundError("No module named 'torch'")
        sys.meta_path.insert(0, TorchBlocker())
        from numpy.testing import assert_allclose
        from docembed import Doc2Vec, DocembedError
        estimators, texts, expected = pickle.load(open("state", "rb"))
        for index, estimator in enumerate(estimators):
            assert_allclose(Doc2Vec.load(f"{index}.model").transform(texts), expected[index], atol=1e-4)
            with warnings.catch_warnings(record=True, action="always") as caught:
                assert_allclose(estimator.transform(texts), expected[index], atol=1e-4)
            assert "Embedding on the CPU" in str(caught[0].message)
        try:
            estimator.fit(texts)
        except DocembedError as error:
            print(error)
    """
    assert "needs PyTorch (No module named 'torch'). In docembed's source directory, run: pip" in python(
        script
    )


def test_default_device_does_not_import_torch(python):
    script = (
        "import sys, docembed.plugin, docembed.cli.app; from docembed import Doc2Vec, Index;"
        "Doc2Vec(epochs=1).fit(['a b c d e'] * 2000).transform(['a']); print('torch' in sys.modules)"
    )
    assert python(script).strip() == "False"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gpu", "device='gpu' is not a device. Use device='cpu', or"),
        (None, "device=None is not a device"),
        ("cuda:99", "device='cuda:99' is not available: .*, or use device='cpu'"),
        ("meta", "device='meta' is not available"),
    ],
)
def test_invalid_device_error_names_remedy(name, message, texts):
    with pytest.raises(DocembedError, match=message):
        Doc2Vec(device=name).fit(texts)


def test_unsupported_pair_error_lists_supported_pairs(texts, monkeypatch):
    class CustomDbow(get_registry().get_architecture("dbow")):
        name = "custom"

    entry = PluginEntry("architecture", "custom", "the tests", CustomDbow)
    monkeypatch.setitem(get_registry().entries, entry[:2], entry)
    supported = f"cbow, dbow, dm, dm-concat, skipgram with each of {', '.join(sorted(LOSSES))}"
    for params in ({"loss": SquaredError()}, {"architecture": "custom"}):
        with pytest.raises(DocembedError, match=supported):
            create_estimator(device="cpu:0", **params).fit(texts)
        with pytest.raises(DocembedError, match=supported):
            create_estimator(refine=0, **params).fit(texts).set_params(device="cpu:0").transform(texts)


def test_exhausted_device_memory_error_names_remedy(device, texts, monkeypatch):
    def exhaust_memory(*_arguments):
        if device == "cuda":
            torch.empty(1 << 42, device=device)
        raise torch.OutOfMemoryError

    monkeypatch.setattr("docembed.backends.torch.operations.sort_gradients", exhaust_memory)
    with pytest.raises(DocembedError, match=r"too little free memory.*lower vector_size or max_features"):
        create_estimator(device=device).fit(texts)


def test_divergence_is_an_error(device, texts):
    with pytest.raises(DocembedError, match="Training diverged with learning_rate"):
        create_estimator(device=device, learning_rate=1e30).fit(texts)


def test_progress_completes_and_interrupt_stops_threads(device, texts, monkeypatch):
    totals = {}

    @contextmanager
    def record_progress(label, *_arguments):
        def report_progress(amount):
            totals[label] = totals.get(label, 0) + amount
            if totals[label] > 1.001:
                signal.raise_signal(signal.SIGINT)

        yield report_progress

    for module in ("fitting", "backends.torch.backend"):
        monkeypatch.setattr(f"docembed.{module}.open_progress_bar", record_progress)
    estimator, thread_count = create_estimator(device=device, refine=0), threading.active_count()
    estimator.fit_transform(texts)
    assert totals == pytest.approx({"Training": 1, "Embedding": 1})
    with pytest.raises(KeyboardInterrupt):
        estimator.set_params(epochs=100).fit(texts)
    assert threading.active_count() == thread_count


def test_result_is_independent_of_torch_state_and_preserves_it(device, texts):
    def get_state():
        return torch.get_rng_state().tolist(), torch.get_float32_matmul_precision(), torch.get_num_threads()

    estimator, state = create_estimator(device=device, epochs=2), get_state()
    expected = estimator.fit_transform(texts)
    with torch.autocast(torch.device(device).type):
        assert_array_equal(estimator.fit_transform(texts), expected)
        assert torch.is_autocast_enabled(torch.device(device).type)
    assert get_state() == state


def test_softmax_in_bfloat16_stays_near_float32(device, texts, monkeypatch):
    def fit_rows(dtype):
        def create_with_dtype(torch_device):
            operations = create_operations(torch_device)
            operations.product_dtype = dtype
            return operations

        monkeypatch.setattr("docembed.backends.torch.backend.create_operations", create_with_dtype)
        return create_estimator(device=device, loss="softmax", refine=0).fit(texts).model_.output_vectors

    actual, expected = fit_rows(torch.bfloat16), fit_rows(torch.float32)
    assert 0 < np.linalg.norm(actual - expected) < 0.05 * np.linalg.norm(expected)
