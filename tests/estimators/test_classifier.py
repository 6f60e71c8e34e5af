import datetime
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils import estimator_checks

from docembed import Doc2Vec, Doc2VecClassifier, DocembedError, DocembedWarning, Word2Vec
from docembed.classification.classifier import compute_score_shares
from docembed.kernels.thread_pool import ThreadPool
from docembed.model.container import pack_container, unpack_container

pytestmark = pytest.mark.filterwarnings("ignore:Good vectors need")


def generate_noisy_corpus(count, seed, shares=(1 / 3,) * 3):
    """Short texts in which a word comes from the class's 300 words with probability 0.25."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, count, p=shares)
    topics = np.where(rng.random((count, 24)) < 0.25, labels[:, None], rng.integers(3, size=(count, 24)))
    words = 300 * topics + rng.integers(300, size=topics.shape)
    return [" ".join(f"w{word}" for word in row) for row in words], labels


@pytest.fixture(scope="module")
def noisy():
    return generate_noisy_corpus(1500, 0)


@pytest.fixture(scope="module")
def classifier(noisy):
    return Doc2VecClassifier().fit(*noisy)


@pytest.fixture(scope="module")
def frozen(fitted):
    return FrozenEstimator(fitted)


def test_probabilities_are_calibrated(classifier):
    texts, labels = generate_noisy_corpus(5000, 1)
    probabilities = classifier.predict_proba(texts)
    confidence, is_correct = probabilities.max(axis=1), classifier.predict(texts) == labels
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert 0.55 < is_correct.mean() == classifier.score(texts, labels) < 0.9
    assert np.abs(np.bincount((10 * confidence).astype(int), confidence - is_correct)).sum() / 5000 < 0.05


def test_little_known_content_gives_low_confidence(texts, labels):
    classifier = Doc2VecClassifier().fit(texts, labels)
    word = classifier.explain(texts[0])[0][0]
    full, single, repeated, unknown, empty = classifier.predict_proba(
        [texts[0], word, f"{word} " * 99, "qq", ""]
    )
    assert full.max() > 0.95
    assert single.argmax() == full.argmax()
    assert repeated.max() == pytest.approx(single.max(), abs=0.1)
    assert single.max() < 0.9
    np.testing.assert_allclose([unknown, empty], [np.bincount(labels) / len(labels)] * 2, rtol=1e-5)
    assert classifier.explain("qq") == []
    assert classifier.predict([]).shape == (0,)


def test_unlabelled_texts_improve_accuracy(factbook):
    rows = [factbook[row] for row in np.random.default_rng(0).permutation(len(factbook))]
    table = pd.DataFrame(rows)
    train, test = table[:1800], table[1800:]
    labels = train.topic.where(train.groupby("topic").cumcount() < 1)
    labelled = train[labels.notna()]
    baseline = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC()).fit(
        labelled.text, labelled.topic
    )
    accuracy = Doc2VecClassifier().fit(train.text, labels).score(test.text, test.topic)
    assert accuracy > baseline.score(test.text, test.topic) + 0.05
    assert (
        accuracy > Doc2VecClassifier().fit(labelled.text, labelled.topic).score(test.text, test.topic) + 0.05
    )


@pytest.mark.parametrize(
    "vectorizer",
    [
        None,
        Doc2Vec(vector_size=20, epochs=2, ngram_range=(1, 2), norm=None),
        Word2Vec(vector_size=9, epochs=1),
    ],
)
def test_explanation_sums_to_log_odds(noisy, vectorizer):
    texts, labels = noisy
    classifier = Doc2VecClassifier(vectorizer).fit(texts[:600], labels[:600])
    fitted = classifier.classifier_
    for text in (texts[0], f"{texts[-1]} {texts[-1][:30]} unknown", "w5"):
        logits = np.log(classifier.predict_proba([text])[0])
        contrast = np.where(logits == logits.max(), 1, -1 / 2)
        content = fitted._extract_features(fitted.model.tokenizer([text]), ThreadPool(1)).content
        bias = compute_score_shares(content, fitted.weights.full_content).item() * fitted.weights.intercepts
        words, weights = zip(*classifier.explain(text), strict=True)
        assert sum(weights) == pytest.approx(contrast @ (logits - bias), abs=1e-4)
        assert list(weights) == sorted(weights, reverse=True)
        assert set(words) <= set(text.split()) - {"unknown"}


def test_iterative_vectorizer_predicts_but_cannot_explain(texts, labels):
    classifier = Doc2VecClassifier(Doc2Vec(vector_size=20, epochs=3, refine=0)).fit(texts, labels)
    assert classifier.score(texts, labels) > 0.95
    with pytest.raises(DocembedError, match="refine='auto'"):
        classifier.explain(texts[0])


@pytest.mark.parametrize(
    "classes",
    [
        ["b", "a"],
        [7, -1],
        [True, False],
        [1.5, 0.0],
        [1, "a"],
        [(1, 2), (1, 3)],
        [datetime.date(2020, 1, 1), "x"],
    ],
    ids=str,
)
def test_label_types_are_preserved(texts, labels, frozen, classes):
    expected = [classes[label % 2] for label in labels]
    missing = [None, np.nan, pd.NA, pd.NaT, "", " "]
    classifier = Doc2VecClassifier(frozen).fit(texts, missing + expected[6:])
    predictions = pickle.loads(pickle.dumps(classifier)).predict(texts).tolist()
    assert predictions == expected
    assert list(map(type, predictions)) == list(map(type, expected))
    assert classifier.score(texts, missing + expected[6:]) == 1


@pytest.mark.parametrize("dtype", ["Int64", "float32", "category", "string", object])
def test_pandas_columns_are_read_by_position(texts, labels, frozen, dtype):
    table = pd.DataFrame({"text": texts, "label": pd.Series(labels).astype(dtype)}).iloc[::-1]
    table["label"] = table.label.where(table.index > 20)
    assert Doc2VecClassifier(frozen).fit(table.text, table[["label"]]).score(table.text, table.label) == 1


def test_single_example_classes_are_predicted():
    texts = ["my invoice is wrong", "the app crashes on start", "reset my password"]
    classifier = Doc2VecClassifier().fit(iter(texts), ["billing", "bug", "login"])
    assert classifier.predict(["wrong invoice", "it crashes", "password"]).tolist() == [
        "billing",
        "bug",
        "login",
    ]


def test_label_variants_are_named(texts, frozen):
    with pytest.warns(DocembedWarning, match="'Spam' and 'spam '"):
        Doc2VecClassifier(frozen).fit(texts[:3], ["Spam", "spam ", "ham"])


@pytest.mark.parametrize(
    ("labels", "params", "message"),
    [
        (["a", "a", None], {}, "only one class, 'a'"),
        ([None, np.nan, ""], {}, "No document is labelled"),
        (None, {}, "y is None"),
        ("abc", {}, "one label for each"),
        ([["a"], ["b"], []], {}, "position 0"),
        (np.eye(3), {}, "one label for each"),
        ([0, 1], {}, "3 documents, but 2 labels"),
        (range(2000), {}, "look like ids"),
        ([0, 1, 1], {"class_weight": {2: 1}}, "key 2"),
        ([0, 1, 1], {"class_weight": {1: -1}}, r"class_weight\[1\]"),
        ([0, 1, 1], {"class_weight": "balance"}, "'balanced'"),
        ([0, 1, 1], {"vectorizer": TfidfVectorizer()}, "Give a Doc2Vec"),
    ],
)
def test_invalid_input_names_cause(labels, params, message):
    with pytest.raises(DocembedError, match=message):
        Doc2VecClassifier(**params).fit(["a b", "b c", "c d"], labels)


def test_class_and_sample_weights_raise_recall():
    texts, labels = generate_noisy_corpus(900, 0, (0.75, 0.15, 0.1))
    test_texts, test_labels = generate_noisy_corpus(900, 1)

    def compute_recall(class_weight=None, sample_weight=None):
        classifier = Doc2VecClassifier(class_weight=class_weight).fit(texts, labels, sample_weight)
        return classifier.score(test_texts, test_labels, sample_weight=test_labels == 2)

    baseline = compute_recall()
    assert compute_recall("balanced") > baseline + 0.1
    assert compute_recall({2: 10}) > baseline + 0.1
    assert compute_recall(sample_weight=np.where(labels == 2, 10, 1)) > baseline


def test_zero_sample_weight_equals_missing_label(texts, labels, frozen):
    is_kept = np.arange(len(texts)) % 3 > 0
    weighted = Doc2VecClassifier(frozen).fit(texts, np.where(is_kept, labels, 99), 5.0 * is_kept)
    masked = Doc2VecClassifier(frozen).fit(texts, np.where(is_kept, labels, np.nan))
    np.testing.assert_array_equal(weighted.predict_proba(texts), masked.predict_proba(texts))
    with pytest.raises(DocembedError, match="sample_weight"):
        weighted.fit(texts, labels, -1.0 * is_kept)


def test_results_do_not_depend_on_threads_or_batches(noisy, classifier):
    texts, expected = noisy[0], classifier.predict_proba(noisy[0])
    np.testing.assert_array_equal(Doc2VecClassifier(n_jobs=1).fit(*noisy).predict_proba(texts), expected)
    np.testing.assert_allclose(classifier.predict_proba(texts[5:6]), expected[5:6], atol=1e-5)


def test_vectorizer_is_cloned_unless_frozen(texts, labels, fitted, frozen):
    vectorizer = Doc2Vec(vector_size=8, epochs=1)
    Doc2VecClassifier(vectorizer).fit(texts, labels)
    assert not hasattr(vectorizer, "model_")
    model = clone(Doc2VecClassifier(frozen)).fit(texts[:50], labels[:50]).classifier_.model
    assert model.input_vectors is fitted.model_.input_vectors
    with pytest.raises(NotFittedError):
        Doc2VecClassifier(FrozenEstimator(vectorizer)).fit(texts, labels)


def test_model_selection(texts, labels, frozen):
    classifier = Doc2VecClassifier(Doc2Vec(epochs=2))
    search = GridSearchCV(classifier, {"vectorizer__vector_size": [8, 16]}, cv=2, scoring="neg_log_loss")
    assert search.fit(texts, labels).best_estimator_.score(texts, labels) > 0.95
    partial = [str(label) if row % 2 else None for row, label in enumerate(labels)]
    assert cross_val_score(Doc2VecClassifier(frozen), texts, partial, cv=KFold(2)).min() > 0.95
    with sklearn.config_context(enable_metadata_routing=True):
        routed = (
            Doc2VecClassifier(frozen)
            .set_fit_request(sample_weight=True)
            .set_score_request(sample_weight=False)
        )
        assert cross_val_score(routed, texts, labels, cv=2, params={"sample_weight": labels + 1}).min() > 0.95


@pytest.mark.parametrize(
    "check",
    [
        "no_attributes_set_in_init",
        "parameters_default_constructible",
        "get_params_invariance",
        "set_params",
        "estimator_cloneable",
        "estimator_repr",
        "estimators_unfitted",
        "mixin_order",
        "valid_tag_types",
        "do_not_raise_errors_in_init_or_set_params",
    ],
)
def test_sklearn_checks_without_numeric_input_pass(check):
    getattr(estimator_checks, f"check_{check}")("Doc2VecClassifier", Doc2VecClassifier())


def test_file_and_joblib_round_trip(noisy, classifier, tmp_path):
    texts = noisy[0][:50]
    classifier.save(path := tmp_path / "model")
    joblib.dump(classifier, tmp_path / "pickle")
    for loaded in (Doc2VecClassifier.load(path), joblib.load(tmp_path / "pickle", mmap_mode="r")):
        np.testing.assert_array_equal(loaded.predict_proba(texts), classifier.predict_proba(texts))
        np.testing.assert_array_equal(loaded.classes_, classifier.classes_, strict=True)
        assert loaded.explain(texts[0]) == classifier.explain(texts[0])
    assert len(Doc2Vec.load(path).transform(texts)) == 50


def test_invalid_files_are_rejected(texts, fitted, frozen, classifier, tmp_path):
    fitted.save(path := tmp_path / "model")
    with pytest.raises(DocembedError, match="no classifier"):
        Doc2VecClassifier.load(path)
    with pytest.raises(DocembedError, match="joblib"):
        Doc2VecClassifier(frozen).fit(texts[:2], [(1,), (2,)]).save(path)
    classifier.save(path)
    header, arrays = unpack_container(path.read_bytes(), "model")
    del header["checksums"]
    for key in (key for key in arrays if key.startswith("classifier_")):
        path.write_bytes(pack_container(header, arrays | {key: arrays[key][:-1]}))
        with pytest.raises(DocembedError, match="damaged"):
            Doc2VecClassifier.load(path)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [(np.array(["a", "b", np.nan]), "'nan'"), ([0, 1, -1], "-1"), ([0.0, 1.0, -1.0], "-1.0")],
)
def test_missing_markers_are_named(texts, frozen, labels, expected):
    with pytest.warns(DocembedWarning, match=f"learned as classes: {expected}. If"):
        Doc2VecClassifier(frozen).fit(texts[:3], labels)


def test_explain_reports_list_of_texts(texts, frozen):
    classifier = Doc2VecClassifier(frozen).fit(texts[:2], [-1, 1])  # these labels cause no warning
    with pytest.warns(DocembedWarning, match=r"not explain\(\[text\]\)"):
        assert classifier.explain(texts[:1]) == []
    assert classifier.explain(texts[0].split())
