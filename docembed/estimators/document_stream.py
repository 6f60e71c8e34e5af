"""The documents that an estimator is given: texts, token lists, tagged documents or a Dask collection."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from docembed.errors import DocembedError, Parameter, warn
from docembed.text.documents import Text, check_documents


class DocumentStream:
    def __init__(self, source: Any) -> None:
        self.source = check_documents(source)
        self.is_dask_collection = hasattr(source, "to_delayed")
        self.has_token_lists = False
        self._tags: list[Any] | None = None

    def read(self) -> Iterable[Text]:
        """Iterate once, in this process. The first document shows whether they are tagged."""
        source: Any = self.source
        if self.is_dask_collection:
            source = chain.from_iterable(
                part.compute(scheduler="synchronous") for part in source.to_delayed()
            )
        remaining = iter(source)
        for first in remaining:
            self.has_token_lists = not isinstance(first, str)
            documents = chain([first], remaining)
            return self._separate_tags(documents) if hasattr(first, "tags") else documents
        return ()

    def resolve_tags(self, tags: Any) -> Any:
        """After `read`: `tags`, or the documents' own."""
        if tags is not None and self._tags is not None:
            raise DocembedError(Parameter("tags"), " was given, but the documents are tagged. Omit it.")
        return self._tags if tags is None else tags

    def _separate_tags(self, documents: Iterable[Any]) -> Iterator[Text]:
        self._tags = []
        for document in documents:
            self._tags.append(getattr(document, "tags", None))
            yield getattr(document, "words", document)


def warn_if_token_list(documents: Any) -> None:
    """gensim's `infer_vector` takes one token list, which `transform` would read as many documents."""
    is_list = isinstance(documents, list | tuple) and len(documents) > 1
    if is_list and all(isinstance(item, str) and len(item.split(maxsplit=1)) == 1 for item in documents):
        warn(
            f"These {len(documents):,} single words are embedded as {len(documents):,} documents, "
            "though the model was fitted on token lists. For one document, write transform([tokens])."
        )
