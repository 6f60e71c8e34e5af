import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.utils import estimator_checks, get_tags

from docembed import Doc2Vec, DocembedWarning
from docembed_losses import NegativeSampling


def create_estimator(**settings):
    return Doc2Vec(**{"vector_size": 20, "epochs": 5} | settings)


def test_fit_transform_equals_fit_then_transform(fitted, texts):
    vectors = create_estimator().fit_transform(texts)
    assert_array_equal(vectors, fitted.transform(texts))
    assert (vectors.shape, vectors.dtype) == ((240, 20), np.float32)
    assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)


def test_vector_is_independent_of_batch(factbook):
    texts = [row["text"] for row in factbook]
    model = Doc2Vec(epochs=3)
    together = model.fit_transform(texts)
    alone = np.vstack([model.transform([text]) for text in texts[::10]])
    assert_allclose(alone, together[::10], atol=1e-5)
    assert model.transform(texts[:1]).tobytes() == alone[0].tobytes()


@pytest.mark.parametrize(
    "convert",
    [
        iter,
        tuple,
        np.array,
        lambda t: [x.split() for x in t],
        lambda t: pd.Series(t, index=range(720, 0, -3)),
    ],
)
def test_any_iterable_matches_list_input(fitted, texts, convert):
    assert_array_equal(create_estimator().fit_transform(convert(texts)), fitted.transform(texts))


def test_random_state_determines_vectors(fitted, texts):
    assert not np.allclose(
        create_estimator(random_state=1).fit_transform(texts), fitted.transform(texts), atol=0.01
    )
    first, second = (
        create_estimator(random_state=np.random.RandomState(3)).fit_transform(texts) for _ in "ab"
    )
    assert_array_equal(first, second)


def test_norm_parameter_scales_vectors(fitted, texts):
    raw = create_estimator(norm=None).fit_transform(texts)
    assert_allclose(raw / np.linalg.norm(raw, axis=1, keepdims=True), fitted.transform(texts), atol=1e-6)
    assert_allclose(np.abs(create_estimator(norm="l1").fit_transform(texts)).sum(axis=1), 1, rtol=1e-5)


def test_transform_does_not_truncate_long_document(fitted):
    first, second = fitted.transform(["c1 " * 10_000 + word * 10_000 for word in ("t0w1 ", "t1w1 ")])
    assert first @ second < 0.9


def test_empty_input_and_empty_documents(fitted):
    assert fitted.transform([]).shape == (0, 20)
    with pytest.warns(DocembedWarning, match="2 of 3 .*position 0, position 2"):
        assert fitted.transform(["", "c1", "zebra"]).any(axis=1).tolist() == [False, True, False]


def test_three_short_documents_fit_with_one_warning():
    with pytest.warns(DocembedWarning, match="more text") as warning_records:
        vectors = Doc2Vec().fit_transform(["the red fox", "the blue hen", "green frog"])
    assert len(warning_records) == 1
    assert vectors.any(axis=1).all()


def test_unreachable_min_count_is_rejected():
    with pytest.raises(ValueError, match=r"min_count=5.*highest count is 1\b"):
        Doc2Vec(min_count=5).fit(["red fox", "blue hen"])


@pytest.mark.parametrize("loss", ["softmax", "hierarchical-softmax", "negative-sampling", "sampled-softmax"])
@pytest.mark.filterwarnings("ignore:Training with")
@pytest.mark.parametrize("learning_rate", [1e6, 1e30])
def test_extreme_learning_rate_gives_finite_vectors_or_error(texts, loss, learning_rate):
    try:
        is_valid = np.isfinite(
            create_estimator(loss=loss, learning_rate=learning_rate).fit_transform(texts)
        ).all()
    except ValueError as error:
        is_valid = f"learning_rate={learning_rate}" in str(error)
    assert is_valid


def test_divergent_learning_rate_warns(texts):
    with pytest.warns(DocembedWarning, match="learning_rate=10"):
        create_estimator(learning_rate=10).fit(texts)


