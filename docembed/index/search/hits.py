"""Search results."""

import re
from dataclasses import dataclass, field
from typing import Any

from docembed.index.passages import Passage
from docembed.index.search.file_locations import FileState, locate_file
from docembed.index.search.snippets import Span, make_snippet
from docembed.index.storage.snapshot import Snapshot

_SECOND_LINE = re.compile(r"\n[^\S\n]*+\S")


@dataclass(frozen=True)
class Hit:
    id: str
    score: float
    title: str
    snippet: str
    metadata: dict[str, Any]
    highlights: tuple[Span, ...]  # the words of the match, as ranges of `snippet`
    line: int | None  # where the snippet lies in the document, if that has several lines
    page: int | None  # the same, if it has pages
    shared_words: tuple[str, ...] = ()  # from `similar` with `explain=True`, by descending weight
    text: str = field(default="", repr=False)  # the whole passage, which is `get(id).text[start:end]`
    start: int = 0
    end: int = 0
    path: str | None = None  # absolute, if the document came from a file
    file_state: FileState | None = field(default=None, compare=False)  # of that file, since it was indexed
    relevance: float = field(default=0.0, compare=False)  # from 0 to 1, comparable between queries
    has_query_word: bool = field(default=False, compare=False)  # in the passage or the title
    corrections: dict[str, str] = field(default_factory=dict)  # the query's words, with their replacements
    unknown_words: tuple[str, ...] = ()  # the query's other words that the collection lacks


def make_hit(snapshot: Snapshot, passage: Passage, score: float, terms: set[str], **fields: Any) -> Hit:
    """`fields` are further fields of `Hit`. Without a `relevance`, `score` is a cosine and serves as that."""
    document = passage.document
    snippet = make_snippet(passage.text, terms, snapshot.tokenizer)
    separator = "\f" if document.unit == "page" else "\n"
    unit_number = 1 + document.text.count(separator, 0, passage.start + snippet.anchor)
    line = unit_number if document.unit == "line" and _SECOND_LINE.search(document.text) else None
    page = unit_number if document.unit == "page" else None
    location = locate_file(snapshot, document.id)
    fields.setdefault("relevance", min(max(float(score), 0.0), 1.0))
    return Hit(
        id=document.id,
        score=float(score),
        title=document.title or document.id,
        snippet=snippet.text,
        metadata=document.metadata,
        highlights=snippet.highlights,
        line=line,
        page=page,
        text=passage.text,
        start=passage.start,
        end=passage.stop,
        path=location.path,
        file_state=location.state,
        **fields,
    )
