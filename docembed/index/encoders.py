"""Encoders map passages and queries to vectors. Ingestion and search use a model only through them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

from docembed.backends.selection import DEFAULT_DEVICE, create_backend
from docembed.errors import EmptyVocabularyError
from docembed.index.storage.snapshot import Snapshot
from docembed.index.tokenized_passages import TokenizedPassages
from docembed.kernels.thread_pool import ThreadPool
from docembed.model.model import Model
from docembed.model.settings import Settings
from docembed.utils.arrays import Floats, normalize_rows

_MAX_SINGLETON_TERMS = 10_000
if TYPE_CHECKING:
    from docembed.backends.base import Backend

_HALF_WEIGHT_TOKEN_COUNT = 20_000  # a model trained on this many tokens has a `vector_weight` of 0.5


class Encoder(Protocol):
    """Each vector has unit length, or is zero if the encoder knows no term of its text."""

    @property
    def vector_weight(self) -> float:
        """From 0 to 1: the factor on the vector scores in hybrid ranking."""

    def encode_query(self, query: str) -> Floats: ...

    def encode_passages(self, passages: TokenizedPassages) -> Floats: ...


@dataclass(frozen=True)
class ComputeOptions:
    """Where passages are trained on and embedded, and whether progress is shown."""

    backend: Backend | None = None  # None for `device`, on this machine
    show_progress: bool = False
    device: object = DEFAULT_DEVICE

    def get_backend(self, thread_pool: ThreadPool) -> Backend:
        return self.backend or create_backend(self.device, thread_pool)


_LOCAL = ComputeOptions()


@dataclass(frozen=True)
class ModelEncoder:
    """The encoder of a docembed model."""

    model: Model
    compute: ComputeOptions = _LOCAL

    @property
    def vector_weight(self) -> float:
        return self.model.token_count / (self.model.token_count + _HALF_WEIGHT_TOKEN_COUNT)

    def encode_query(self, query: str) -> Floats:
        with ThreadPool(1, uses_blas=not self.model.is_linear) as thread_pool:
            vector: Floats = normalize_rows(self.model.embed(self.model.tokenizer([query]), thread_pool))[0]
        return vector

    def encode_passages(self, passages: TokenizedPassages) -> Floats:
        backend, tokenizer = self.compute.get_backend(passages.thread_pool), self.model.tokenizer
        dataset = backend.load(passages.tokenize_with(tokenizer), tokenizer)
        return normalize_rows(backend.embed(dataset, self.model, self.compute.show_progress))


def get_encoder(snapshot: Snapshot, compute: ComputeOptions = _LOCAL) -> Encoder | None:
    """None until the index has a model."""
    return ModelEncoder(snapshot.model, compute) if snapshot.model else None


def fit_passages(
    passages: TokenizedPassages, settings: Settings, compute: ComputeOptions
) -> tuple[Model, Floats]:
    """Train a model on `passages`, and return it with their unit vectors."""
    from docembed.fitting import fit_model

    backend = compute.get_backend(passages.thread_pool)
    dataset = backend.load(passages.tokens, passages.tokenizer)
    try:
        model = fit_model(dataset, settings, backend, compute.show_progress)
    except EmptyVocabularyError:
        if settings.min_count != "auto":
            raise
        # No word repeats, as in a list of part numbers. Keyword search must still work.
        settings = replace(settings, min_count=1, max_features=_MAX_SINGLETON_TERMS)
        model = fit_model(dataset, settings, backend, compute.show_progress)
    return model, normalize_rows(backend.embed(dataset, model, compute.show_progress))
