"""Phrase matching. The inverted index stores no positions, so candidates are checked against their text."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np

from docembed.index.passages import Passage
from docembed.index.search.bm25 import get_scorer
from docembed.index.storage.document_store import StoredDocument
from docembed.index.storage.inverted_index import PostingList
from docembed.index.storage.snapshot import Snapshot
from docembed.index.word_forms import fold_marks
from docembed.utils.arrays import Flags, Floats, Longs, compute_offsets

_DOCUMENT_BATCH_SIZE, _MAX_PASSAGE_BATCH_SIZE = 12, 512
_TITLE_LENGTH = 64  # tokens; a passage's stored length includes its title, which is assumed to be no longer
_FIRST_CODE_POINT = 0x10000  # above the surrogates


class PhraseMatcher(NamedTuple):
    """The terms of a passage and of its document's title, joined for substring search."""

    title: str
    passage: str

    def contains_phrase(self, phrase: Sequence[str]) -> bool:
        return any(_join_terms(phrase) in text for text in self)

    def equals_title(self, phrase: Sequence[str]) -> bool:
        return _join_terms(phrase) == self.title


def create_phrase_matchers(snapshot: Snapshot, slots: Sequence[int]) -> list[PhraseMatcher]:
    passages = snapshot.read_passages(slots)
    texts = [text for passage in passages for text in (passage.document.title or "", passage.text)]
    joined = [_join_terms(terms) for terms in snapshot.tokenizer(map(fold_marks, texts)).to_lists()]
    return list(map(PhraseMatcher, joined[::2], joined[1::2], strict=False))


def _join_terms(terms: Sequence[str]) -> str:
    return f" {' '.join(terms)} "


class SlotMatch(NamedTuple):
    slot: int
    passage_count: int = 1  # more than 1 if a phrase continues in the following passages


