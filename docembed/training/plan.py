"""The resolved hyperparameters with which a model is trained and used. `Tuning` describes most of them."""

import math
from dataclasses import dataclass, fields

from docembed.utils.validation import check_number

MAX_VECTOR_SIZE, MAX_WINDOW, _MAX_INFERENCE_STEPS = 10_000, 1_000, 1_000
MAX_WHITENED_SIZE = 1024  # dimensions; the work grows with their cube


@dataclass(frozen=True)
class Plan:
    vector_size: int
    epochs: int
    min_count: int
    window: int
    sample: float
    lightest: float
    weighting: str
    train_words: bool
    learning_rate: float
    damping: float
    word_damping: float
    document_penalty: float
    inference_rate: float
    inference_steps: int
    seed: int
    whitening: float = 0.0
    refine_epochs: int = 0

    def __post_init__(self) -> None:
        """Kernels do not check these values, which may come from a file or a plugin."""
        for field in fields(self):
            if field.type in (int, float):
                check_number(
                    field.name,
                    getattr(self, field.name),
                    0,
                    1e30 if field.type is float else math.inf,
                    whole=field.type is int,
                )
        check_number("vector_size", self.vector_size, 1, MAX_VECTOR_SIZE)
        check_number("whitening", self.whitening, 0, 0.5 * (self.vector_size <= MAX_WHITENED_SIZE))
        check_number("window", self.window, 1, MAX_WINDOW)
        check_number("inference_steps", self.inference_steps, 1, _MAX_INFERENCE_STEPS)
