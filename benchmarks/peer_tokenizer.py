"""The peers' tokenizer. The peer environment imports this module: use only the standard library."""

import re

_WORD_PATTERN = re.compile(r"[^\W_]+")  # on English text, the same tokens as docembed's


def tokenize_text(text):
    """Return the tokens of `text`. A list is already tokenized and is returned unchanged."""
    return text if isinstance(text, list) else _WORD_PATTERN.findall(text.lower())
