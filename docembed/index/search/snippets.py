"""Choosing the part of a passage to show, and the words in it to highlight."""

import re
from typing import Any, NamedTuple

from docembed.index.derived_terms import DERIVED_SUFFIX, TermDeriver
from docembed.index.word_forms import COMPOUND, fold_marks
from docembed.text.normalization import compile_pattern
from docembed.text.tokenizer import Tokenizer

_LENGTH = 240
_CONTEXT_LENGTH = 40  # characters shown before the first match
_SEGMENT = r"[\p{L}\p{N}\p{M}\u00ad\u200c\u200d]+|\p{Emoji_Presentation}"
_ASCII_SEGMENT, _WHITESPACE = re.compile("[A-Za-z0-9]+"), re.compile(r"\s+")
_NON_PLAIN_COMPOUND = rf"[A-Z]?[a-z]++[.,]?(?!\S)(*SKIP)(*FAIL)|{COMPOUND}"

Span = tuple[int, int]


class Snippet(NamedTuple):
    text: str
    highlights: tuple[Span, ...]
    anchor: int  # the passage offset of the first highlight, or else of the snippet


def make_snippet(passage: str, terms: set[str], tokenizer: Tokenizer) -> Snippet:
    matches = _find_matches(passage, terms, tokenizer) if terms else []
    start = anchor = len(passage) - len(passage.lstrip())
    if matches:
        anchor = _find_best_window(matches)
        context_start = max(start, min(anchor - _CONTEXT_LENGTH, len(passage) - _LENGTH))
        start = (
            start if context_start == start else passage.find(" ", context_start, anchor) + 1 or context_start
        )
    stop = start + _LENGTH
    if stop < len(passage) and (space := passage.rfind(" ", stop - _CONTEXT_LENGTH, stop)) > 0:
        stop = space
    text, highlights, offset = "…" * bool(passage[:start].strip()), [], start
    for begin, end, _ in matches:
        if offset <= begin and end <= stop:
            text += _collapse_whitespace(passage[offset:begin])
            highlights.append((len(text), len(text) + end - begin))
            text, offset = text + passage[begin:end], end
    text = (text + _collapse_whitespace(passage[offset:stop])).rstrip() + "…" * bool(passage[stop:].strip())
    return Snippet(text, tuple(highlights), anchor)


def _find_matches(passage: str, terms: set[str], tokenizer: Tokenizer) -> list[tuple[int, int, str]]:
    pattern: Any = _ASCII_SEGMENT if passage.isascii() else compile_pattern(_SEGMENT)
    segments, deriver = list(pattern.finditer(passage)), TermDeriver(tokenizer.stemmer)
    tokens = _tokenize_segments({segment[0] for segment in segments}, tokenizer, deriver)
    matches = []
    for segment in segments:
        for term in terms.intersection(tokens[segment[0]]):
            # In scripts without spaces a segment is a whole clause, so the term is searched within it.
            term_offset = segment[0].find(term) if len(tokens[segment[0]]) > 1 else -1
            start = segment.start() + max(term_offset, 0)
            matches.append((start, segment.end() if term_offset < 0 else start + len(term), term))
    return sorted(matches + _find_derived_matches(passage, terms, deriver, matches))


def _tokenize_segments(
    segments: set[str], tokenizer: Tokenizer, deriver: TermDeriver
) -> dict[str, list[str]]:
    """An ASCII segment is one token, so it only needs stemming."""
    words, others = list(filter(str.isascii, segments)), [text for text in segments if not text.isascii()]
    stems = deriver.stem_words(list(map(str.lower, words)))
    tokens = {word: [stem] for word, stem in zip(words, stems, strict=True)}
    return tokens | dict(zip(others, tokenizer(others).to_lists(), strict=True)) if others else tokens


def _find_derived_matches(
    passage: str, terms: set[str], deriver: TermDeriver, token_matches: list[tuple[int, int, str]]
) -> list[tuple[int, int, str]]:
    """The compounds that have one of `terms` as a derived term, and no match of their own tokens."""
    initials = tuple({term[0] for term in terms if term.endswith(DERIVED_SUFFIX)})
    if not initials:
        return []
    starts, matches = {start for start, _, _ in token_matches}, []
    for compound in compile_pattern(_NON_PLAIN_COMPOUND).finditer(passage):
        if starts.isdisjoint(range(*compound.span())) and any(
            map(fold_marks(compound[0]).__contains__, initials)
        ):
            matches += [
                (*compound.span(), term) for term in terms.intersection(deriver.derive_terms(compound[0]))
            ]
    return matches


def _find_best_window(matches: list[tuple[int, int, str]]) -> int:
    """The start of the window that covers the most query terms, weighted by their lengths."""

    def score_window(first: int) -> int:
        limit = matches[first][0] + _LENGTH - _CONTEXT_LENGTH
        return sum(map(len, {term for _, end, term in matches[first : first + 50] if end <= limit}))

    return matches[max(range(len(matches)), key=score_window)][0]


def _collapse_whitespace(text: str) -> str:
    return _WHITESPACE.sub(" ", text)
