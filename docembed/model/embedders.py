"""The two ways in which a model computes a document's vector."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import compress

import numpy as np

from docembed.kernels.functions import random_bits
from docembed.kernels.jit import dual_helper, tiered_kernel
from docembed.kernels.thread_pool import ThreadPool
from docembed.text.interning import UNKNOWN
from docembed.text.tokenizer import Tokens
from docembed.text.vocabulary import Vocabulary
from docembed.training.architecture import Material
from docembed.training.inference import infer_vectors
from docembed.training.network import Network, Weights
from docembed.training.plan import MAX_VECTOR_SIZE
from docembed.training.weighting import TermWeights
from docembed.utils import spill
from docembed.utils.arrays import Floats, Ids, Longs, normalize_rows, split_offsets
from docembed.utils.progress import ProgressCallback

_CHUNK_ROWS = 1 << 12
_TOKENS_PER_TASK = 1 << 17
_MAX_INTERPRETED_TOKENS = 50_000
_SIGN_OFFSETS = 1 << 18  # part of the model format

Encode = Callable[[], Material]  # returns the documents as term ids


@dataclass(frozen=True)
class IterativeEmbedder:
    """Gradient descent on the document's vector, with all other weights fixed."""

    network: Network
    weights: Weights  # padded
    term_weights: TermWeights
    whitening_matrix: Floats
    norm: str | None

    def embed(
        self, tokens: Tokens, encode: Encode, pool: ThreadPool, report_progress: ProgressCallback
    ) -> Floats:
        feed = self.network.architecture.feed(encode(), self.term_weights)
        vectors = infer_vectors(self.network, self.weights, feed, len(tokens.corpus), pool, report_progress)

        def finish_chunk(start: int) -> None:
            chunk = vectors[start : start + _CHUNK_ROWS]  # in place, since the vectors may be on disk
            if len(self.whitening_matrix):
                chunk[:] = chunk @ self.whitening_matrix
            if self.norm:
                normalize_rows(chunk, self.norm)

        pool.map(finish_chunk, range(0, len(vectors), _CHUNK_ROWS))
        return vectors


@dataclass(frozen=True)
class LinearEmbedder:
    """The weighted mean of the document's term vectors.

    An unknown word adds a vector of signs that its hash selects, unless the document has no known term.
    """

    vocabulary: Vocabulary
    term_vectors: Floats
    term_weights: Floats
    sublinear: bool  # whether a term counts with the square root of its count
    unknown_weight: float
    norm: str | None

    def embed(
        self,
        tokens: Tokens,
        encode: Encode,
        pool: ThreadPool,
        report_progress: ProgressCallback,
        known: tuple[Floats, Floats] | None = None,
    ) -> Floats:
        """`known` has the known terms' weighted sums and total weights, if a device computed them."""
        codes = self._compute_codes(tokens.words)
        codes = np.minimum(codes, UNKNOWN) if known else codes
        inputs = [(tokens.corpus, codes)]
        if self.vocabulary.terms.shape[1] > 1 and not known:  # `codes` then serves only the unknown words
            inputs.append((encode().corpus, np.arange(len(self.vocabulary), dtype=np.int32)))
        shape = len(tokens.corpus), self.term_vectors.shape[1]
        vectors, weight_totals = known or (
            spill.allocate_zeros(shape, np.float32),
            np.zeros(shape[0], np.float32),
        )

        def embed_chunk(documents: slice) -> None:
            sums, totals = vectors[documents], weight_totals[documents]
            for corpus, codes in inputs:
                offsets, counts = (
                    corpus.offsets[documents.start : documents.stop + 1],
                    np.zeros(corpus.size, np.int32),
                )
                _add_vectors(
                    corpus.ids[offsets[0] : offsets[-1]],
                    offsets,
                    codes,
                    counts,
                    *self._parameters,
                    sums,
                    totals,
                )
            sums *= np.divide(1, totals, out=totals, where=totals > 0)[:, None]
            if self.norm:
                normalize_rows(sums, self.norm)
            report_progress(len(sums) / len(vectors))

        task_size = max(_TOKENS_PER_TASK, len(codes), len(self.vocabulary) * (len(inputs) - 1) // 8)
        pool.map(embed_chunk, split_offsets(tokens.corpus.offsets, task_size))
        return vectors

    def _compute_codes(self, words: list[str]) -> Ids:
        """For each word its term id, or UNKNOWN to skip it, or UNKNOWN - 1 - the offset of its signs."""
        word_ids = self.vocabulary.get_word_ids(words)
        codes = self._term_ids.take(word_ids)
        if self.unknown_weight and (is_unknown := word_ids < 0).any():
            encoded = map(str.encode, compress(words, is_unknown.tolist()))
            codes[is_unknown] = UNKNOWN - 1 - np.fromiter(map(zlib.crc32, encoded), np.int64) % _SIGN_OFFSETS
        return codes

    @cached_property
    def _term_ids(self) -> Ids:
        if self.vocabulary.terms.shape[1] == 1:
            return self.vocabulary.unigram_ids
        return np.full(len(self.vocabulary.words) + 1, UNKNOWN, np.int32)

    @cached_property
    def _parameters(self) -> tuple[Floats, Floats, bool, Floats, np.float32]:
        """Read-only views, so that fitted, loaded and memory-mapped models share one compiled kernel."""
        vectors, weights = np.ascontiguousarray(self.term_vectors).view(), self.term_weights.view()
        vectors.flags.writeable = weights.flags.writeable = False
        unknown_scale = np.float32(self.unknown_weight / np.sqrt(vectors.shape[1]))
        return vectors, weights, self.sublinear, _generate_signs(), unknown_scale


@cache
def _generate_signs() -> Floats:
    """Windows of this sequence that start at different offsets are nearly orthogonal."""
    words = random_bits(0, np.arange((_SIGN_OFFSETS + MAX_VECTOR_SIZE) // 64 + 1))  # type: ignore[arg-type]
    signs: Floats = np.unpackbits(np.asarray(words, "<u8").view(np.uint8)).astype(np.float32) * 2 - 1
    signs.flags.writeable = False
    return signs


@dual_helper(lambda total, vector, weight: np.add(total, weight * vector[: len(total)], out=total))
def _add_scaled(total: Floats, vector: Floats, weight: np.float32) -> None:
    for column in range(len(total)):  # vectorized without fused operations, so it rounds as NumPy does
        total[column] += weight * vector[column]


@tiered_kernel(_MAX_INTERPRETED_TOKENS)
def _add_vectors(
    ids: Ids,
    offsets: Longs,
    codes: Ids,
    counts: Ids,
    vectors: Floats,
    weights: Floats,
    sublinear: bool,
    signs: Floats,
    unknown_scale: np.float32,
    sums: Floats,
    totals: Floats,
) -> None:
    """Add each document's weighted vectors to `sums`, and the weights of its known terms to `totals`."""
    for document in range(len(sums)):
        words, total = (
            ids[offsets[document] - offsets[0] : offsets[document + 1] - offsets[0]],
            sums[document],
        )
        for word in words:
            counts[word] += 1
        for word in words:
            if counts[word]:
                code, weight = codes[word], np.float32(counts[word])
                weight, counts[word] = np.sqrt(weight) if sublinear else weight, 0
                if code >= 0:
                    _add_scaled(total, vectors[code], weight * weights[code])
                    totals[document] += weight * weights[code]
                elif code != UNKNOWN:
                    _add_scaled(total, signs[UNKNOWN - 1 - code :], weight * unknown_scale)
