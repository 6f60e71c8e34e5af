"""`Doc2VecClassifier()` against other classifiers: accuracy, calibration, time, memory and the chart.

A case is CORPUS, CORPUS:METHOD,METHOD, `labels` for the chart, or `growth`.
"""

from pathlib import Path

import numpy as np
import peer_client
import peers
from common import THREAD_COUNT, compile_kernels, load_labelled_corpus, print_row
from measurement import measure_memory, measure_time
from quality import COLORS, MINILM_MAX_DOCUMENTS, TITLES
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer
from sklearn.svm import LinearSVC

from docembed import Doc2Vec, Doc2VecClassifier
from docembed.evaluation.baselines import NbSvm
from docembed.evaluation.classification import Split
from docembed.testing import generate_topic_corpus

METHODS = ["docembed", "TF-IDF", "NB-SVM", "fastText", "MiniLM"]
LABELS_PER_CLASS = [5, 20, 100, 500]
CALIBRATION_BINS = 15
CHART_PATH = Path(__file__).parent.parent / "docs" / "labels.png"


def create_estimator(method, texts, max_ngram_length=2):
    if method == "docembed":
        return Doc2VecClassifier(n_jobs=THREAD_COUNT)
    if method == "MiniLM":
        encoder = FunctionTransformer(lambda batch: peers.embed_with_minilm(batch, [])[0])
        return make_pipeline(encoder, Normalizer(), LogisticRegression(alpha=0.1, max_iter=300))
    options = {"sublinear_tf": True, "ngram_range": (1, max_ngram_length), "min_df": max_ngram_length}
    if peers.is_chinese(texts):
        options |= {"tokenizer": peers.tokenize_multilingual, "token_pattern": None}
    return make_pipeline(TfidfVectorizer(**options), NbSvm() if method == "NB-SVM" else LinearSVC())


def compute_calibration_error(estimator, corpus):
    """The expected calibration error of the predicted class's probability."""
    probabilities = estimator.predict_proba(corpus.test)
    confidence = probabilities.max(axis=1)
    is_correct = estimator.classes_[probabilities.argmax(axis=1)] == corpus.test_labels
    bins = np.minimum((CALIBRATION_BINS * confidence).astype(int), CALIBRATION_BINS - 1)
    return np.abs(np.bincount(bins, confidence - is_correct)).sum() / len(bins)


def measure_method(method, corpus):
    """Return the accuracy, calibration error, seconds to fit, seconds to predict, and GB."""
    texts = corpus.fit[: len(corpus.labels)]
    if method == "fastText":
        peer = peer_client.classify_with_fasttext(texts, corpus.labels, corpus.test)
        accuracy = corpus.score_predictions(peer.predictions)
        return f"{100 * accuracy:.2f}", "", peer.seconds, peer.prediction_seconds, peer.memory_gb

    def run_estimator():
        estimator = create_estimator(method, texts)
        data = (corpus.fit, corpus.pad_labels()) if method == "docembed" else (texts, corpus.labels)
        fit_seconds, _ = measure_time(lambda: estimator.fit(*data))
        prediction_seconds, predictions = measure_time(lambda: estimator.predict(corpus.test))
        error = f"{compute_calibration_error(estimator, corpus):.3f}" if method == "docembed" else ""
        return f"{100 * corpus.score_predictions(predictions):.2f}", error, fit_seconds, prediction_seconds

    cells, memory_gb = measure_memory(run_estimator)
    return *cells, f"{memory_gb:.3f}"


def measure_label_curve(corpus, title):
    """Return each method's accuracy at each of LABELS_PER_CLASS. The other texts are unlabelled."""
    rng, labels = np.random.default_rng(0), np.array(corpus.labels)
    class_rows = [rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    curves = {"docembed": [], "TF-IDF": [], "NB-SVM": []}
    for label_count in LABELS_PER_CLASS:
        rows = np.concatenate([members[:label_count] for members in class_rows])
        texts, partial_labels = [corpus.fit[row] for row in rows], np.full(len(corpus.fit), None)
        partial_labels[rows] = labels[rows]
        classifier = create_estimator("docembed", texts).fit(corpus.fit, partial_labels)
        # Few labels give few repeated pairs, so TF-IDF is better with words alone.
        estimators = [classifier] + [
            create_estimator(method, texts, 1).fit(texts, labels[rows]) for method in list(curves)[1:]
        ]
        for curve, estimator in zip(curves.values(), estimators, strict=True):
            curve.append(100 * corpus.score_predictions(estimator.predict(corpus.test)))
        error = compute_calibration_error(classifier, corpus)
        print_row(title, label_count, *(curve[-1] for curve in curves.values()), f"{error:.3f}")
    return curves


def plot_label_curves(results):
    from matplotlib.figure import Figure

    figure = Figure((2.3 * len(results), 2.9), layout="constrained")
    for axes, (title, curves) in zip(figure.subplots(1, len(results)), results.items(), strict=True):
        for method, accuracies in curves.items():
            axes.plot(LABELS_PER_CLASS, accuracies, "o-", color=COLORS.get(method, "#2fa568"), label=method)
        axes.set(xscale="log", title=title, xlabel="labels per class")
        axes.set_xticks(LABELS_PER_CLASS, LABELS_PER_CLASS)
        axes.minorticks_off()
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("accuracy, %")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(CHART_PATH, dpi=110)


def measure_growth(corpus):
    """Ten times the rows, and ten times the classes: each class is divided by the texts' lengths."""
    rows = np.random.default_rng(0).permutation(len(corpus.labels))
    for row_share, divisor in ((0.1, 1), (1, 1), (1, 10)):
        subset = rows[: int(row_share * len(rows))]
        labels = [f"{corpus.labels[row]} {len(corpus.fit[row]) % divisor}" for row in subset]
        resized = Split([corpus.fit[row] for row in subset], labels, corpus.test, corpus.test_labels)
        for method in METHODS[:2]:
            print_row(len(subset), len(set(labels)), method, *measure_method(method, resized)[2:])


def main(corpora_directory, _temporary_directory, cases):
    compile_kernels(Doc2Vec())
    Doc2VecClassifier().fit(*generate_topic_corpus(3000))
    for case in cases or [*TITLES, "labels", "growth"]:
        if case == "labels":
            print_row("corpus", "labels per class", *METHODS[:3], "calibration error")
            plot_label_curves(
                {
                    title: measure_label_curve(load_labelled_corpus(corpora_directory, name), title)
                    for name, title in TITLES.items()
                }
            )
        elif case == "growth":
            print_row("rows", "classes", "method", "fit", "predict", "GB")
            measure_growth(load_labelled_corpus(corpora_directory, "r8"))
        else:
            name, _, methods = case.partition(":")
            corpus = load_labelled_corpus(corpora_directory, name)
            print_row("corpus", "method", "accuracy", "calibration error", "fit", "predict", "GB")
            for method in methods.split(",") if methods else METHODS:
                if method != "MiniLM" or len(corpus.fit) + len(corpus.test) <= MINILM_MAX_DOCUMENTS:
                    print_row(TITLES[name], method, *measure_method(method, corpus))
