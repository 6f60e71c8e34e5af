"""Mapping between stored stems and surface forms: completions and corrections."""

import math
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from docembed.index.derived_terms import DERIVED_SUFFIX, TermDeriver
from docembed.index.storage.inverted_index import PostingList
from docembed.index.storage.snapshot import Snapshot
from docembed.index.word_forms import COMPOUND, fold_marks, list_word_forms, split_words
from docembed.text.normalization import compile_pattern, normalize_text
from docembed.text.tokenizer import Tokenizer

_LAST_WORD = r"(?r)[\p{L}\p{M}]{2,}$"
_SAMPLE_PASSAGE_COUNT, _MAX_SEARCHED_PASSAGES = 3, 30
_MIN_STEM_LENGTH, _MAX_SUFFIX_LENGTH = 3, 8
_CORRECTED_LENGTHS = range(4, 31)
_MAX_VERIFIED_CORRECTIONS = 3
_FIRST_SYLLABIC_CODE_POINT = 0x1100
# An omitted or swapped letter is one of few possible errors, and a wrong or added letter one of many.
_OMISSION_PRIOR, _WRONG_LETTER_PRIOR = 1.0, 0.1
_UNSEEN_FORM_FACTOR = 0.05  # for an edit that has a stored stem, but is not among its sampled words
_MAX_DOUBTFUL_LENGTH = 5  # most short words are one edit from another word


class Correction(NamedTuple):
    word: str
    is_doubtful: bool


def count_stems(snapshot: Snapshot, text: str) -> tuple[Counter[str], dict[str, str]]:
    """How often each stem occurs, and its most frequent word."""
    tokens, counts, words = Tokenizer()([text]), Counter[str](), dict[str, str]()
    [stems] = snapshot.tokenizer([tokens.words]).to_lists()
    occurrences = zip(tokens.words, stems, tokens.corpus.counts().tolist(), strict=True)
    for word, stem, count in sorted(occurrences, key=lambda item: -item[2]):
        counts[stem] += count
        words.setdefault(stem, word)
    return counts, words


def find_surface_form(snapshot: Snapshot, term: str) -> str:
    """A word of the collection that has this term. For a derived term, it is the whole compound."""
    text = " ".join(
        _sample_texts(snapshot, snapshot.inverted_index.read_postings(term), _SAMPLE_PASSAGE_COUNT)
    )
    if not term.endswith(DERIVED_SUFFIX):
        return max(forms := _count_forms(snapshot, term, text), key=forms.__getitem__, default=term)
    deriver = TermDeriver(snapshot.facts.language)
    compounds = (word for word in compile_pattern(COMPOUND).findall(text) if term[:2] in fold_marks(word))
    default = term.removesuffix(DERIVED_SUFFIX)
    return next((word for word in compounds if term in deriver.derive_terms(word)), default)


def complete_query(snapshot: Snapshot, query: str) -> str:
    """If the last word of `query` is unknown, replace it by its most frequent completion."""
    if not (last := compile_pattern(_LAST_WORD).search(query)):
        return query
    [stems], unstemmed = snapshot.tokenizer([last[0]]).to_lists(), Tokenizer()([last[0]]).words
    if len(stems) != 1 or snapshot.inverted_index.count_passages([stems[0], stems[0] + DERIVED_SUFFIX]):
        return query
    completions = read_prefix_postings(snapshot, unstemmed[0])
    term = max(completions, key=lambda term: sum(len(rows) for _, rows in completions[term]), default=None)
    return query if term is None else query[: last.start()] + find_surface_form(snapshot, term)


def read_prefix_postings(snapshot: Snapshot, prefix: str) -> dict[str, PostingList]:
    """The terms of the words that start with the normalized `prefix`."""
    index = snapshot.inverted_index
    postings = index.read_prefix(prefix)
    if not snapshot.facts.language:
        return postings
    # A stem can be shorter than the prefix: "international" is stored as "intern", and "happy" as "happi".
    lengths = range(max(_MIN_STEM_LENGTH, len(prefix) - _MAX_SUFFIX_LENGTH), len(prefix))
    stems = [prefix[:length] + ending for length in lengths for ending in ("", "e", "i")]
    terms = {stem + suffix for stem in stems for suffix in ("", DERIVED_SUFFIX)} - postings.keys()
    for term in index.count_passages(terms):
        term_postings = index.read_postings(term)
        if _find_forms(snapshot, term, term_postings, [prefix]):
            postings[term] = term_postings
    return postings


