import pytest
from numpy.testing import assert_array_equal

from docembed import Doc2Vec, Word2Vec
from docembed.kernels.thread_pool import ThreadPool
from docembed.model.serialization import model_from_bytes, model_to_bytes

REMOVED_WORDS = ["zanzibar", "quokka"]


@pytest.fixture(scope="module")
def documents(texts):
    return [f"zanzibar {text} quokka zanzibar" for text in texts[:20]] + texts[20:]


def embed_texts(model, texts):
    with ThreadPool(1) as pool:
        return model.embed(model.tokenizer(texts), pool)


@pytest.mark.parametrize(
    "estimator", [Doc2Vec(), Doc2Vec(ngram_range=(1, 2)), Doc2Vec(architecture="dm"), Word2Vec()], ids=str
)
def test_remove_words_erases_words_and_preserves_other_documents(estimator, documents):
    original = estimator.set_params(vector_size=16, epochs=2).fit(documents).model_
    expected = embed_texts(original, documents[20:])
    redacted = original.remove_words(REMOVED_WORDS)
    data = model_to_bytes(redacted)
    for word in REMOVED_WORDS:
        assert word.encode() in model_to_bytes(original)
        assert word.encode() not in data
    assert embed_texts(original, ["quokka zanzibar"]).any()
    for model in (redacted, model_from_bytes(data, "model")):
        assert not embed_texts(model, ["quokka zanzibar"]).any()
        assert_array_equal(embed_texts(model, documents[20:]), expected)


def test_remove_words_erases_ngrams(documents):
    original = Doc2Vec(ngram_range=(1, 2), vector_size=16, epochs=1).fit(documents).model_
    redacted = original.remove_words(["zanzibar"])
    assert "quokka zanzibar" in original.vocabulary.term_ids
    assert "quokka" in redacted.vocabulary.term_ids
    assert not any("zanzibar" in term for term in redacted.vocabulary.term_ids)


def test_remove_words_erases_word_vectors(documents):
    original = Word2Vec(vector_size=16, epochs=1).fit(documents).model_
    before = original.word_vectors
    after = original.remove_words(REMOVED_WORDS).word_vectors
    kept_rows = [row for row, word in enumerate(before.words) if word not in REMOVED_WORDS]
    assert len(kept_rows) == len(before.words) - len(REMOVED_WORDS)
    assert list(after.words) == [before.words[row] for row in kept_rows]
    assert_array_equal(after.vectors, before.vectors[kept_rows])
