"""Encoding texts of any length with a pretrained encoder."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, Literal, Protocol

import numpy as np

from docembed.errors import DocembedError, Parameter, SettingError
from docembed.index.storage.schema import EncoderRecord
from docembed.utils.arrays import Floats, normalize_rows

type Task = Literal["query", "document"]

_PROMPT_NAMES = {"query": ("query",), "document": ("document", "passage", "corpus")}
# Part of the index format: an encoder is identified by its vectors for this text.
_PROBE_TEXT = "How do 12 rivers, a bank and the old program change the price of bread? Größe, 河流."
_MAX_TOKEN_LENGTH = 16  # characters, on average; it keeps the splitting of a long text linear
_MAX_PROBE_DISTANCE = 0.03  # between unit vectors; it allows for half precision and other hardware


class SupportsEncode(Protocol):
    def encode(self, texts: list[str], /) -> Any: ...


class PretrainedEncoder:
    """Wraps an object with `encode`, and uses any prompts and token limit of a `SentenceTransformer`."""

    def __init__(self, model: SupportsEncode, name: str | None = None, revision: str | None = None) -> None:
        if isinstance(model, bytes | type) or not callable(getattr(model, "encode", None)):
            raise SettingError(
                Parameter("encoder"),
                f" is {model!r:.60}. Give a sentence-transformers name or directory, or an object with "
                "encode(list[str]).",
            )
        self._model: Any = model
        self._is_sentence_transformer = hasattr(model, "default_prompt_name")  # spares importing its class
        self._name, self._revision = name or type(model).__qualname__, revision
        self._lock = threading.Lock()  # a Hugging Face tokenizer is not thread-safe

    @cached_property
    def record(self) -> EncoderRecord:
        query, document = (self.encode([_PROBE_TEXT], task)[0].tolist() for task in ("query", "document"))
        if len(query) != len(document):
            raise self._create_output_error(f"query vectors of size {len(query)}, not {len(document)}")
        return EncoderRecord(self._name, self._revision, tuple(query), tuple(document))

    def matches(self, record: EncoderRecord) -> bool:
        """Whether this encoder reproduces the vectors of `record`, under any name."""
        actual, expected = (item.query_probe + item.document_probe for item in (self.record, record))
        return len(actual) == len(expected) and bool(
            np.linalg.norm(np.subtract(actual, expected)) <= _MAX_PROBE_DISTANCE
        )

    def encode(self, texts: Sequence[str], task: Task, thread_count: int | None = None) -> Floats:
        """Unit vectors. That of a text above the token limit is the weighted mean of its windows' vectors."""
        with self._lock, _limit_torch_threads(thread_count):
            windows = [self._split_text(text, task) for text in texts]
            vectors = self._encode_windows([window for group in windows for window in group], task)
        vectors *= np.array([max(len(window), 1) for group in windows for window in group])[:, None]
        return normalize_rows(np.add.reduceat(vectors, np.cumsum([0, *map(len, windows[:-1])])))

    def _get_prompt(self, task: Task) -> str:
        prompts = self._model.prompts
        has_task_prompts = any(prompts.get(name) for names in _PROMPT_NAMES.values() for name in names)
        names = _PROMPT_NAMES[task] if has_task_prompts else [self._model.default_prompt_name]
        return next(filter(None, map(prompts.get, names)), "")

    def _split_text(self, text: str, task: Task) -> list[str]:
        if not self._is_sentence_transformer:
            return [text]
        limit = getattr(self._model[0], f"{task}_length", None) or self._model.max_seq_length
        if not isinstance(limit, int):  # it is infinite for static token vectors
            return [text]
        tokenizer, prompt = self._model.tokenizer, self._get_prompt(task)

        def count_tokens(window: str) -> int:
            return len(tokenizer(prompt + window, verbose=False)["input_ids"])

        return list(split_windows(text, count_tokens, limit)) or [text]

    def _encode_windows(self, windows: list[str], task: Task) -> Floats:
        encode = getattr(self._model, f"encode_{task}", self._model.encode)
        if self._is_sentence_transformer:
            encode = partial(encode, prompt=self._get_prompt(task), show_progress_bar=False)
        output = encode(windows)
        try:
            vectors = np.array(output.tolist() if hasattr(output, "detach") else output, np.float32)
        except TypeError, ValueError:
            raise self._create_output_error(f"{output!r:.60}") from None
        if vectors.ndim != 2 or len(vectors) != len(windows) or not vectors.size:
            raise self._create_output_error(f"shape {vectors.shape} for {len(windows)} texts")
        if not np.isfinite(vectors).all():
            raise self._create_output_error("NaN or infinity")
        if "record" in vars(self) and vectors.shape[1] != self.record.vector_size:
            raise self._create_output_error(f"size {vectors.shape[1]} after size {self.record.vector_size}")
        return normalize_rows(vectors)

    def _create_output_error(self, output: str) -> DocembedError:
        return DocembedError(
            f"The encoder {self._name!r} returned {output}. "
            "It must return one vector of finite numbers for each text, all of one size."
        )


@contextmanager
def _limit_torch_threads(thread_count: int | None) -> Iterator[None]:
    if thread_count is None or (torch := sys.modules.get("torch")) is None:
        yield
        return
    previous_count = torch.get_num_threads()
    torch.set_num_threads(min(thread_count, previous_count))
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)


def split_windows(text: str, count_tokens: Callable[[str], int], limit: int) -> Iterator[str]:
    """Consecutive parts of `text` with at most `limit` tokens each, split at a space where one is near."""
    start = 0
    while window := text[start : start + _MAX_TOKEN_LENGTH * limit]:
        while len(window) > 1 and (token_count := count_tokens(window)) > limit:
            stop = max(len(window) * limit // token_count, 1)
            space = window.rfind(" ", stop // 2, stop + 1)
            window = window[: space if space > 0 else stop]
        yield window
        start += len(window)
