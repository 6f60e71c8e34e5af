"""Starting from word vectors that were trained elsewhere."""

from typing import NamedTuple

import numpy as np

from docembed.errors import Parameter, SettingError
from docembed.model.word_vectors import WordVectors
from docembed.text.vocabulary import Vocabulary
from docembed.training.architecture import Architecture
from docembed.utils.arrays import Floats, Longs


class Coverage(NamedTuple):
    """The shares of a model's words, and of its corpus's tokens, that had a pretrained vector."""

    words: float
    tokens: float


def match_pretrained(
    pretrained: WordVectors, vocabulary: Vocabulary, architecture: Architecture
) -> tuple[Longs, Floats, Coverage]:
    """The terms that have a pretrained vector, and those vectors."""
    pretrained_size, vector_size = pretrained.vectors.shape[1], architecture.plan.vector_size
    if pretrained_size != vector_size:
        raise SettingError(
            f"Pretrained words have {pretrained_size} dimensions; the model has {vector_size}. Set ",
            Parameter("vector_size", pretrained_size),
            ".",
        )
    if not architecture.trains_words:
        raise SettingError(
            "Plain PV-DBOW has no word vectors to start from. Set ", Parameter("train_words", True), "."
        )
    row_of_term = {
        term: row
        for term, name in enumerate(vocabulary.names)
        if (row := pretrained.find_row(name)) is not None
    }
    if not row_of_term:
        raise SettingError("None of the corpus's words has a pretrained vector. Check the language and file.")
    terms, counts = np.array(list(row_of_term)), vocabulary.counts
    coverage = Coverage(len(terms) / len(vocabulary), float(counts[terms].sum() / counts.sum()))
    return terms, pretrained.vectors[list(row_of_term.values())], coverage
