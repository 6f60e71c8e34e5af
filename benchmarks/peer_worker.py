"""python peer_worker.py REQUEST_PATH RESPONSE_PATH

Runs one gensim or fastText request from `peer_client.py` under Python 3.13, without importing docembed.
Timers start after the imports and after the request is loaded.
"""

import pickle
import sys
import tempfile
from pathlib import Path

import fasttext
import numpy as np
from gensim.models import Doc2Vec, KeyedVectors, Word2Vec
from gensim.models.doc2vec import TaggedDocument
from measurement import measure_memory, measure_time
from peer_tokenizer import tokenize_text

_ARCHITECTURES = {
    "dbow": (Doc2Vec, {"dm": 0}),
    "dbow+words": (Doc2Vec, {"dm": 0, "dbow_words": 1}),
    "dm": (Doc2Vec, {"dm": 1}),
    "cbow": (Word2Vec, {"sg": 0}),
    "skipgram": (Word2Vec, {"sg": 1}),
}


def train_gensim(texts, architecture, epochs, hierarchical_softmax, inference_batches, thread_count, options):
    """Train in the faster input mode, selected by a one-epoch trial on a tenth of `texts`."""
    model_class, architecture_options = _ARCHITECTURES[architecture]
    options = architecture_options | {"vector_size": 100, "min_count": 5, "workers": thread_count} | options
    options |= {"hs": 1, "negative": 0} if hierarchical_softmax else {}

    def train_from_lists(texts, epochs):
        corpus = [tokenize_text(text) for text in texts]
        if model_class is Doc2Vec:
            corpus = [TaggedDocument(tokens, [index]) for index, tokens in enumerate(corpus)]
        return model_class(corpus, epochs=epochs, **options)

    def train_from_file(texts, epochs):
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "corpus.txt"
            # gensim skips an empty line, which would shift the indices of all later documents.
            path.write_text("".join((" ".join(tokenize_text(text)) or "_") + "\n" for text in texts), "utf-8")
            return model_class(corpus_file=str(path), epochs=epochs, **options)

    def estimate_seconds(train_model):
        seconds, trial_model = measure_time(lambda: train_model(texts[: len(texts) // 10], 1))
        return seconds + (epochs - 1) * trial_model.total_train_time

    def infer_vectors(batch):
        return measure_time(lambda: np.array([model.infer_vector(tokenize_text(text)) for text in batch]))

    train_model = min(train_from_lists, train_from_file, key=estimate_seconds)
    seconds, model = measure_time(lambda: train_model(texts, epochs))
    return {
        "seconds": seconds,
        "words": model.wv.index_to_key,
        "word_vectors": model.wv.vectors,
        "document_vectors": model.dv.vectors if model_class is Doc2Vec else None,
        "inferences": [infer_vectors(batch) for batch in inference_batches],
    }


def train_fasttext(texts, architecture, epochs, thread_count):
    # maxn=0 disables character n-grams: the same model as docembed's, and fastText's fastest.
    options = {"dim": 100, "epoch": epochs, "minCount": 5, "maxn": 0, "thread": thread_count, "verbose": 0}

    def train_model(path):
        path.write_text("".join(" ".join(tokenize_text(text)) + "\n" for text in texts), "utf-8")
        return fasttext.train_unsupervised(str(path), model=architecture, **options)

    with tempfile.TemporaryDirectory() as directory:
        seconds, model = measure_time(lambda: train_model(Path(directory) / "corpus.txt"))
    return {"seconds": seconds, "words": model.words, "word_vectors": model.get_input_matrix()}


def classify_with_fasttext(texts, labels, test_texts, thread_count):
    # The settings that fastText's tutorial arrives at. Its defaults underfit corpora of this size.
    options = {"lr": 1.0, "epoch": 25, "wordNgrams": 2, "bucket": 200_000, "dim": 50}
    classes = sorted(set(labels))

    def train_model(path):
        lines = (
            f"__label__{classes.index(labels[row])} {' '.join(tokenize_text(texts[row]))}\n"
            for row in np.random.default_rng(0).permutation(len(texts))  # fastText does not shuffle
        )
        path.write_text("".join(lines), "utf-8")
        return fasttext.train_supervised(str(path), thread=thread_count, verbose=0, **options)

    with tempfile.TemporaryDirectory() as directory:
        seconds, model = measure_time(lambda: train_model(Path(directory) / "corpus.txt"))
    prediction_seconds, (names, _) = measure_time(
        lambda: model.predict([" ".join(tokenize_text(text)) for text in test_texts])
    )
    predictions = [classes[int(name.removeprefix("__label__"))] for (name,) in names]
    return {"seconds": seconds, "prediction_seconds": prediction_seconds, "predictions": predictions}


def evaluate_gensim_analogies(words, vectors, questions_path):
    keyed_vectors = KeyedVectors(vectors.shape[1])
    keyed_vectors.add_vectors(words, vectors)
    seconds, (_, sections) = measure_time(lambda: keyed_vectors.evaluate_word_analogies(questions_path))
    return {"seconds": seconds, "correct_count": len(sections[-1]["correct"])}


_HANDLERS = {
    handler.__name__: handler
    for handler in (train_gensim, train_fasttext, classify_with_fasttext, evaluate_gensim_analogies)
}

if __name__ == "__main__":
    request_path, response_path = map(Path, sys.argv[1:])
    with request_path.open("rb") as request_file:
        handler_name, arguments = pickle.load(request_file)
    response, memory_gb = measure_memory(lambda: _HANDLERS[handler_name](**arguments))
    response_path.write_bytes(pickle.dumps(response | {"memory_gb": memory_gb}))
