"""What the classifier reads from a document."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from docembed.kernels.thread_pool import ThreadPool
from docembed.model.model import Model
from docembed.text.corpus import Corpus
from docembed.text.tokenizer import Tokens
from docembed.text.vocabulary import Vocabulary
from docembed.training.architecture import Material
from docembed.utils.arrays import Floats, normalize_rows

_TOKENS_PER_TASK = 1 << 15  # small, since encoding takes about 50 bytes for each token
_HALF_CONTENT_COUNT = 5


@dataclass(frozen=True)
class Features:
    vectors: Floats  # unit rows, or zeros
    terms: Any  # a CSR array of 1 + log(count), for words and word pairs
    content: (
        Floats  # for each document, the norm of its distinct terms' weights: in the model, and in `terms`
    )


def omit_unknown_words(model: Model) -> Model:
    """The hashed vectors of unknown words are noise to a classifier."""
    return replace(model, unknown_weight=0.0)


def count_terms(vocabulary: Vocabulary, tokens: Tokens, pool: ThreadPool) -> Any:
    from scipy.sparse import vstack

    encode_part = vocabulary.create_ngram_encoder(tokens.words)

    def count_part(part: Corpus) -> Any:
        bags, counts = encode_part(part).bags(ThreadPool(1))
        return to_csr_array(bags, 1 + np.log(counts))

    parts = pool.map(count_part, tokens.corpus.split_documents(max(_TOKENS_PER_TASK, len(vocabulary) // 8)))
    return parts[0] if len(parts) == 1 else vstack(parts, format="csr")


def extract_features(
    model: Model, vocabulary: Vocabulary, terms: Any, idf: Floats, tokens: Tokens, pool: ThreadPool
) -> Features:
    """`terms` is the result of `count_terms` for `vocabulary` and `tokens`."""
    material = Material(model.vocabulary.encode(tokens, pool), pool)
    vectors = normalize_rows(model.embed(tokens, pool, encode=lambda: material))
    known_terms = to_csr_array(*material.bags)
    content = [
        _measure_content(known_terms, model.vocabulary, model.linear_weights),
        _measure_content(terms, vocabulary, idf),
    ]
    return Features(vectors, terms, np.column_stack(content))


def to_csr_array(bags: Corpus, values: Floats) -> Any:
    from scipy.sparse import csr_array

    # SciPy would copy the ids to int64 to match int64 offsets.
    offsets = bags.offsets.astype(np.int32) if len(bags.ids) < 1 << 31 else bags.offsets
    return csr_array((values, bags.ids, offsets), (len(bags), bags.size))


def replace_values(matrix: Any, values: Floats) -> Any:
    """A CSR array that shares the indices of `matrix`, which SciPy's methods would copy and sort."""
    return type(matrix)((values, matrix.indices, matrix.indptr), matrix.shape)


def binarize(matrix: Any) -> Any:
    return replace_values(matrix, np.ones_like(matrix.data))


def compute_inverse_norms(squared_norms: Floats) -> Floats:
    """0 for a norm of 0."""
    inverse: Floats = np.divide(
        1, np.sqrt(squared_norms), np.zeros_like(squared_norms), where=squared_norms > 0
    )
    return inverse


def _measure_content(matrix: Any, vocabulary: Vocabulary, weights: Floats) -> Floats:
    """Repeating a term adds no content, and a term that was rare in training adds little."""
    weights = weights * (vocabulary.counts / (vocabulary.counts + _HALF_CONTENT_COUNT)).astype(np.float32)
    norms: Floats = np.sqrt(binarize(matrix) @ np.square(weights))
    return norms
