"""The other forms under which a word is found: without its marks, in parts, joined, and with its symbol."""

import re
import unicodedata
from itertools import pairwise

from docembed.text.normalization import compile_pattern, normalize_text

MAX_COMPOUND_LENGTH = 128  # characters; longer ones are data, such as base64

_UNSPACED = r"\p{Ideographic}\p{scx=Hiragana}\p{scx=Katakana}\p{Yi}\p{Line_Break=Complex_Context}"
LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}\u02bc]]"  # or digit, of a script with spaces
_WORD = rf"{LETTER}[{LETTER}\p{{M}}\u00ad\u200c\u200d]*+"
# Words with their joiners and symbols, such as Wi-Fi, os.path, .NET and C++.
COMPOUND = (
    rf"(?:(?<![{LETTER}\p{{M}}_.+#\-])\.(?=[A-Za-z]))?{_WORD}(?:(?:[-.\u2010\u2011]|_++){_WORD})*+"
    r"(?:(?<=[A-Za-z])(?:\+\+(?![A-Za-z])|[+#](?![A-Za-z0-9])))?"
)
_PART_BOUNDARY = (
    r"(?<=\p{Ll})(?=\p{Lu})|(?<=[\p{Lu}\d])(?=\p{Lu}\p{Ll}{2})|(?<=\p{L}{2})(?=\d)|(?<=\d)(?=\p{L}{2})"
    r"|(?<=\P{Hangul})(?=\p{Hangul})|(?<=\p{Hangul})(?=\P{Hangul})"
)
_HASH = re.compile(r"\d\D+\d+\D+\d")
_MIN_JOINED_DIGITS = 7  # 555-0199 is one number, but 1-2 and 3.14 are not 12 and 314

# The marks that people omit. All others make another letter: й, ї, Japanese voicing, Indic and Thai vowels.
_OPTIONAL_MARKS = (
    r"(?<=[\p{Latin}\p{Greek}\p{Hebrew}\p{Arabic}\p{Syriac}\u0640])\p{Mn}+"
    r"|(?<=[аеиоуыэюяіє])[\u0300\u0301]|(?<=е)\u0308|[\u093c\u0a3c\u0640]"
)
_BASE_LETTERS = str.maketrans(
    dict(zip("øłđðħıىیةٱک", "olddhiييهاك", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"}
)
_DIGRAPHS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})


def fold_marks(text: str) -> str:
    """The normalized `text`, without optional marks."""
    if text.isascii():
        return text.lower()
    stripped = compile_pattern(_OPTIONAL_MARKS).sub("", unicodedata.normalize("NFD", normalize_text(text)))
    return unicodedata.normalize("NFC", stripped.translate(_BASE_LETTERS))


def list_folded_forms(word: str) -> set[str]:
    """The spellings of a normalized word without marks: "muller" and "mueller" for "müller"."""
    return {word} if word.isascii() else {fold_marks(word), fold_marks(word.translate(_DIGRAPHS))}


def split_words(compound: str) -> list[str]:
    return compile_pattern(_WORD).findall(compound)


def split_parts(word: str) -> list[str]:
    """The parts of an identifier such as refreshInvoiceCache, or none if `word` has only one."""
    if word.isascii() and word.isalpha() and word[1:].islower():
        return []
    parts = [] if _HASH.search(word) else compile_pattern(_PART_BOUNDARY).split(word)
    return [part for part in parts if len(part) > 1 or not part.isascii()] if len(parts) > 1 else []


def join_words(words: list[str]) -> str | None:
    joined = "".join(words)
    has_adjacent_digits = any(left[-1].isdigit() and right[0].isdigit() for left, right in pairwise(words))
    return None if len(words) < 2 or (has_adjacent_digits and len(joined) < _MIN_JOINED_DIGITS) else joined


def list_symbol_forms(compound: str, words: list[str]) -> list[str]:
    """The first word with a leading dot, and the last with a trailing symbol. ASP.NET counts as .NET."""
    forms = [f".{words[0]}"] * compound.startswith(".") + [".NET"] * (".NET" in compound[1:])
    symbol = compound[len(compound.rstrip("+#")) :]
    return [*forms, words[-1] + symbol] if symbol else forms


def list_word_forms(compound: str, words: list[str]) -> set[str]:
    """The normalized forms of `compound`, which consists of `words`. They may include these words."""
    forms = [*words, *list_symbol_forms(compound, words)]
    for word in words:
        forms += split_parts(word)
    groups = [words]
    if len(words) > 2:  # also "wifi" for Wi-Fi-enabled, and "copytree" for shutil.copy_tree
        groups += map(split_words, compound.split("."))
        groups += (list(pair) for pair in pairwise(words) if "-".join(pair) in compound)
    forms += filter(None, map(join_words, groups))
    return {folded for form in forms for folded in list_folded_forms(normalize_text(form)) if folded}
