"""The n-gram model on IMDb, with the test texts held out and, as in the published record, trained on."""

from common import THREAD_COUNT, load_labelled_corpus, print_row
from measurement import measure_memory, measure_time

from docembed import Doc2Vec
from docembed_losses import SampledSoftmax


def create_model():
    return Doc2Vec(
        ngram_range=(1, 3), vector_size=512, epochs=20, loss=SampledSoftmax(samples=768), n_jobs=THREAD_COUNT
    )


def main(corpora_directory, _temporary_directory, cases):
    corpus = load_labelled_corpus(corpora_directory, "imdb")
    print_row("test texts", "seconds", "GB", "quality")
    for protocol in cases or ["unseen", "seen"]:

        def embed_corpus(protocol=protocol):
            model = create_model().fit(corpus.fit + corpus.test * (protocol == "seen"))
            return model.transform(corpus.fit[: len(corpus.labels)]), model.transform(corpus.test)

        (seconds, vectors), memory_gb = measure_memory(
            lambda embed_corpus=embed_corpus: measure_time(embed_corpus)
        )
        accuracy, precision = corpus.score(*vectors)
        print_row(protocol, seconds, memory_gb, f"{100 * accuracy:.2f} / {100 * precision:.1f}")
