"""Resolving the words of a query to terms of the inverted index."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cache

from docembed.index.derived_terms import DERIVED_SUFFIX, TermDeriver
from docembed.index.search import korean
from docembed.index.search.bm25 import WeightedTerm, count_postings, get_scorer, merge_postings
from docembed.index.search.grammar import Atom
from docembed.index.search.spelling import correct_word, find_surface_form, read_prefix_postings
from docembed.index.storage.inverted_index import PostingList
from docembed.index.storage.snapshot import Snapshot
from docembed.index.word_forms import (
    MAX_COMPOUND_LENGTH,
    fold_marks,
    join_words,
    list_folded_forms,
    list_symbol_forms,
    split_parts,
    split_words,
)
from docembed.text.normalization import normalize_text
from docembed.text.tokenizer import Tokenizer

_EXACT_SPELLING_WEIGHT = 0.7  # the rest of a term's weight is shared with its other spellings
_PART_WEIGHT = 0.3  # of each part of an identifier that also occurs whole
_MAX_CORRECTION_ATTEMPTS = 8
_MAX_EMBEDDED_FORMS = 2

type _Matches = dict[str, PostingList]  # by the name of a stored term


@dataclass
class ResolvedWord:
    terms: list[WeightedTerm] = field(default_factory=list)
    exact_terms: list[PostingList] = field(default_factory=list)  # spellings with marks or symbols
    has_marks: bool = False  # the collection has this spelling, and the terms also match other spellings
    matches: _Matches = field(default_factory=dict)
    correction: str | None = None
    is_doubtful: bool = False  # the corrected word may well be a word that the collection lacks
    stored_forms: list[str] = field(default_factory=list)  # if the collection has it only in other forms

    def add_term(self, matches: _Matches, weight: float = 1, is_optional: bool = False) -> None:
        self.terms.append(WeightedTerm(merge_postings(matches.values()), weight, is_optional))
        self.matches |= matches

    def add_exact_term(self, exact: _Matches, others: _Matches) -> None:
        self.add_term(exact | others, 1 - _EXACT_SPELLING_WEIGHT)
        self.add_term(exact, _EXACT_SPELLING_WEIGHT, is_optional=True)
        self.exact_terms.append(self.terms[-1].postings)


class TermResolver:
    """An instance serves one query, and caches what it reads."""

    def __init__(self, snapshot: Snapshot, atoms: list[Atom]) -> None:
        self._snapshot, self._deriver = snapshot, TermDeriver(snapshot.facts.language)
        words = list({word for atom in atoms for word in atom.words})
        self._tokens = dict(zip(words, Tokenizer()(words).to_lists(), strict=True))
        self._read_postings = cache(snapshot.inverted_index.read_postings)
        self._resolved: dict[tuple[str, bool, bool], ResolvedWord] = {}
        self._phrase_tokens: dict[str, set[str]] = {}  # by the stem without marks
        self._remaining_attempts = _MAX_CORRECTION_ATTEMPTS

    def resolve_atom(self, atom: Atom) -> dict[str, ResolvedWord]:
        is_approximate = not (atom.is_quoted or atom.is_excluded or atom.is_required)
        for word in atom.words:
            if (key := (word, atom.is_prefix, is_approximate)) not in self._resolved:
                self._resolved[key] = self._resolve_word(*key)
        words = (word for word in atom.words if self._tokens[word])
        return {word: self._resolved[word, atom.is_prefix, is_approximate] for word in words}

    def reject_unsupported_corrections(self, words: list[ResolvedWord]) -> None:
        """Undo each doubtful correction that shares no passage with the rarest of the known `words`."""
        known = [
            term.postings for word in words if not word.correction for term in word.terms if term.postings
        ]
        for word in words:
            if word.is_doubtful and word.correction and known:
                rarest = min(known, key=count_postings)
                if not get_scorer(self._snapshot).compute_mask(rarest, word.terms[0].postings).any():
                    word.terms, word.matches, word.correction = [WeightedTerm([])], {}, None

    def get_phrase_terms(self, atom: Atom) -> list[str]:
        """The stems of the atom's tokens without marks, after any correction."""
        tokens = []
        for word in atom.words:
            resolved = None if atom.is_quoted else self._resolved.get((word, False, True))
            tokens += [resolved.correction] if resolved and resolved.correction else self._tokens[word]
        stems = self._deriver.stem_words([fold_marks(token) or token for token in tokens])
        for stem, token in zip(stems, tokens, strict=True):
            self._phrase_tokens.setdefault(stem, set()).add(token)
        return stems

    def read_phrase_term(self, stem: str) -> PostingList:
        """The postings of a result of `get_phrase_terms`, in any spelling."""
        matches = (self._match_spellings(token) for token in self._phrase_tokens[stem])
        return merge_postings(postings for match in matches for postings in match.values())

    def _resolve_word(self, word: str, is_prefix: bool, is_approximate: bool) -> ResolvedWord:
        resolved, tokens = ResolvedWord(), self._tokens[word]
        words = split_words(word) if len(word) <= MAX_COMPOUND_LENGTH else []
        joined = normalize_text(join_words(words) or "")
        whole = self._match_spellings(joined, is_prefix) if joined else {}  # it stands for each token
        symbols = list(map(normalize_text, list_symbol_forms(word, words))) if words else []
        for token, count in Counter(tokens).items():
            matches = self._match_spellings(token, is_prefix and token == tokens[-1])
            exact = self._match_token(token) if fold_marks(token) != token and not is_prefix else {}
            if symbol := next((symbol for symbol in symbols if symbol.strip(".+#") == token), None):
                self._add_symbol(resolved, symbol, token, matches)
            elif exact and exact.keys() != matches.keys():
                resolved.add_exact_term(exact, matches | whole)
                resolved.has_marks = True
            else:
                resolved.add_term(matches | whole, count)
        parts = split_parts(words[0]) if len(words) == len(tokens) == 1 and not is_prefix else []
        if parts and (is_approximate or not word.isascii()):
            self._add_parts(resolved, parts)
        if not resolved.matches and is_approximate and len(tokens) == 1 and not (is_prefix or symbols):
            return self._correct_token(tokens[0]) or resolved
        if is_prefix or not any(map(self._read_postings, self._deriver.stem_words(tokens))):
            resolved.stored_forms = self._find_stored_forms(resolved.matches)
        return resolved

    def _add_symbol(self, resolved: ResolvedWord, symbol: str, token: str, token_matches: _Matches) -> None:
        """C++ is not C, but Notepad++ and .NET are also written without their symbols."""
        exact = self._match_token(symbol)
        if len(token) == 1 and self._snapshot.facts.term_versions:  # format 1 has no derived terms
            resolved.add_term(exact)
            resolved.exact_terms.append(resolved.terms[-1].postings)
        elif exact:
            resolved.add_exact_term(exact, token_matches)
        else:
            resolved.add_term(token_matches)

    def _add_parts(self, resolved: ResolvedWord, parts: list[str]) -> None:
        """If the identifier does not occur whole, its parts replace it, provided that most of them occur."""
        part_matches = [self._match_spellings(normalize_text(part)) for part in parts]
        is_known = bool(resolved.matches)
        if is_known or 2 * sum(map(bool, part_matches)) > max(len(parts), 2):
            resolved.terms = resolved.terms if is_known else []
            for matches in part_matches:
                resolved.add_term(matches, _PART_WEIGHT if is_known else 1, is_optional=is_known)
        elif korean.is_hangul_word(parts[-1]):  # a foreign word with a particle
            resolved.terms = []
            resolved.add_term(part_matches[0])

    def _correct_token(self, token: str) -> ResolvedWord | None:
        """A provided model or a pretrained encoder can know a word that the collection lacks."""
        snapshot = self._snapshot
        self._remaining_attempts -= 1
        if self._remaining_attempts < 0 or not (correction := correct_word(snapshot, fold_marks(token))):
            return None
        if snapshot.facts.encoder and correction.is_doubtful:
            return None
        model = snapshot.model if snapshot.facts.provided_model_hash else None
        if model and any(word in model.vocabulary.words for word in model.tokenizer([token]).words):
            return None
        resolved = ResolvedWord(correction=correction.word, is_doubtful=correction.is_doubtful)
        resolved.add_term(self._match_spellings(correction.word))
        return resolved

    def _find_stored_forms(self, matches: _Matches) -> list[str]:
        names = sorted(matches, key=lambda name: -count_postings(matches[name]))[:_MAX_EMBEDDED_FORMS]
        return list(dict.fromkeys(find_surface_form(self._snapshot, name) for name in names))

    def _match_spellings(self, token: str, is_prefix: bool = False) -> _Matches:
        matches: _Matches = {}
        for spelling in sorted(filter(None, {token, *list_folded_forms(token)})):
            matches |= self._match_token(spelling)
            if is_prefix:
                matches |= read_prefix_postings(self._snapshot, spelling)
        return matches

    def _match_token(self, token: str) -> _Matches:
        return self._match_stem(self._deriver.stem_words([token])[0])

    def _match_stem(self, stem: str) -> _Matches:
        if korean.is_hangul_word(stem):
            base = korean.strip_particles(stem)
            matches = self._snapshot.inverted_index.read_prefix(base)
            tokens = {name: name.removesuffix(DERIVED_SUFFIX) for name in matches}
            return {
                name: matches[name] for name, token in tokens.items() if korean.is_inflection(token, base)
            }
        names = stem, stem + DERIVED_SUFFIX
        return {name: postings for name in names if (postings := self._read_postings(name))}
