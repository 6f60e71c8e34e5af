"""Every architecture with every loss. `LossContract` adds planted topics, threads and reloading."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from docembed import Doc2Vec, Word2Vec
from docembed.backends.cpu import CpuBackend
from docembed.fitting import fit_model
from docembed.kernels.thread_pool import ThreadPool
from docembed.model.settings import Settings
from docembed.testing import assert_gradient, to_dense_gradient
from docembed.text.tokenizer import Tokenizer
from docembed.training.network import Weights
from docembed_example import SquaredError

LOSSES = ["softmax", "hierarchical-softmax", "negative-sampling", "sampled-softmax", "cosine", SquaredError()]
ARCHITECTURE_SETTINGS = [
    {"architecture": name} for name in ("dbow", "dm", "dm-concat", "cbow", "skipgram")
] + [{"train_words": True}]


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize("architecture_settings", ARCHITECTURE_SETTINGS, ids=str)
def test_network_gradients_match_finite_differences(texts, architecture_settings, loss):
    settings = Settings(
        refine=0, loss=loss, vector_size=16, epochs=1, window=2, sample=0.01, **architecture_settings
    )
    with ThreadPool(1) as pool:
        backend = CpuBackend(pool)
        dataset = backend.load(Tokenizer()(texts), Tokenizer())
        model = fit_model(dataset, settings, backend)
        material = dataset.encode(model.vocabulary, model.plan).material
    rng, architecture = np.random.default_rng(0), model.architecture
    shapes = {"documents": (2, 16), "words": model.input_vectors.shape, "outputs": model.output_vectors.shape}
    parameters = {name: 0.3 * rng.standard_normal(size, np.float32) for name, size in shapes.items()}
    for feed in (
        architecture.feed(material, model.term_weights),
        *architecture.side_feeds(material, model.term_weights),
    ):
        task = model.network.prepare_task(feed, np.array([3, 8]), 7)

        def compute_gradients(task=task, **overrides):
            values = parameters | overrides
            return model.network.compute_gradients(
                task, values["documents"], Weights(values["words"], values["outputs"]), True
            )

        result = compute_gradients()
        gradients = {"outputs": to_dense_gradient(result.outputs, shapes["outputs"])}
        if feed.uses_documents:
            gradients["documents"] = result.inputs.documents
        if task.examples.targets.windows:
            gradients["words"] = to_dense_gradient(result.inputs.words, shapes["words"])
        for name, gradient in gradients.items():
            assert_gradient(
                lambda values, name=name, compute_gradients=compute_gradients: (
                    compute_gradients(**{name: values}).loss
                ),
                parameters[name],
                gradient,
            )


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize("architecture_settings", ARCHITECTURE_SETTINGS[1:], ids=str)
def test_nearest_word_has_same_topic(texts, architecture_settings, loss):
    estimator_class = (
        Word2Vec if architecture_settings.get("architecture") in ("cbow", "skipgram") else Doc2Vec
    )
    words = (
        estimator_class(loss=loss, vector_size=20, sample=0, epochs=15, **architecture_settings)
        .fit(texts)
        .word_vectors_
    )
    min_accuracy = (
        0.4 if "dm" in str(architecture_settings) else 0.85
    )  # chance is 0.25; PV-DM encodes topics in its document vectors
    topic_words = [word for word in words if word.startswith("t")]
    assert (
        np.mean([words.most_similar(word, k=1)[0][0][:2] == word[:2] for word in topic_words]) > min_accuracy
    )


def test_words_and_documents_share_vector_space(texts, labels):
    model = Doc2Vec(train_words=True, vector_size=20)
    for vector, label in zip(model.fit_transform(texts)[:20], labels, strict=False):
        assert model.word_vectors_.most_similar(vector, k=1)[0][0].startswith(f"t{label}")


def test_word_training_is_independent_of_thread_count(factbook):
    texts = [row["text"] for row in factbook]  # enough for merged gradients and several tasks in a batch
    reference, *others = (Doc2Vec(train_words=True, epochs=1, n_jobs=n).fit(texts).model_ for n in (1, 2, 8))
    for other in others:
        assert_array_equal(other.input_vectors, reference.input_vectors)
        assert_array_equal(other.output_vectors, reference.output_vectors)


def test_only_concatenation_depends_on_word_order(texts):
    def embed_both_orders(architecture):
        model = Doc2Vec(architecture=architecture, vector_size=20, epochs=3, sample=0).fit(texts)
        return model.transform([texts[0], " ".join(reversed(texts[0].split()))])

    assert_allclose(*embed_both_orders("dbow"), atol=1e-5)
    assert not np.allclose(*embed_both_orders("dm-concat"), atol=1e-3)


def test_training_does_not_truncate_long_document(texts):
    words = (
        Word2Vec(vector_size=20, sample=0)
        .fit([" ".join(texts[::4] * 5 + texts[1::4] + texts[2::4])])
        .word_vectors_
    )
    assert all(word.startswith("t2") for word, _ in words.most_similar("t2w0", k=5))


@pytest.mark.filterwarnings("ignore::docembed.DocembedWarning")
@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_single_word_documents_give_finite_vectors(loss):
    for model in (
        Word2Vec(loss=loss),
        Word2Vec(architecture="cbow", loss=loss),
        Doc2Vec(architecture="dm", loss=loss),
    ):
        assert np.isfinite(model.fit_transform(["a", "b", "", "c"])).all()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Doc2Vec(architecture="cbow"), "Word2Vec"),
        (Word2Vec(architecture="dm"), "Doc2Vec"),
        (Doc2Vec(architecture="dm", ngram_range=(1, 2)), "dbow"),
        (Word2Vec(window=0), "window"),
    ],
)
def test_incompatible_settings_are_rejected(texts, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(texts)
