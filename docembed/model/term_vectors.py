"""Deriving the term vectors of a refined model from the output rows that PV-DBOW trained."""

import numpy as np

from docembed.kernels.rows import allocate_zero_rows, padded
from docembed.kernels.sparse import Bags
from docembed.training.loss import Targets
from docembed.training.network import Network
from docembed.training.refinement import INITIAL_ACCUMULATOR
from docembed.training.state import ParameterState, pad_blocks
from docembed.utils.arrays import Floats

_CHUNK_ROWS = 1 << 12
_RARE_FRACTION, _UNKNOWN_NORM = 0.1, 0.5
_SMALL_VOCABULARY_SIZE, _COMMON_OFFSET = 32, 1e-3


def initialize_term_vectors(network: Network, outputs: Floats, whitening_matrix: Floats) -> ParameterState:
    """Centered, whitened, and scaled to a mean squared norm of 1, weighted by frequency."""
    size, frequencies = outputs.shape[1], network.frequencies.astype(np.float32)
    source = outputs if len(outputs) == network.term_count else _compute_descent_directions(network, outputs)
    rows, mean = allocate_zero_rows(len(source), padded(size)), frequencies @ source
    np.subtract(source, mean, out=rows[:, :size])
    for start in range(0, len(rows) if len(whitening_matrix) else 0, _CHUNK_ROWS):
        chunk = rows[start : start + _CHUNK_ROWS, :size]
        chunk[:] = chunk @ whitening_matrix
    if (mean_square := frequencies @ np.vecdot(rows, rows)) > 0:
        rows /= np.sqrt(mean_square)
        if len(rows) <= _SMALL_VOCABULARY_SIZE:
            # Centered rows sum to zero in a document that has the corpus's term frequencies.
            rows[:, 0] += _COMMON_OFFSET
    else:  # a vocabulary of one term has no variance
        rows[:, 0] = 1
    return ParameterState(rows, np.full(len(rows), INITIAL_ACCUMULATOR, np.float32))


def compute_unknown_weight(vectors: Floats, weights: Floats) -> float:
    """The norm of an unknown word's contribution: half of a rare term's. Terms are sorted by frequency."""
    rare = slice(-max(1, min(int(_RARE_FRACTION * len(vectors)), _CHUNK_ROWS)), None)
    return _UNKNOWN_NORM * float(np.median(weights[rare] * np.linalg.norm(vectors[rare], axis=1)))


def _compute_descent_directions(network: Network, outputs: Floats) -> Floats:
    """For a loss without a row for each term: the direction in which each term moves a zero vector."""
    objective, size = network.objective, outputs.shape[1]
    rows, directions = pad_blocks(outputs, size), np.empty((network.term_count, size), np.float32)
    for start in range(0, network.term_count, _CHUNK_ROWS):
        terms = np.arange(start, min(start + _CHUNK_ROWS, network.term_count), dtype=np.int32)
        targets = Targets(Bags.of_one(terms), np.array([0, len(terms)]), np.zeros(1, np.int64), windows=False)
        hidden = allocate_zero_rows(len(terms), rows.shape[1])
        hidden[:, :size] = objective.inference_start(size)
        directions[terms] = -objective.gradients(
            hidden, rows, objective.prepare(targets, False), False
        ).hidden[:, :size]
    return directions