def test_set_params_sets_nested_loss_parameters():
    assert create_estimator(loss="negative-sampling").set_params(loss__negatives=3).loss == NegativeSampling(
        negatives=3
    )
    with pytest.raises(ValueError, match="no setting 'negatives'"):
        create_estimator().set_params(loss__negatives=3)


def test_exhausted_iterator_and_invalid_tokenizer_are_rejected(texts):
    with pytest.raises(ValueError, match="only once"):
        make_union(create_estimator(), create_estimator()).fit(iter(texts))
    with pytest.raises(ValueError, match="list of tokens"):
        create_estimator(tokenizer=str.lower).fit(texts)


def test_initial_softmax_loss_equals_unigram_entropy(texts):
    model = create_estimator(loss="softmax", weighting="count", min_count=1, learning_rate=1e-9).fit(texts)
    frequencies = np.unique(" ".join(texts).split(), return_counts=True)[1] / (240 * 40)
    assert model.loss_curve_.dtype == np.float64
    assert_allclose(model.loss_curve_, [-frequencies @ np.log(frequencies)] * 5, rtol=1e-5)


@pytest.mark.parametrize(
    "setting",
    [
        {"vector_size": 0}, {"vector_size": 2.5}, {"epochs": 0}, {"epochs": "many"}, {"min_count": -1},
        {"sample": float("nan")}, {"learning_rate": 0}, {"weighting": "bm25"}, {"norm": "max"},
        {"ngram_range": (2, 1)}, {"ngram_range": 2}, {"max_features": 0}, {"n_jobs": 0}, {"loss": "hinge"},
        {"loss": NegativeSampling}, {"architecture": "lstm"}, {"stop_words": "french"}, {"tokenizer": 3},
        {"stemmer": "klingon"}, {"random_state": -1},
    ],
)  # fmt: skip
def test_error_names_invalid_parameter(texts, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        create_estimator(**setting).fit(texts)


def test_vocabulary_is_ranked_by_frequency(texts):
    vocabulary = (
        create_estimator(ngram_range=(1, 2), stop_words=["c1"], max_features=200).fit(texts).vocabulary_
    )
    assert list(vocabulary.values()) == list(range(200))
    assert vocabulary["c2"] == 0
    assert "c1" not in vocabulary
    assert "c2 c2" in vocabulary


def test_clone_is_unfitted_and_equal(texts):
    model = create_estimator(loss=NegativeSampling(negatives=2), stop_words=["c1"]).fit(texts)
    copy = clone(model)
    assert copy.get_params() == model.get_params()
    assert not hasattr(copy, "vocabulary_")
    with pytest.raises(NotFittedError):
        copy.transform(texts)


@pytest.mark.parametrize(
    "check",
    ["no_attributes_set_in_init", "parameters_default_constructible", "get_params_invariance", "set_params"],
)
def test_sklearn_checks_without_numeric_input_pass(check):
    getattr(estimator_checks, f"check_{check}")("Doc2Vec", Doc2Vec())


def test_tags_match_tfidf_vectorizer():
    tags, expected_tags = get_tags(Doc2Vec()), get_tags(TfidfVectorizer())
    assert tags.input_tags == expected_tags.input_tags
    assert not tags.target_tags.required


def test_parallel_grid_search_matches_serial(texts, labels):
    pipeline, grid = (
        make_pipeline(create_estimator(), LogisticRegression()),
        {"doc2vec__vector_size": [2, 16]},
    )
    serial, parallel = (
        GridSearchCV(pipeline, grid, cv=3, n_jobs=n_jobs, scoring="neg_log_loss").fit(texts, labels)
        for n_jobs in (1, 2)
    )
    assert_allclose(parallel.cv_results_["mean_test_score"], serial.cv_results_["mean_test_score"], rtol=1e-5)
    assert (parallel.predict(texts) == labels).mean() > 0.95


def test_feature_union(fitted, texts):
    union = make_union(create_estimator(), TfidfVectorizer())
    assert_allclose(union.fit_transform(texts).toarray()[:, :20], fitted.transform(texts))
    assert union.get_feature_names_out()[0] == "doc2vec__doc2vec0"


def test_column_transformer_with_pandas_output(fitted, texts):
    table = pd.DataFrame({"text": texts, "year": 2024}, index=range(500, 740))
    columns = make_column_transformer((create_estimator(), "text"), remainder="passthrough").set_output(
        transform="pandas"
    )
    for result in (columns.fit_transform(table), columns.transform(table)):
        assert list(result.index) == list(table.index)
        assert list(result.columns[-2:]) == ["doc2vec__doc2vec19", "remainder__year"]
        assert_array_equal(result.iloc[:, :20], fitted.transform(texts))
    with pytest.raises(ValueError, match="not as \\['text'\\]"):
        make_column_transformer((create_estimator(), ["text"])).fit(table)


def test_pickle_and_joblib(texts, tmp_path):
    model = create_estimator(ngram_range=(1, 2), loss="hierarchical-softmax")
    expected = model.fit_transform(texts)
    joblib.dump(model, tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), joblib.load(tmp_path / "model", mmap_mode="r")):
        assert_array_equal(copy.transform(texts), expected)


