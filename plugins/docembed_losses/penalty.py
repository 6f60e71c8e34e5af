"""The L2 penalty on output rows."""

import numpy as np

from docembed.plugin import Doubles, Floats, check_number

_THRESHOLD_FREQUENCY = 8e-6  # above this frequency, a word's penalty per occurrence decays
_REFERENCE_VOCABULARY_SIZE = 50_000


def check_penalty(strength: float | None) -> None:
    if strength is not None:
        check_number("penalty", strength, 0)


def compute_row_penalties(strength: float, frequencies: Doubles) -> Floats:
    """The L2 coefficient per occurrence: `strength` for rare words, a constant total per epoch for others.

    It depends only on `frequencies`, not on the size of the batch or the corpus.
    """
    # N-grams enlarge the vocabulary and lower every frequency.
    threshold = _THRESHOLD_FREQUENCY * min(1, _REFERENCE_VOCABULARY_SIZE / len(frequencies))
    return (strength / (1 + frequencies / threshold)).astype(np.float32)