class PhraseFilter:
    """Selects the documents that contain a phrase of every clause. Each is tokenized only as needed."""

    def __init__(self, snapshot: Snapshot, clauses: list[list[Phrase]]) -> None:
        self._snapshot, self._clauses = snapshot, clauses
        self._phrases = [phrase for clause in clauses for phrase in clause]
        self._needs_text = any(phrase.terms for phrase in self._phrases)
        self._is_match: dict[int, bool] = {}  # by first slot

    def compute_candidate_mask(self) -> Flags:
        """The slots where a phrase may start, in documents that have such a slot for every clause."""
        document_slots = self._snapshot.document_slots
        candidate_mask = np.zeros(len(document_slots), np.bool_)
        clause_counts = np.zeros(len(document_slots), np.int32)  # by first slot
        for clause_count, clause in enumerate(self._clauses, 1):
            slots = np.concatenate([phrase.candidate_slots for phrase in clause])
            candidate_mask[slots] = True
            clause_counts[document_slots[slots]] += 1  # once for a repeated index
            if clause_counts.max(initial=0) < clause_count:
                break
        if len(self._clauses) > 1:
            candidate_mask &= (clause_counts == len(self._clauses))[document_slots]
        return candidate_mask

    def compute_certain_mask(self) -> Flags:
        """For a filter of one clause: all slots of the documents that match without a check of their text."""
        document_slots = self._snapshot.document_slots
        is_match = np.zeros(len(document_slots), np.bool_)
        for phrase in self._phrases:
            if not phrase.terms:
                is_match[document_slots[phrase.candidate_slots]] = True
        return is_match[document_slots]

    def matches_document(self, slot: int, scores: Floats) -> bool:
        first_slot = int(self._snapshot.document_slots[slot])
        if first_slot not in self._is_match:
            may_match = first_slot in self._candidate_documents
            self._is_match[first_slot] = may_match and bool(self._match_documents([first_slot], scores))
        return self._is_match[first_slot]

    def iterate_passage_matches(self, top_slots: Iterator[int], scores: Floats) -> Iterator[SlotMatch]:
        """Those of `top_slots` in which a phrase starts, if their document matches."""
        for slot in top_slots:
            if self.matches_document(slot, scores):
                first_slot = int(self._snapshot.document_slots[slot])
                documents = {first_slot: self._snapshot.read_document(first_slot)}
                phrases = (phrase for phrase in self._phrases if slot in phrase.candidate_slots)
                counts = [phrase.match_slots(documents, [(first_slot, slot)])[0] for phrase in phrases]
                if any(counts):
                    yield SlotMatch(slot, max(counts))

    def iterate_matches(self, top_slots: Iterator[int], scores: Floats) -> Iterator[SlotMatch]:
        """Each matching document's best slot with a phrase, best first.

        `top_slots` has each document's best candidate, best first, whose score bounds that of its match.
        """
        if not self._needs_text:
            yield from map(SlotMatch, top_slots)
            return
        pending: list[tuple[float, SlotMatch]] = []
        for batch in batched(top_slots, _DOCUMENT_BATCH_SIZE, strict=False):
            for match in self._match_documents(self._snapshot.document_slots[list(batch)].tolist(), scores):
                if np.isfinite(scores[match.slot]):
                    heapq.heappush(pending, (-scores[match.slot], match))
            while pending and (pending[0][0], pending[0][1].slot) <= (-scores[batch[-1]], batch[-1]):
                yield heapq.heappop(pending)[1]
        yield from (match for _, match in sorted(pending))

    @cached_property
    def _candidate_documents(self) -> set[int]:
        return set(self._snapshot.document_slots[self.compute_candidate_mask()].tolist())

    def _match_documents(self, first_slots: list[int], scores: Floats) -> list[SlotMatch]:
        documents = {first_slot: self._snapshot.read_document(first_slot) for first_slot in first_slots}
        matches = []
        for clause in self._clauses:
            clause_matches = [phrase.find_best_matches(documents, scores) for phrase in clause]
            documents = {key: documents[key] for found in clause_matches for key in found}
            matches += clause_matches
        return [
            min(
                (found[key] for found in matches if key in found),
                key=lambda match: (-scores[match.slot], match.slot),
            )
            for key in documents
        ]