def correct_word(snapshot: Snapshot, word: str) -> Correction | None:
    """The likeliest word of the collection that is one edit from `word`, which is normalized and unknown."""
    if (
        len(word) not in _CORRECTED_LENGTHS
        or not word.isalpha()
        or ord(max(word)) >= _FIRST_SYLLABIC_CODE_POINT
    ):
        return None
    priors = _list_edits(word)
    stems = TermDeriver(snapshot.facts.language).stem_words(list(priors))
    edits_by_stem: dict[str, list[str]] = {}
    for edit, stem in zip(priors, stems, strict=True):
        edits_by_stem.setdefault(stem, []).append(edit)
    index = snapshot.inverted_index
    counts = index.count_passages(edits_by_stem) or index.count_passages(
        stem + DERIVED_SUFFIX for stem in edits_by_stem
    )

    def get_edits(term: str) -> list[str]:
        return edits_by_stem[term.removesuffix(DERIVED_SUFFIX)]

    def compute_bound(term: str) -> float:
        return math.sqrt(counts[term]) * max(map(priors.__getitem__, get_edits(term)))

    best_score, best_word = 0.0, None
    for term in sorted(counts, key=compute_bound, reverse=True)[:_MAX_VERIFIED_CORRECTIONS]:
        if compute_bound(term) <= best_score:
            break
        postings, edits = index.read_postings(term), get_edits(term)
        forms = _find_forms(snapshot, term, postings, edits, is_whole=True)
        if not forms and edits != [term.removesuffix(DERIVED_SUFFIX)]:  # a bare stem is no word
            forms = _find_forms(snapshot, term, postings, [""])
        for form in forms:
            score = (
                math.sqrt(counts[term]) * priors[form]
                if form in priors
                else _UNSEEN_FORM_FACTOR * compute_bound(term)
            )
            if score > best_score:
                best_score, best_word = score, form
    if best_word is None:
        return None
    return Correction(best_word, len(word) <= _MAX_DOUBTFUL_LENGTH or best_word not in priors)


def _list_edits(word: str) -> dict[str, float]:
    """The strings at a Damerau-Levenshtein distance of 1, each with the prior of that error."""
    alphabet = set(word).union(*map(_get_alphabet, word))
    splits = [(word[:index], word[index:]) for index in range(len(word) + 1)]
    wrong = [head + letter + tail[1:] for head, tail in splits[:-1] for letter in ("", *sorted(alphabet))]
    omitted = [head + letter + tail for head, tail in splits for letter in sorted(alphabet)]
    swapped = [head + tail[1] + tail[0] + tail[2:] for head, tail in splits[:-2]]
    doubled = [head + tail[1:] for head, tail in splits[1:-1] if head[-1] == tail[0]]
    return dict.fromkeys(wrong, _WRONG_LETTER_PRIOR) | dict.fromkeys(
        omitted + swapped + doubled, _OMISSION_PRIOR
    )


@cache
def _get_alphabet(letter: str) -> str:
    """The letters of the script of `letter`. Latin letters with marks are found through derived terms."""
    script = unicodedata.name(letter, "LATIN").split()[0]
    if script == "LATIN":
        return string.ascii_lowercase
    nearby = map(chr, range(max(ord(letter) - 64, 0), ord(letter) + 64))
    return "".join(c for c in nearby if unicodedata.name(c, "").startswith(script) and c == c.casefold())


def _sample_texts(snapshot: Snapshot, postings: PostingList, count: int) -> Iterator[str]:
    slots = (block.start + offset for block, rows in postings for offset in rows[:count, 0].tolist())
    for slot in islice(slots, count):
        [passage] = snapshot.read_passages([slot])
        yield f"{passage.document.title or ''} {passage.text}"


def _find_forms(
    snapshot: Snapshot, term: str, postings: PostingList, prefixes: list[str], is_whole: bool = False
) -> list[str]:
    """The forms of `term` that start with one of `prefixes`, or equal it, in the first passage with any."""
    pattern = re.compile(f"(?:{'|'.join(map(re.escape, prefixes))})" + r"(?!\w)" * is_whole)
    for text in _sample_texts(snapshot, postings, _MAX_SEARCHED_PASSAGES):
        may_match = term.endswith(DERIVED_SUFFIX) or pattern.search(normalize_text(text))
        if may_match and (forms := list(filter(pattern.match, _count_forms(snapshot, term, text)))):
            return forms
    return []


def _count_forms(snapshot: Snapshot, term: str, text: str) -> Counter[str]:
    """The unstemmed forms of `term` in `text`."""
    stem = term.removesuffix(DERIVED_SUFFIX)
    if stem == term:
        tokens = Tokenizer()([text])
        counts = Counter(dict(zip(tokens.words, tokens.corpus.counts().tolist(), strict=True)))
    else:
        compounds = set(compile_pattern(COMPOUND).findall(text))
        counts = Counter(
            form for word in sorted(compounds) for form in sorted(list_word_forms(word, split_words(word)))
        )
    stems = TermDeriver(snapshot.facts.language).stem_words(list(counts))
    return Counter({form: counts[form] for form, other in zip(counts, stems, strict=True) if other == stem})
