"""What the scikit-learn transformers on raw text share."""

import os
from collections.abc import Iterable
from dataclasses import fields, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted, check_random_state

from docembed.backends.base import Backend, Dataset
from docembed.backends.cpu import CpuBackend
from docembed.backends.selection import create_backend, create_embedding_backend, serialize_device
from docembed.errors import SettingError
from docembed.estimators.document_stream import DocumentStream, warn_if_token_list
from docembed.estimators.migration_hints import accept_raw_documents, create_hint_property
from docembed.fitting import fit_model, update_model
from docembed.kernels.thread_pool import ThreadPool
from docembed.model.model import Model, warn_zero_vectors
from docembed.model.pretrained import Coverage
from docembed.model.serialization import load_model, load_word_vectors, save_model
from docembed.model.settings import Settings
from docembed.model.word_vectors import WordVectors
from docembed.text.documents import Split, Text
from docembed.text.tokenizer import Tokenizer, resolve_stop_words
from docembed.utils.arrays import Doubles, Floats
from docembed.utils.atomic_write import StrPath


class TextEmbedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    _embeds_documents: ClassVar[bool]
    _parameters_after_0_1: ClassVar[dict[str, Any]]  # the values that keep an older pickle's behavior
    _fitted_on_token_lists = False
    model_: Model
    # scikit-learn treats any parameter not named X as routable metadata.
    _UNROUTED: ClassVar = {"raw_documents": UNUSED}
    __metadata_request__fit = __metadata_request__partial_fit = __metadata_request__transform = _UNROUTED

    wv = create_hint_property("word_vectors_")
    dv = docvecs = create_hint_property("transform(texts), or tag_vectors_ after fit(texts, tags=...)")
    infer_vector = create_hint_property("transform([document])[0]")
    build_vocab = train = create_hint_property("fit(texts), or partial_fit(texts) to continue")

    def fit(self, raw_documents: Iterable[Text], y: object = None, *, tags: Any = None) -> Self:
        """`tags` has a tag, or several, for each document. `y` is ignored."""
        with ThreadPool(self.n_jobs) as pool:
            self._fit(raw_documents, tags, pool)
        return self

    def fit_transform(self, raw_documents: Iterable[Text], y: object = None, *, tags: Any = None) -> Floats:
        """The same as `fit(X).transform(X)`, reading the documents only once."""
        with ThreadPool(self.n_jobs) as pool:
            return self._embed(*self._fit(raw_documents, tags, pool))

    def partial_fit(self, raw_documents: Iterable[Text], y: object = None, *, tags: Any = None) -> Self:
        """Learn from more documents, and add their new words. Earlier vectors stay comparable.

        The first call is `fit`. After an error the model is unchanged.
        """
        if "model_" not in vars(self):
            return self.fit(raw_documents, tags=tags)
        documents, tokenizer = DocumentStream(raw_documents), self.model_.tokenizer
        if (self.stemmer, resolve_stop_words(self.stop_words)) != (tokenizer.stemmer, tokenizer.stop_words):
            raise SettingError("partial_fit cannot change stemmer or stop_words. Restore them, or call fit.")
        with ThreadPool(self.n_jobs) as pool:
            backend = create_backend(self.device, pool)
            dataset = backend.load(tokenizer(documents.read(), pool), tokenizer)
            self.model_ = update_model(
                self.model_,
                dataset,
                self._get_settings(),
                backend,
                self.verbose,
                documents.resolve_tags(tags),
            )
        return self

    def transform(self, raw_documents: Iterable[Text]) -> Floats:
        """One float32 row for each document. A document with no known word gets zeros, and a warning."""
        model = self._fitted_model
        if self._fitted_on_token_lists:
            warn_if_token_list(raw_documents)
        with ThreadPool(self.n_jobs, uses_blas=not model.is_linear) as pool:
            backend = create_embedding_backend(self.device, pool)
            return self._embed(*self._load_dataset(DocumentStream(raw_documents), model.tokenizer, backend))

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "device": serialize_device(self.device)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(self._parameters_after_0_1 | state)

    def set_params(self, **params: Any) -> Self:
        """It also takes a loss's own settings, such as `loss__negatives`, for grid searches."""
        loss_params = {
            name.removeprefix("loss__"): value for name, value in params.items() if name.startswith("loss__")
        }
        super().set_params(**{name: value for name, value in params.items() if not name.startswith("loss__")})
        if loss_params:
            params = self.get_params(deep=False)
            loss = Settings(
                self.architecture, params["loss"], train_words=params.get("train_words", False)
            ).get_loss()
            if unknown := loss_params.keys() - vars(loss).keys():
                raise SettingError(f"{loss} has no setting {min(unknown)!r}.")
            self.loss = replace(loss, **loss_params)
        return self

    def save(self, path: StrPath) -> None:
        """Write one file, atomically and without pickle."""
        save_model(self._fitted_model, path)

    @classmethod
    def load(cls, path: StrPath, tokenizer: Split | None = None) -> Self:
        """Read a saved model. One that was fitted with a custom tokenizer needs that tokenizer again."""
        model, estimator = load_model(path, tokenizer), cls()
        estimator._check_architecture(model.settings)
        stored = vars(model.settings) | {
            "tokenizer": tokenizer,
            "stop_words": sorted(model.tokenizer.stop_words) or None,
            "stemmer": model.tokenizer.stemmer,
        }
        estimator.set_params(**{name: stored[name] for name in estimator.get_params() if name in stored})
        estimator.model_ = model
        return estimator

    @property
    def vocabulary_(self) -> dict[str, int]:
        """Each term's rank by frequency."""
        return self._fitted_model.vocabulary.term_ids

    @property
    def loss_curve_(self) -> Doubles:
        """The mean loss in each epoch, for a unit of target weight."""
        return np.array(self._fitted_model.loss_curve)

    @property
    def word_vectors_(self) -> WordVectors:
        return self._fitted_model.word_vectors

    @property
    def tag_vectors_(self) -> WordVectors:
        """For each tag, the mean direction of its documents' vectors."""
        return self._fitted_model.tag_vectors

    @property
    def pretrained_coverage_(self) -> Coverage | None:
        """The shares of the vocabulary, and of the text, that `pretrained_words` covered."""
        return self._fitted_model.coverage

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = []
        return tags

    @property
    def _fitted_model(self) -> Model:
        if "model_" not in vars(self):  # the check alone takes a tenth of a small call
            check_is_fitted(self, "model_")
        return self.model_

    @property
    def _n_features_out(self) -> int:
        return self._fitted_model.plan.vector_size

    def _store_parameters(self, parameters: dict[str, Any]) -> None:
        self.__dict__.update({name: parameters[name] for name in parameters if name != "self"})

    def _check_architecture(self, settings: Settings) -> None:
        if settings.get_architecture().embeds_documents != self._embeds_documents:
            class_name = "Word2Vec" if self._embeds_documents else "Doc2Vec"
            raise SettingError(
                f"The architecture {settings.architecture!r} belongs to {class_name}. Use that class."
            )

    def _get_settings(self) -> Settings:
        params = vars(self).copy()  # `get_params` would lack those that a subclass does not expose
        if not isinstance(self.random_state, Integral):
            params["random_state"] = check_random_state(self.random_state).randint(2**31 - 1)
        settings = Settings(
            **{field.name: params[field.name] for field in fields(Settings) if field.name in params}
        )
        self._check_architecture(settings)
        return settings

    def _fit(self, raw_documents: Iterable[Text], tags: Any, pool: ThreadPool) -> tuple[Dataset, Backend]:
        settings = self._get_settings()
        tokenizer = Tokenizer(self.tokenizer, resolve_stop_words(self.stop_words), self.stemmer)
        pretrained = self.pretrained_words
        if isinstance(pretrained, str | os.PathLike):
            pretrained = load_word_vectors(pretrained)
        elif not isinstance(pretrained, WordVectors | None):
            raise SettingError(
                f"pretrained_words is {pretrained!r:.60}. Give a file's path, or `WordVectors`."
            )
        documents = DocumentStream(raw_documents)
        dataset, backend = self._load_dataset(documents, tokenizer, create_backend(self.device, pool))
        self.model_ = fit_model(
            dataset, settings, backend, self.verbose, pretrained, documents.resolve_tags(tags)
        )
        self._fitted_on_token_lists = documents.has_token_lists
        return dataset, backend

    def _embed(self, dataset: Dataset, backend: Backend) -> Floats:
        vectors = backend.embed(dataset, self.model_, self.verbose)
        warn_zero_vectors(vectors)
        return vectors

    def _load_dataset(
        self, documents: DocumentStream, tokenizer: Tokenizer, backend: CpuBackend
    ) -> tuple[Dataset, Backend]:
        if documents.is_dask_collection and type(backend) is CpuBackend:
            from docembed.backends.dask import connection, loading

            if cluster := connection.find_backend():
                return loading.tokenize_collection(cluster.scheduler, documents.source, tokenizer), cluster
        return backend.load(tokenizer(documents.read(), backend.pool), tokenizer), backend


for _name in ("transform", "fit_transform"):
    setattr(TextEmbedder, _name, accept_raw_documents(getattr(TextEmbedder, _name)))