def test_documents_are_not_routable_metadata():
    routing = Doc2Vec().get_metadata_routing()
    assert routing.fit.requests == routing.partial_fit.requests == {"tags": None}
    assert routing.transform.requests == {}


def test_subclass_may_add_and_hide_parameters(fitted, texts):
    class Subclass(Doc2Vec):
        def __init__(self, *, extra=1, epochs=5):
            super().__init__(vector_size=20, epochs=epochs)
            self.extra = extra

    assert_array_equal(clone(Subclass(extra=2)).fit_transform(texts), fitted.transform(texts))


@pytest.mark.parametrize("settings", [{}, {"loss": "hierarchical-softmax"}, {"architecture": "dm"}], ids=str)
def test_resolved_defaults_give_the_same_model_as_auto(texts, settings):
    model = Doc2Vec(vector_size=20, **settings)
    expected, plan = model.fit_transform(texts), model.model_.plan
    resolved = {
        name: getattr(plan, name) for name in ("epochs", "min_count", "sample", "learning_rate", "weighting")
    }
    model.set_params(refine=plan.refine_epochs, loss=model.model_.loss.name, **resolved)
    assert_array_equal(model.fit_transform(texts), expected)


def test_textbook_objective_has_no_bias_and_no_penalty(texts):
    estimator = Doc2Vec(loss="softmax", weighting="textbook", epochs=2, learning_rate=1e-9).fit(texts)
    model = estimator.model_
    assert_allclose(estimator.loss_curve_, np.log(len(estimator.vocabulary_)), rtol=1e-5)
    assert model.plan.document_penalty == model.plan.refine_epochs == model.plan.sample == 0
    assert not model.network.objective.row_penalties.any()


def test_documents_may_be_passed_by_keyword(fitted, texts):
    expected = fitted.transform(texts)
    assert_array_equal(fitted.transform(raw_documents=texts), expected)
    assert_array_equal(clone(fitted).fit_transform(raw_documents=texts), expected)


def test_min_count_does_not_fall_to_one_on_a_large_corpus():
    with pytest.raises(ValueError, match="min_count=2"):
        Doc2Vec().fit(f"a{number} b{number}" for number in range(6000))


@pytest.mark.parametrize(
    ("name", "replacement"), [("wv", "word_vectors_"), ("dv", "tag_vectors_"), ("infer_vector", "transform")]
)
def test_gensim_attribute_names_its_replacement(fitted, name, replacement):
    with pytest.raises(AttributeError, match=replacement):
        getattr(fitted, name)


def test_gensim_idioms_are_named(fitted, texts):
    with pytest.raises(TypeError, match="k=3"):
        fitted.word_vectors_.most_similar("c1", topn=3)
    with pytest.warns(DocembedWarning, match=r"transform\(\[tokens\]\)"):
        clone(fitted).fit([text.split() for text in texts]).transform(["c1", "c2", "c3"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"refine": -1}, "refine is -1"), ({"refine": 2, "architecture": "dm"}, "refine=2 needs")],
)
def test_invalid_refine_is_named(texts, settings, message):
    with pytest.raises(ValueError, match=message):
        Doc2Vec(**settings).fit(texts)
