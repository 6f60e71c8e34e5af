import gzip
import json

import numpy as np
import pytest
from fixtures.gensim.inputs import FIXTURE_DIRECTORY, WORDS, create_word_vectors
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from docembed import Doc2Vec, DocembedError, Word2Vec, WordVectors
from docembed.model.expression_parser import parse_expression


@pytest.fixture
def vectors():
    return WordVectors(*create_word_vectors())


@pytest.fixture(scope="module")
def gensim_results():
    return json.loads((FIXTURE_DIRECTORY / "expected.json").read_text())


@pytest.fixture(scope="module")
def word_model(texts):
    return Word2Vec(vector_size=20, sample=0).fit(texts)


def test_query_results_match_gensim(vectors, gensim_results):
    actual, expected = vectors.solve("king - man + woman", k=20), gensim_results["most_similar"]
    assert [word for word, _ in actual] == [word for word, _ in expected]
    assert_allclose([score for _, score in actual], [score for _, score in expected], atol=1e-6)
    assert vectors.similarity("king", "queen") == pytest.approx(gensim_results["similarity"], abs=1e-6)
    assert vectors.odd_one_out(WORDS[:5]) == gensim_results["doesnt_match"]


@pytest.mark.parametrize(
    ("expression", "positive", "negative"),
    [
        ("king - man + woman", "king woman", "man"),
        ("king -man +woman", "king woman", "man"),
        ("king-man+woman", "king woman", "man"),
        ("king − man", "king", "man"),
        ("sci-fi - well-known", "sci-fi", "well-known"),
        ("c++ + king queen", "c++ king queen", ""),
        ("- man", "", "man"),
    ],
)
def test_expression_parses_into_signed_words(expression, positive, negative):
    assert parse_expression(expression, WORDS) == (positive.split(), negative.split())


@pytest.mark.parametrize("expression", ["", "king +", "king + - man", "+"])
def test_incomplete_expression_is_rejected(expression):
    with pytest.raises(DocembedError, match="king - man"):
        parse_expression(expression, WORDS)


def test_lookup_normalizes_and_splits_words(vectors):
    assert_array_equal([vectors["KING"], vectors["paris"], vectors["Well-Known"]], vectors.vectors[[0, 8, 6]])
    assert_allclose(vectors["Sci-Fi"], vectors.vectors[4:6].mean(axis=0))
    assert not {"sci", "fi"} & dict(vectors.solve("sci-fi", k=20)).keys()
    with pytest.raises(KeyError, match="Close spellings: queen"):
        vectors.most_similar("quean")


def test_zero_query_is_rejected(vectors):
    with pytest.raises(ValueError, match="zero vector"):
        vectors.solve("king - king")


def test_missing_word_vectors_error_names_train_words(texts, cli):
    fitted = Doc2Vec(vector_size=20, epochs=1, refine=0).fit(texts)
    assert not hasattr(fitted, "word_vectors_")
    with pytest.raises(ValueError, match="train_words=True"):
        _ = fitted.word_vectors_
    fitted.save("model")
    assert "--train-words" in cli("words", "model", "c1", status=1).err


@pytest.mark.parametrize("name", ["vectors.txt", "vectors.bin"])
def test_word2vec_files_are_compatible_with_gensim(vectors, gensim_results, tmp_path, name):
    vectors.save(tmp_path / name)
    # gensim loaded exactly these bytes. After a format change, run fixtures/gensim/regenerate.py.
    assert (tmp_path / name).read_bytes() == (FIXTURE_DIRECTORY / f"docembed-{name}").read_bytes()
    loaded_by_gensim = gensim_results["loaded_files"][name]
    assert loaded_by_gensim["words"] == WORDS
    assert_array_equal(loaded_by_gensim["vectors"], vectors.vectors)
    path = FIXTURE_DIRECTORY / f"gensim-{name}"
    (tmp_path / "packed.gz").write_bytes(gzip.compress(path.read_bytes()))
    for loaded in (WordVectors.load(path), WordVectors.load(tmp_path / "packed.gz")):
        assert loaded.words == WORDS
        assert_array_equal(loaded.vectors, vectors.vectors)