class Phrase:
    """Consecutive `terms` that start in a passage which has all `conditions`. Either may be empty."""

    def __init__(
        self,
        snapshot: Snapshot,
        terms: tuple[str, ...],
        read_term: Callable[[str], PostingList],
        conditions: list[PostingList],
    ) -> None:
        self._snapshot, self.terms, self._read_term, self._conditions = snapshot, terms, read_term, conditions
        self._code_points = {term: _FIRST_CODE_POINT + n for n, term in enumerate(dict.fromkeys(terms))}
        self._pattern = "".join(chr(self._code_points[term]) for term in terms)

    @cached_property
    def candidate_slots(self) -> Longs:
        """The slots that have all terms, or have the first term and are followed by the others."""
        scorer, ranks = get_scorer(self._snapshot), self._snapshot.passages["rank"]
        mask = scorer.compute_mask(*map(self._read_term, self._code_points), *self._conditions)
        if not self.terms or not (has_successor := ranks[1:] > 1).any():
            return np.flatnonzero(mask)
        # In scripts without spaces, a boundary between passages can split a character pair.
        terms = [term for term in self._code_points if not self._is_character_pair(term)]
        slots = np.flatnonzero(
            has_successor & scorer.compute_mask(*map(self._read_term, terms[:1]), *self._conditions)[:-1]
        )
        stops = self._compute_window_stops(slots)
        for term in terms[1:]:
            if not len(slots):
                break
            term_slots = np.flatnonzero(scorer.compute_mask(self._read_term(term)))
            has_term = np.searchsorted(term_slots, slots) < np.searchsorted(term_slots, stops)
            slots, stops = slots[has_term], stops[has_term]
        mask[slots] = True
        return np.flatnonzero(mask)

    def find_best_matches(self, documents: dict[int, StoredDocument], scores: Floats) -> dict[int, SlotMatch]:
        """For each of `documents` that has the phrase, the best-scoring slot in which it starts."""
        candidates = {}
        for first_slot, document in documents.items():
            slot_range = first_slot, first_slot + document.passage_count
            slots = self.candidate_slots[slice(*self.candidate_slots.searchsorted(slot_range))]
            candidates[first_slot] = slots[np.argsort(-scores[slots], kind="stable")].tolist()
        matches: dict[int, SlotMatch] = {}
        start, batch_size = 0, 1
        while batch := [
            (first_slot, slot)
            for first_slot, slots in candidates.items()
            if first_slot not in matches
            for slot in slots[start : start + batch_size]
        ]:
            for (first_slot, slot), count in zip(batch, self.match_slots(documents, batch), strict=True):
                if count:
                    matches.setdefault(first_slot, SlotMatch(slot, count))
            start, batch_size = start + batch_size, min(2 * batch_size, _MAX_PASSAGE_BATCH_SIZE)
        return matches

    def match_slots(self, documents: dict[int, StoredDocument], batch: list[tuple[int, int]]) -> list[int]:
        """For each (first slot, slot), the `passage_count` of a match that starts in it, or 0."""
        if not self.terms:
            return [1] * len(batch)
        passages = [documents[first_slot].get_passage(slot - first_slot) for first_slot, slot in batch]
        encoded = self._encode_texts(
            [text for passage in passages for text in (passage.document.title or "", passage.text)]
        )
        titles, texts = encoded[::2], encoded[1::2]
        counts = [
            int(self._pattern in title or self._pattern in text)
            for title, text in zip(titles, texts, strict=True)
        ]
        rows = [
            row
            for row, text in enumerate(texts)
            if not counts[row] and self._may_continue(passages[row], text)
        ]
        if not rows:
            return counts
        stops = self._compute_window_stops(np.array([batch[row][1] for row in rows])).tolist()
        windows = [
            passages[row]._replace(stop=documents[batch[row][0]].bounds[stop - batch[row][0]]).text
            for row, stop in zip(rows, stops, strict=True)
        ]
        for row, stop, window in zip(rows, stops, self._encode_texts(windows), strict=True):
            if self._pattern in window[: len(texts[row]) + len(self._pattern) - 1]:
                counts[row] = stop - batch[row][1]
        return counts

    @staticmethod
    def _may_continue(passage: Passage, encoded: str) -> bool:
        """Whether `passage` has a successor, and ends in one of the phrase's terms."""
        return passage.stop < len(passage.document.text) and not encoded.endswith("\0")

    def _encode_texts(self, texts: list[str]) -> list[str]:
        """A character for each token, null unless the phrase has it, so that `str` does a linear search."""
        tokens = self._snapshot.tokenizer(map(fold_marks, texts))
        code_points = np.array([self._code_points.get(word, 0) for word in tokens.words], "<u4")
        encoded = code_points[tokens.corpus.ids].tobytes().decode("utf-32-le")
        return [encoded[start:stop] for start, stop in pairwise(tokens.corpus.offsets.tolist())]

    def _compute_window_stops(self, slots: Longs) -> Longs:
        """For each of `slots`, the slot after the last one that a phrase starting in it can extend to."""
        snapshot = self._snapshot
        offsets = snapshot.get_cached(
            Phrase, lambda: compute_offsets(np.maximum(snapshot.passages["length"] - _TITLE_LENGTH, 0))
        )
        stops = np.searchsorted(offsets, offsets[slots + 1] + len(self.terms) - 1)
        document_stops = np.searchsorted(snapshot.document_slots, snapshot.document_slots[slots], "right")
        return np.asarray(np.minimum(stops, document_stops))

    def _is_character_pair(self, term: str) -> bool:
        return not term.isascii() and term[0] in self._code_points and term[1:] in self._code_points
