"""`Doc2Vec()` against the baselines on every labelled corpus: quality, time, memory and the chart."""

from pathlib import Path

import numpy as np
import peer_client
import peers
from common import compile_kernels, load_labelled_corpus, print_row, read_rows
from measurement import measure_memory, measure_time
from sklearn.preprocessing import normalize

from docembed import Doc2Vec

TITLES = {
    "imdb": "IMDb",
    "20news": "20 Newsgroups",
    "r8": "Reuters R8",
    "agnews-test": "AG News",
    "thucnews-titles": "THUCNews",
}
# gensim's best known settings for each corpus, at 100 dimensions.
GENSIM_PARAMS = {"imdb": {"epochs": 10}, "20news": {"epochs": 40, "sample": 1e-4}}
GENSIM_SHORT_TEXT_PARAMS = {"epochs": 40, "min_count": 2}
MINILM_MAX_DOCUMENTS = 10_000
COLORS = {
    "docembed": "#1f5fc4",
    "gensim": "#d9485f",
    "TF-IDF": "#5b6472",
    "LSA": "#2fa568",
    "MiniLM": "#c98a12",
}
CHART_PATH = Path(__file__).parent.parent / "docs" / "quality.png"


def iter_methods(name, train_texts, test_texts):
    """Yield (method name, function). Each function returns ((seconds, (train, test vectors)), GB)."""

    def run_gensim():
        params = GENSIM_PARAMS.get(name, GENSIM_SHORT_TEXT_PARAMS)
        peer = peer_client.train_gensim(train_texts, "dbow", inference_batches=[test_texts], **params)
        inference_seconds, test_vectors = peer.inferences[0]
        return (peer.seconds + inference_seconds, (peer.document_vectors, test_vectors)), peer.memory_gb

    def measure_method(embed_texts):
        return measure_memory(lambda: measure_time(lambda: embed_texts(train_texts, test_texts)))

    yield "docembed", lambda: measure_method(peers.embed_with_docembed)
    yield "gensim", run_gensim
    yield "TF-IDF", lambda: measure_method(peers.embed_with_tfidf)
    yield "LSA", lambda: measure_method(peers.embed_with_lsa)
    if len(train_texts) + len(test_texts) <= MINILM_MAX_DOCUMENTS:
        yield "MiniLM", lambda: measure_method(peers.embed_with_minilm)


def compare_methods(corpora_directory, name):
    corpus, results = load_labelled_corpus(corpora_directory, name), {}
    for method, run_method in iter_methods(name, corpus.fit, corpus.test):
        (seconds, vectors), memory_gb = run_method()
        accuracy, precision = (100 * fraction for fraction in corpus.score(*vectors))
        print_row(TITLES[name], method, f"{accuracy:.1f}", f"{precision:.1f}", seconds, memory_gb)
        results[method] = seconds, accuracy, precision
    return results


def evaluate_lee(corpora_directory):
    """Print Pearson's correlation of cosines with human ratings. The rated texts are not trained on."""
    rated, background = (
        read_rows(corpora_directory / "lee.jsonl"),
        read_rows(corpora_directory / "lee-background.jsonl"),
    )
    row_indices = {row["id"]: index for index, row in enumerate(rated)}
    pairs = [
        line.split() for line in (corpora_directory / "lee.similarities.tsv").read_text().splitlines()[1:]
    ]
    for method, run_method in iter_methods(
        "lee", *([row["text"] for row in rows] for rows in (background, rated))
    ):
        (seconds, (_, vectors)), memory_gb = run_method()
        unit_vectors = normalize(vectors)
        cosines = [(unit_vectors @ unit_vectors.T)[row_indices[a], row_indices[b]] for a, b, _ in pairs]
        print_row(
            "Lee",
            method,
            f"r = {np.corrcoef(cosines, [float(pair[2]) for pair in pairs])[0, 1]:.2f}",
            "",
            seconds,
            memory_gb,
        )


def plot_results(results):
    from matplotlib.figure import Figure

    figure = Figure((2.3 * len(results), 4.6), layout="constrained")
    for column, (name, points) in zip(
        figure.subplots(2, len(results), sharex=True, squeeze=False).T, results.items(), strict=True
    ):
        column[0].set_title(TITLES[name], fontsize=11)
        column[1].set_xlabel("seconds")
        for metric_index, axes in enumerate(column, 1):
            for method, values in points.items():
                marker_size = 90 if method == "docembed" else 45
                axes.scatter(
                    values[0], values[metric_index], marker_size, COLORS[method], label=method, zorder=2
                )
            axes.set(xscale="log", xlim=(0.1, 600), xticks=[1, 10, 100], xticklabels=[1, 10, 100])
            axes.margins(y=0.15)
            axes.grid(alpha=0.25)
            axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("accuracy, %")
    figure.axes[len(results)].set_ylabel("neighbours (P@10), %")
    legend = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=len(legend), frameon=False)
    figure.savefig(CHART_PATH, dpi=110)


def main(corpora_directory, _temporary_directory, cases):
    compile_kernels(Doc2Vec())
    print_row("corpus", "method", "accuracy", "P@10", "seconds", "GB")
    results = {name: compare_methods(corpora_directory, name) for name in cases or TITLES}
    if not cases:
        plot_results(results)
        evaluate_lee(corpora_directory)
