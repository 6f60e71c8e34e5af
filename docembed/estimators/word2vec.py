"""Word vectors as a scikit-learn transformer."""

from collections.abc import Collection

import numpy as np

from docembed.estimators.base import TextEmbedder
from docembed.model.settings import VECTOR_SIZE, Auto
from docembed.model.word_vectors import WordVectors
from docembed.text.documents import Split
from docembed.training.loss import Loss
from docembed.utils.atomic_write import StrPath


class Word2Vec(TextEmbedder):
    """Learn word vectors, as `word_vectors_`. `transform` gives each document their weighted mean.

    `architecture` is "skipgram", "cbow", or a plugin's name. The other parameters are those of `Doc2Vec`.
    """

    _embeds_documents = False
    _parameters_after_0_1 = {"device": "cpu"}  # noqa: RUF012

    def __init__(
        self,
        *,
        architecture: str = "skipgram",
        loss: str | Loss = "auto",
        vector_size: int = VECTOR_SIZE,
        epochs: int | Auto = "auto",
        min_count: int | Auto = "auto",
        window: int = 5,
        sample: float | Auto = "auto",
        learning_rate: float | Auto = "auto",
        weighting: str = "auto",
        pretrained_words: WordVectors | StrPath | None = None,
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