@pytest.mark.parametrize(
    "content",
    [
        b"a 1 2\nb 3e0 4\n",
        b"3 2\r\na 1 2 \r\nb 3 4 \r\na 5 6\r\nsurplus 0 0",
        b"\xef\xbb\xbf2 2\na 1 2\n\nb 3 4",
    ],
)
def test_format_variants_load(tmp_path, content):
    (tmp_path / "vectors").write_bytes(content)
    loaded = WordVectors.load(tmp_path / "vectors")
    assert (loaded.words, loaded.vectors.tolist()) == (["a", "b"], [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"3 2\na 1 2\nb 3 4\n",
        b"2 2\na 1 2\nb 3\n",
        b"9999999999 300\na 1",
        b"1 2\na nan 1",
        b"some prose here",
    ],
)
def test_corrupt_file_is_rejected(tmp_path, content):
    (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(DocembedError, match="word2vec file"):
        WordVectors.load(tmp_path / "vectors")


@given(st.integers(0, 10_000), st.integers(1, 5), st.sampled_from([".txt", ".bin"]))
def test_arbitrary_vectors_round_trip(tmp_path_factory, seed, size, suffix):
    values = (
        np.random.default_rng(seed).integers(0x7F00_0000, size=(2, size), dtype=np.uint32).view(np.float32)
    )
    path = tmp_path_factory.getbasetemp() / f"round{suffix}"
    WordVectors(["7", "b"], values).save(path)
    assert_array_equal(WordVectors.load(path).vectors, values)


def test_save_rejects_word_with_space(tmp_path):
    with pytest.raises(DocembedError, match="new york"):
        WordVectors(["new york"], np.ones((1, 2))).save(tmp_path / "vectors.txt")


def test_transform_is_a_weighted_mean(texts):
    model = Word2Vec(vector_size=20, epochs=1, norm=None).fit(texts)
    tokens, words = " ".join(texts).split(), ["c1", "t0w1", "t0w1"]
    weights = [1e-3 / (1e-3 + tokens.count(word) / len(tokens)) for word in words]
    expected = np.average([model.word_vectors_[word] for word in words], axis=0, weights=weights)
    assert_allclose(model.transform([[*words, "unknown"]])[0], expected, atol=1e-6)


def test_pretrained_vectors_stay_similar_and_coverage_is_reported(word_model, texts, tmp_path):
    trained = word_model.word_vectors_
    pretrained = WordVectors([word.upper() for word in trained.words[::2]], trained.vectors[::2])
    pretrained.save(tmp_path / "half.bin")
    model = Word2Vec(vector_size=20, epochs=2, pretrained_words=tmp_path / "half.bin", random_state=5).fit(
        texts
    )
    assert (model.word_vectors_.unit_vectors[::2] * pretrained.unit_vectors).sum(axis=1).mean() > 0.9
    token_coverage = np.isin(" ".join(texts).split(), trained.words[::2]).mean()
    model.save(tmp_path / "model")
    assert Word2Vec.load(tmp_path / "model").pretrained_coverage_ == pytest.approx(
        (0.5, token_coverage), abs=0.01
    )


def test_incompatible_pretrained_words_are_rejected(word_model, texts):
    with pytest.raises(ValueError, match=r"20 dimensions.*has 100"):
        Doc2Vec(vector_size=100, pretrained_words=word_model.word_vectors_).fit(texts)
    with pytest.raises(ValueError, match="train_words=True"):
        Doc2Vec(vector_size=20, pretrained_words=word_model.word_vectors_).fit(texts)


def test_load_rejects_model_of_other_estimator_class(word_model, tmp_path):
    word_model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="Word2Vec"):
        Doc2Vec.load(tmp_path / "model")


def test_word_commands_match_python_api(cli, texts, word_model, tmp_path):
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    options = "texts.txt", "--lines", "--architecture", "skipgram", "--vector-size", 20, "--sample", 0
    cli("train", *options, "-o", "model")
    nearest = cli("words", "model", "t0w1 - t0w2 + t1w2", "--json", "-k", 3).rows
    assert [tuple(row.values()) for row in nearest] == word_model.word_vectors_.solve("t0w1 - t0w2 + t1w2", 3)
    assert cli("words", "model", "--odd-one-out", "t0w1", "t2w1", "t0w2").out == "t2w1\n"
    cli("words", "model", "-o", "words.bin")
    assert float(cli("words", "words.bin", "--similarity", "t0w1 t0w1").out) == 1
    assert "t0w1" in cli("words", "model", "t0w1x", status=1).err
    assert "100.0%" in cli("train", *options, "-o", "warm", "--pretrained-words", "words.bin").err
    cli("infer", "model", "texts.txt", "--lines", "-o", "means.npy")
    assert_array_equal(np.load("means.npy"), word_model.transform(texts))
