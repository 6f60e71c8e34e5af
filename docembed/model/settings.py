"""The settings that a user requests. `defaults` resolves those that are "auto"."""

from dataclasses import dataclass
from typing import Literal

from docembed.errors import Parameter, SettingError
from docembed.training.architecture import Architecture
from docembed.training.loss import Loss
from docembed.training.plan import MAX_VECTOR_SIZE, MAX_WINDOW
from docembed.training.registry import get_registry
from docembed.training.weighting import WEIGHTINGS
from docembed.utils.validation import check_number

Auto = Literal["auto"]

VECTOR_SIZE = 256
_MAX_NGRAM_LENGTH = 8


@dataclass(frozen=True)
class Settings:
    architecture: str = "dbow"
    loss: str | Loss = "auto"
    vector_size: int = VECTOR_SIZE
    epochs: int | Auto = "auto"
    min_count: int | Auto = "auto"
    window: int = 5
    sample: float | Auto = "auto"
    learning_rate: float | Auto = "auto"
    weighting: str = "auto"
    train_words: bool = False
    ngram_range: tuple[int, int] = (1, 1)
    max_features: int | None = None
    norm: str | None = "l2"
    random_state: int = 0
    refine: int | Auto = "auto"

    def __post_init__(self) -> None:
        check_number("vector_size", self.vector_size, 1, MAX_VECTOR_SIZE, whole=True)
        check_number("window", self.window, 1, MAX_WINDOW, whole=True)
        check_number("random_state", self.random_state, 0, whole=True)
        for name, minimum, whole in (
            ("epochs", 1, True),
            ("min_count", 0, True),
            ("sample", 0, False),
            ("refine", 0, True),
        ):
            if getattr(self, name) != "auto":
                check_number(name, getattr(self, name), minimum, whole=whole)
        if self.learning_rate != "auto":
            check_number("learning_rate", self.learning_rate, 1e-12, 1e30)
        if self.max_features is not None:
            check_number("max_features", self.max_features, 1, whole=True)
        _check_choice("weighting", self.weighting, ("auto", *WEIGHTINGS, "textbook"))
        _check_choice("norm", self.norm, ("l2", "l1", None))
        _check_choice("train_words", self.train_words, (True, False))
        if not isinstance(self.ngram_range, tuple | list) or len(self.ngram_range) != 2:
            raise SettingError(f"ngram_range is {self.ngram_range!r}. Give a pair, such as (1, 2).")
        min_length, max_length = self.ngram_range
        check_number("The start of ngram_range", min_length, 1, _MAX_NGRAM_LENGTH, whole=True)
        check_number("The end of ngram_range", max_length, min_length, _MAX_NGRAM_LENGTH, whole=True)
        if not self.is_plain_dbow and max_length > 1:
            dbow, unigrams = Parameter("architecture", "dbow"), Parameter("ngram_range", (1, 1))
            raise SettingError("N-grams need ", dbow, " without word training. Use ", unigrams, ".")
        if self.refine not in ("auto", 0) and self.architecture != "dbow":
            dbow = Parameter("architecture", "dbow")
            raise SettingError(
                Parameter("refine", self.refine), " needs ", dbow, ". Use ", Parameter("refine", 0), "."
            )
        self.get_loss()

    @property
    def is_plain_dbow(self) -> bool:
        """Whether every example is a whole document, so that no example is a window."""
        return not (self.get_architecture().windows or self.train_words)

    def get_architecture(self) -> type[Architecture]:
        return get_registry().get_architecture(str(self.architecture))

    def get_loss(self) -> Loss:
        if isinstance(self.loss, Loss):
            return self.loss
        if not isinstance(self.loss, str):
            raise SettingError(f"loss is {self.loss!r}. Give a loss's name, or an instance of its class.")
        default = "sampled-softmax" if self.is_plain_dbow else "negative-sampling"
        return get_registry().get_loss(default if self.loss == "auto" else self.loss)()


def _check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise SettingError(f"{name} is {value!r}. Choose from: {', '.join(map(repr, choices))}.")
