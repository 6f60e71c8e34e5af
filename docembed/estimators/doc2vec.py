"""Paragraph vectors as a scikit-learn transformer."""

from collections.abc import Collection

import numpy as np

from docembed.estimators.base import TextEmbedder
from docembed.model.settings import VECTOR_SIZE, Auto
from docembed.model.word_vectors import WordVectors
from docembed.text.documents import Split
from docembed.training.loss import Loss
from docembed.utils.atomic_write import StrPath


class Doc2Vec(TextEmbedder):
    """Learn paragraph vectors from strings or token lists, and infer them for any document.

    Parameters
    ----------
    architecture : "dbow", "dm", "dm-concat", or a plugin's name.
    loss : "sampled-softmax", "negative-sampling", "hierarchical-softmax", "softmax", a plugin's name,
        or a loss object with its own settings. "auto" is the best for the architecture.
    vector_size : The number of dimensions.
    epochs : Passes over the corpus. "auto" makes more of them over less text.
    refine : Epochs of contrastive refinement of PV-DBOW's term vectors, whose weighted sum then embeds a
        document. 0 keeps iterative inference.
    min_count : Terms that occur less often are ignored. "auto" follows the corpus's size.
    window : The most neighbours on each side of a word, where the architecture has windows.
    sample : Words above this share of the corpus count for less. 0 turns that off.
    learning_rate : AdaGrad's starting rate. "auto" asks the loss.
    weighting : "tfidf" weighs a term by sqrt(count) x idf ** 0.75; "count" by its count. "textbook" also
        removes the L2 penalties and the fixed biases.
    train_words : PV-DBOW also trains word vectors, by skip-gram, in the documents' space.
    pretrained_words : A word2vec file or `WordVectors` to start from.
    ngram_range, max_features, tokenizer, stop_words, norm : As in `TfidfVectorizer`.
    stemmer : A Snowball language, such as "english". By default, words are not stemmed.
    random_state : One seed gives one result, on any number of threads.
    n_jobs : Threads. By default all usable cores, or a joblib worker's share of them.
    device : "cpu" for the compiled kernels; "cuda", or any `torch.device`, for the PyTorch back end.
    verbose : Show progress bars on standard error.
    """

    _embeds_documents = True
    _parameters_after_0_1 = {"refine": 0, "device": "cpu"}  # noqa: RUF012

    def __init__(
        self,
        *,
        architecture: str = "dbow",
        loss: str | Loss = "auto",
        vector_size: int = VECTOR_SIZE,
        epochs: int | Auto = "auto",
        refine: int | Auto = "auto",
        min_count: int | Auto = "auto",
        window: int = 5,
        sample: float | Auto = "auto",
        learning_rate: float | Auto = "auto",
        weighting: str = "auto",
        train_words: bool = False,
        pretrained_words: WordVectors | StrPath | None = None,
        ngram_range: tuple[int, int] = (1, 1),
        max_features: int | None = None,
        tokenizer: Split | None = None,
        stop_words: str | Collection[str] | None = None,
        stemmer: str | None = None,
        norm: str | None = "l2",
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        device: object = "cpu",
        verbose: bool = False,
    ) -> None:
        self._store_parameters(locals())
