"""Splitting long documents into passages, the units that the index embeds and ranks."""

import math
import re
from typing import NamedTuple

from docembed.io.document import Document
from docembed.text.normalization import compile_pattern

DEFAULT_PASSAGE_SIZE, MIN_PASSAGE_SIZE = 1500, 50  # characters
_MAX_SIZE_FACTOR = 2  # no passage is longer than this multiple of the passage size

# In order of preference, each with its search radius relative to the passage size. A passage starts where a
# match ends.
_SEPARATORS = (
    (r"\f", 1 / 3),
    (r"\n(?=#{1,6} |\w[^\n]{0,100}\n(?:={3,}|-{3,}|~{3,})\r?\n)", 1 / 2),  # Markdown and reStructuredText
    (r"\n[^\S\n]*+\n", 1 / 3),
    (r"""[.!?؟।]["'”’)]*+\s++(?![a-z])|[。！？][」』”）]*+""", 1 / 2),
    (r"[.!?]\s++", 1 / 2),
    (r"\n", 1 / 3),
    (r"\s++", 1 / 3),
)
_WORD_BOUNDARY = r"[\P{Word}\p{Han}\p{Hiragana}\p{Katakana}](?!\p{M})"


class Passage(NamedTuple):
    """The character range `start:stop` of a document's text."""

    document: Document
    start: int
    stop: int

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.stop]


def compute_passage_bounds(text: str, passage_size: int = DEFAULT_PASSAGE_SIZE) -> list[int]:
    """The start offset of each passage, followed by `len(text)`."""
    bounds = [0]
    if len(text) > _MAX_SIZE_FACTOR * passage_size:
        while (remaining_count := math.floor((len(text) - bounds[-1]) / passage_size + 0.5)) > 1:
            target = bounds[-1] + (len(text) - bounds[-1]) // remaining_count
            if (bound := _find_boundary(text, bounds[-1], target, passage_size)) == len(text):
                break
            bounds.append(bound)
    return [*bounds, len(text)]


def _find_boundary(text: str, start: int, target: int, passage_size: int) -> int:
    """The end of the passage that begins at `start`: after the preferred separator nearest to `target`."""
    for pattern, relative_radius in _SEPARATORS:
        radius = int(relative_radius * passage_size)
        matches = re.compile(pattern).finditer(text, target - radius, target + radius + MIN_PASSAGE_SIZE)
        if offsets := [match.end() for match in matches if match.end() <= target + radius]:
            return min(offsets, key=lambda offset: abs(offset - target))
    limit = min(start + _MAX_SIZE_FACTOR * passage_size, len(text))
    offsets = [match.end() for match in compile_pattern(_WORD_BOUNDARY).finditer(text, start, limit)]
    # Only a word that is longer than any passage is split.
    return min(offsets, key=lambda offset: abs(offset - target), default=limit)
