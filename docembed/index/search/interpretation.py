"""What a query asks of one index: its terms, its constraints, and the text to embed."""

import re
from collections import Counter
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

import numpy as np

from docembed.errors import warn
from docembed.index.search.bm25 import WeightedTerm, get_scorer
from docembed.index.search.grammar import Atom, parse_query
from docembed.index.search.phrases import Phrase, PhraseFilter
from docembed.index.search.terms import TermResolver
from docembed.index.storage.snapshot import Snapshot
from docembed.utils.arrays import Flags, select_top_k

_OPTION_SEARCH_DEPTH, _MAX_OPTION_CHECKS = 20, 8
_MAX_NAMED_WORDS = 10


class Interpretation:
    def __init__(self, snapshot: Snapshot, text: str, plain: bool) -> None:
        self._snapshot, self._text = snapshot, text
        atoms = parse_query(text, snapshot.facts.language, plain)
        self._resolver = TermResolver(snapshot, atoms)
        self._atoms = self._include_options(atoms)
        self._included = [atom for atom in self._atoms if not (atom.is_excluded or atom.is_question_word)]
        self._words = [item for atom in self._included for item in self._resolver.resolve_atom(atom).items()]
        self._resolver.reject_unsupported_corrections([resolved for _, resolved in self._words])
        self.word_count = sum(not term.is_optional for _, word in self._words for term in word.terms)
        self.has_marks = any(word.has_marks for _, word in self._words)
        self.corrections = {
            word: resolved.correction for word, resolved in self._words if resolved.correction
        }
        self.unknown_words = tuple({word: None for word, resolved in self._words if not resolved.matches})
        self.term_names = {name for _, resolved in self._words for name in resolved.matches}
        self.required = self._create_filter([atom for atom in self._atoms if atom.is_required])
        self.excluded = self._create_filter(
            [replace(atom, clause=0) for atom in self._atoms if atom.is_excluded]
        )

    def list_terms(self) -> list[WeightedTerm]:
        """A repeated word is scored once, with a multiple of its weight."""
        counts, distinct = (
            Counter(id(word) for _, word in self._words),
            {id(word): word for _, word in self._words},
        )
        return [
            term._replace(weight=term.weight * counts[key])
            for key, word in distinct.items()
            for term in word.terms
        ]

    def list_exact_phrases(self) -> list[list[str]]:
        """The whole query, then the same without its question words, then its quotations."""
        atoms = [atom for atom in self._atoms if not atom.is_excluded]
        groups = [
            atoms,
            self._included,
            *([atom] for atom in atoms if atom.is_quoted and not atom.is_required),
        ]
        return [
            [term for atom in group for term in self._resolver.get_phrase_terms(atom)] for group in groups
        ]

    def compute_exact_mask(self) -> Flags | None:
        """The slots that have the query's spellings with marks and symbols, if it has any."""
        terms = [postings for _, word in self._words for postings in word.exact_terms]
        return get_scorer(self._snapshot).compute_mask(*terms) if terms else None

    def compute_total_weight(self) -> float:
        """The BM25 score of a passage of average length that has each term once, and one of alternatives."""
        compute_idf = get_scorer(self._snapshot).compute_postings_idf

        def weigh_atom(atom: Atom) -> float:
            words = self._resolver.resolve_atom(atom).values()
            return sum(term.weight * compute_idf(term.postings) for word in words for term in word.terms)

        return sum(min(map(weigh_atom, atoms)) for _, atoms in groupby(self._included, attrgetter("clause")))

    def format_keywords(self) -> str:
        """The words to embed with a docembed model, in forms that the collection has."""
        return " ".join(
            " ".join(resolved.stored_forms) or resolved.correction or word for word, resolved in self._words
        )

    def format_sentence(self) -> str:
        """The text for a pretrained encoder, which knows more words than the collection has."""
        if self._words and all(resolved.correction for _, resolved in self._words):
            return self.format_keywords()
        pieces, offset = [], 0
        for atom in self._atoms:
            if atom.is_excluded:
                pieces.append(self._text[offset : atom.start])
                offset = atom.stop
        return "".join([*pieces, self._text[offset:]]).strip()

    def report_words(self) -> None:
        if self.corrections:
            pairs = (f"{new!r} instead of {word!r}" for word, new in self.corrections.items())
            warn(f"Searched for {', '.join(pairs)}. A word in double quotes is not corrected.")
        if atom := next((atom for atom in self._atoms if atom.is_short_prefix), None):
            warn(f"Searched for {atom.text!r} instead of '{atom.text}*': a prefix needs two letters or more.")
        names = ", ".join(repr(word[:40]) for word in self.unknown_words[:_MAX_NAMED_WORDS])
        if (omitted_count := len(self.unknown_words) - _MAX_NAMED_WORDS) > 0:
            names += f" and {omitted_count:,} more"
        if not self._words:
            warn("The query has no words.")
        elif not self.term_names:
            warn(f"No word of the query occurs in the collection: {names}.")
        elif names:
            warn(f"Not in the collection: {names}.")

    def _create_filter(self, atoms: list[Atom]) -> PhraseFilter | None:
        clauses = {}
        for _, alternatives in groupby(atoms, attrgetter("clause")):
            distinct = {(atom.words, atom.is_prefix): atom for atom in alternatives}
            if phrases := list(filter(None, map(self._create_phrase, distinct.values()))):
                clauses[tuple(distinct)] = phrases
        return PhraseFilter(self._snapshot, list(clauses.values())) if clauses else None

    def _create_phrase(self, atom: Atom) -> Phrase | None:
        if not (terms := self._resolver.get_phrase_terms(atom)):
            return None
        words = self._resolver.resolve_atom(atom)
        if atom.is_prefix or len(terms) == 1:
            postings = [term.postings for term in self._list_atom_terms(atom) if not term.is_optional]
            return Phrase(self._snapshot, (), self._resolver.read_phrase_term, postings)
        symbols = [
            postings for text, word in words.items() if text[-1] in "+#" for postings in word.exact_terms
        ]
        return Phrase(self._snapshot, tuple(terms), self._resolver.read_phrase_term, symbols)

    def _include_options(self, atoms: list[Atom]) -> list[Atom]:
        """In `rm -rf`, the hyphen excludes nothing if the collection has it beside the other words."""
        candidates = [atom for atom in atoms if atom.is_excluded and not atom.is_quoted][:_MAX_OPTION_CHECKS]
        if not candidates:
            return atoms
        scorer = get_scorer(self._snapshot)
        included = [atom for atom in atoms if not (atom.is_excluded or atom.is_question_word)]
        scores = scorer.match_terms(term for atom in included for term in self._list_atom_terms(atom)).scores
        options = set()
        for atom in candidates:
            has_word = scorer.match_terms(self._list_atom_terms(atom)).all_terms_mask
            slots = select_top_k(np.where(has_word & (scores > 0), scores, -np.inf), _OPTION_SEARCH_DEPTH)
            pattern = re.compile(rf"(?:\S |[`\[|])-{re.escape(atom.text)}\b")  # not an item of a list
            if any(pattern.search(passage.text) for passage in self._snapshot.read_passages(slots.tolist())):
                warn(
                    f"Searched for '-{atom.text}', which the collection has. "
                    f'To exclude it, write -"{atom.text}".'
                )
                options.add(atom)
        return [replace(atom, is_excluded=False) if atom in options else atom for atom in atoms]

    def _list_atom_terms(self, atom: Atom) -> list[WeightedTerm]:
        return [term for word in self._resolver.resolve_atom(atom).values() for term in word.terms]
