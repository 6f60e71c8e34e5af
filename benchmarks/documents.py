"""Paragraph vectors compared with gensim's, at the same vector size and epoch count."""

import operator
from functools import partial

import peer_client
from common import PEER_PARAMS, compile_kernels, format_quality, load_labelled_corpus, print_row
from measurement import measure_time

from docembed import Doc2Vec

CASES = [
    "20news:dbow:auto",
    "imdb:dbow:auto",
    "imdb:dbow:hierarchical-softmax",
    "imdb:dm:auto",
    "20news:dm:auto",
]
SCHEDULES = [(2, 1), (2, 2), (3, 2), (5, 2), (10, 2)]  # epochs of training, and of refinement


def compare_with_gensim(corpora_directory, case):
    name, architecture, loss = case.split(":")
    corpus = load_labelled_corpus(corpora_directory, name)
    model = Doc2Vec(loss=loss, architecture=architecture, epochs=10, **PEER_PARAMS)
    compile_kernels(model)
    repeat_count = 3 if architecture == "dbow" else 1
    fit_seconds, train_vectors = measure_time(lambda: model.fit_transform(corpus.fit), repeat_count)
    seconds, test_vectors = measure_time(lambda: model.transform(corpus.test), repeat_count)
    sample_texts = corpus.test[:1000]
    peer = peer_client.train_gensim(
        corpus.fit,
        architecture,
        10,
        hierarchical_softmax=loss == "hierarchical-softmax",
        inference_batches=[corpus.test, sample_texts],
    )
    (peer_seconds, peer_test_vectors), (peer_unbatched_seconds, _) = peer.inferences
    unbatched_seconds = measure_time(lambda: [model.transform([text]) for text in sample_texts], 3)[0]
    print_row(
        case,
        *(fit_seconds, peer.seconds, f"{peer.seconds / fit_seconds:.1f}x"),
        *(seconds, peer_seconds, f"{peer_seconds / seconds:.1f}x"),
        *(unbatched_seconds, f"{peer_unbatched_seconds / unbatched_seconds:.1f}x"),
        *(
            format_quality(corpus, train_vectors, test_vectors),
            format_quality(corpus, peer.document_vectors, peer_test_vectors),
        ),
    )
    if case == "imdb:dbow:auto":
        print_time_to_quality(corpus, corpus.score(peer.document_vectors, peer_test_vectors), peer.seconds)


def print_time_to_quality(corpus, target, peer_seconds):
    """Lengthen the schedule until accuracy and P@10 both reach gensim's after 10 epochs."""
    for epochs, refine in SCHEDULES:
        model = Doc2Vec(epochs=epochs, refine=refine, **PEER_PARAMS)
        seconds, train_vectors = measure_time(partial(model.fit_transform, corpus.fit), 3)
        quality = corpus.score(train_vectors, model.transform(corpus.test))
        cells = seconds, peer_seconds, f"{peer_seconds / seconds:.1f}x", "{:.2%} / {:.2%}".format(*quality)
        print_row(f"{epochs=}, {refine=}", *cells)
        if all(map(operator.ge, quality, target, strict=True)):
            return


def main(corpora_directory, _temporary_directory, cases):
    fit_columns, transform_columns = ("fit_transform", "gensim", "ratio"), ("transform", "gensim", "ratio")
    print_row("case", *fit_columns, *transform_columns, "ms, one a call", "ratio", "quality", "gensim")
    for case in cases or CASES:
        compare_with_gensim(corpora_directory, case)
