"""Window models compared with gensim's and fastText's, on IMDb."""

import peer_client
from common import PEER_PARAMS, compile_kernels, load_labelled_corpus, print_row
from measurement import measure_time

from docembed import Doc2Vec, Word2Vec, WordVectors
from docembed.evaluation.analogies import evaluate_analogies
from docembed.evaluation.word_pairs import evaluate_word_pairs

LOSSES = ("negative-sampling", "hierarchical-softmax")
CASES = [f"{name}:{LOSSES[0]}:{epochs}" for name, epochs in (("cbow", 5), ("skipgram", 5), ("dbow+words", 2))]
CASES += [
    f"{name}:{LOSSES[1]}:1" for name in ("cbow", "skipgram", "dm", "dbow+words")
]  # 1 epoch: gensim is slow


def format_word_quality(vectors, corpora_directory):
    analogies = evaluate_analogies(vectors, corpora_directory / "questions-words.txt", max_words=30_000)[-1]
    pairs = evaluate_word_pairs(vectors, corpora_directory / "wordsim353.tsv")
    return f"{100 * analogies.accuracy:.1f} / {pairs.spearman:.2f}"


def compare_training(texts, corpora_directory, case):
    architecture, loss, epochs = case.split(":")
    model_class = Word2Vec if architecture in ("cbow", "skipgram") else Doc2Vec
    architecture_params = (
        {"train_words": True} if architecture == "dbow+words" else {"architecture": architecture}
    )
    model = model_class(loss=loss, epochs=int(epochs), **PEER_PARAMS, **architecture_params)
    compile_kernels(model)
    seconds, _ = measure_time(lambda: model.fit(texts))
    peer = peer_client.train_gensim(texts, architecture, int(epochs), hierarchical_softmax=loss == LOSSES[1])
    word_vector_sets = model.word_vectors_, WordVectors(peer.words, peer.word_vectors)
    ratio = f"{peer.seconds / seconds:.1f}x"
    print_row(
        case,
        seconds,
        peer.seconds,
        ratio,
        *(format_word_quality(vectors, corpora_directory) for vectors in word_vector_sets),
    )
    return model.word_vectors_


def compare_evaluation(vectors, questions_path):
    seconds, scores = measure_time(
        lambda: evaluate_analogies(WordVectors(vectors.words, vectors.vectors), questions_path), 3
    )
    peer = peer_client.evaluate_gensim_analogies(vectors.words, vectors.vectors, questions_path)
    correct_counts = scores[-1].correct, peer.correct_count
    print_row(
        "all analogies, and correct counts",
        seconds,
        peer.seconds,
        f"{peer.seconds / seconds:.1f}x",
        *correct_counts,
    )


def benchmark_fasttext(texts, corpora_directory, architecture):
    peer = peer_client.train_fasttext(texts, architecture, 5)
    vectors = WordVectors(peer.words, peer.word_vectors)
    print_row(
        f"fastText {architecture}, 5 epochs",
        peer.seconds,
        "",
        "",
        format_word_quality(vectors, corpora_directory),
        "",
    )


def main(corpora_directory, _temporary_directory, cases):
    texts = load_labelled_corpus(corpora_directory, "imdb").fit
    print_row("case", "fit", "gensim", "ratio", "analogies / WordSim-353", "gensim")
    for case in cases or [*CASES, "defaults", "fasttext:cbow", "fasttext:skipgram"]:
        if case == "defaults":
            for model in (Doc2Vec(), Word2Vec()):
                print_row(
                    model,
                    "",
                    "",
                    "",
                    format_word_quality(model.fit(texts).word_vectors_, corpora_directory),
                    "",
                )
            continue
        if case.startswith("fasttext:"):
            benchmark_fasttext(texts, corpora_directory, case.removeprefix("fasttext:"))
            continue
        vectors = compare_training(texts, corpora_directory, case)
        if case == CASES[0]:
            compare_evaluation(vectors, corpora_directory / "questions-words.txt")
