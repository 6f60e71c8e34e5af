"""Word analogies, counted as gensim counts them: a is to b as c is to the word nearest to b - a + c."""

from dataclasses import dataclass
from functools import cache
from itertools import permutations

import numpy as np

from docembed.errors import DocembedError
from docembed.evaluation.lines import read_lines
from docembed.kernels import simd
from docembed.kernels.jit import kernel
from docembed.kernels.simd import WIDTH, read
from docembed.kernels.thread_pool import ThreadPool
from docembed.model.word_vectors import WordVectors
from docembed.utils.arrays import Floats, Longs
from docembed.utils.atomic_write import StrPath
from docembed.utils.validation import check_number

_CANDIDATES_PER_BLOCK = 256  # their cosines to all question words stay in the cache
_CANDIDATES_PER_TASK = 4096
_MAX_PAIRS = 2000  # in a section; the questions grow with their square

Question = tuple[str, ...]


@dataclass(frozen=True)
class SectionScore:
    section: str
    correct: int
    answered: int  # the questions whose four words the model knows
    questions: int

    @property
    def accuracy(self) -> float | None:
        return self.correct / self.answered if self.answered else None

    @property
    def coverage(self) -> float | None:
        return self.answered / self.questions if self.questions else None


def evaluate_analogies(
    vectors: WordVectors, path: StrPath, max_words: int = 300_000, n_jobs: int | None = None
) -> list[SectionScore]:
    """A score for each section, then for "semantic", "syntactic" (sections named gram...) and "total".

    Only the `max_words` most frequent words are candidates. Case is ignored.
    """
    check_number("max_words", max_words, 1, whole=True)
    sections = read_questions(path)
    first_rows: dict[str, int] = {}
    canonical_rows = np.array(
        [first_rows.setdefault(w.upper(), row) for row, w in enumerate(vectors.words[:max_words])]
    )
    get_row = cache(lambda word: first_rows.get(vectors.stem_word(word).upper(), -1))
    rows = [[get_row(word) for word in question] for _, section in sections for question in section]
    questions = np.array(rows)
    answered, correct = questions.min(axis=1) >= 0, np.zeros(len(questions), np.bool_)
    if answered.any():
        with ThreadPool(n_jobs) as pool:
            answers = _find_answers(
                vectors.unit_vectors[:max_words], canonical_rows, questions[answered, :3], pool
            )
        correct[answered] = answers == questions[answered, 3]
    section_of = np.repeat(np.arange(len(sections)), [len(section) for _, section in sections])
    syntactic = np.array([name.lower().startswith("gram") for name, _ in sections])[section_of]
    groups = [(name, section_of == number) for number, (name, _) in enumerate(sections)]
    groups += [("semantic", ~syntactic), ("syntactic", syntactic), ("total", section_of >= 0)]
    return [
        SectionScore(name, int(correct[mask].sum()), int(answered[mask].sum()), int(mask.sum()))
        for name, mask in groups
    ]


def read_questions(path: StrPath) -> list[tuple[str, list[Question]]]:
    """A line has four words, or a pair. Each two pairs of a section make two questions."""
    sections: list[tuple[str, list[Question]]] = []
    for number, line in read_lines(path):
        if line.startswith(":") or not sections:
            sections.append((line[1:].strip() if line.startswith(":") else "questions", []))
        if not line.startswith(":"):
            words = tuple(line.upper().split())
            if len(words) not in (2, 4):
                raise DocembedError(f"{path}, line {number}: expected four words, a pair, or ': section'.")
            sections[-1][1].append(words)
    for name, lines in sections:
        pairs = dict.fromkeys(words for words in lines if len(words) == 2)
        if len(pairs) > _MAX_PAIRS:
            raise DocembedError(f"{path}: {name} has more than the limit of {_MAX_PAIRS:,} pairs. Split it.")
        lines[:] = [words for words in lines if len(words) == 4] + [a + b for a, b in permutations(pairs, 2)]
    if not any(lines for _, lines in sections):
        raise DocembedError(
            f"{path} contains no questions. A line needs four words, such as: man king woman queen"
        )
    return sections


def _find_answers(unit_vectors: Floats, canonical_rows: Longs, questions: Longs, pool: ThreadPool) -> Longs:
    """The cosine to b - a + c ranks as a sum of three cosines, and the questions use few distinct words."""
    query_rows, query_indices = np.unique(questions, return_inverse=True)
    query_indices, query_vectors = query_indices.reshape(questions.shape), unit_vectors[query_rows]
    query_index_of = np.full(len(unit_vectors), -1)
    query_index_of[query_rows] = np.arange(len(query_rows))

    def search_block(first: int) -> tuple[Floats, Longs]:
        best_scores, best_rows = np.full(len(questions), -np.inf, np.float32), np.full(len(questions), -1)
        cosines = np.empty((len(query_rows), _CANDIDATES_PER_BLOCK), np.float32)
        for start in range(
            first, min(first + _CANDIDATES_PER_TASK, len(unit_vectors)), _CANDIDATES_PER_BLOCK
        ):
            block = unit_vectors[start : start + _CANDIDATES_PER_BLOCK]
            # Comparisons with NaN are false, which excludes the padding and the question words.
            cosines[:, len(block) :] = np.nan
            np.matmul(query_vectors, block.T, out=cosines[:, : len(block)])
            excluded = query_index_of[canonical_rows[start : start + len(block)]]
            cosines[excluded[excluded >= 0], np.flatnonzero(excluded >= 0)] = np.nan
            _update_best_answers(cosines, query_indices, start, best_scores, best_rows)
        return best_scores, best_rows

    best_scores, best_rows = zip(
        *pool.map(search_block, range(0, len(unit_vectors), _CANDIDATES_PER_TASK)), strict=True
    )
    rows = np.array(best_rows)[np.argmax(best_scores, axis=0), np.arange(len(questions))]
    return np.where(rows >= 0, canonical_rows[rows], -1)


@kernel
def _update_best_answers(
    cosines: Floats, questions: Longs, start: int, best_scores: Floats, best_rows: Longs
) -> None:
    for q in range(len(questions)):
        a, b, c = questions[q, 0], questions[q, 1], questions[q, 2]
        top = simd.splat(best_scores[q])
        for column in range(0, cosines.shape[1], WIDTH):
            top = simd.maximum(
                read(cosines, b, column) - read(cosines, a, column) + read(cosines, c, column), top
            )
        if simd.largest(top) > best_scores[q]:
            for column in range(cosines.shape[1]):
                score = cosines[b, column] - cosines[a, column] + cosines[c, column]
                if score > best_scores[q]:
                    best_scores[q], best_rows[q] = score, start + column
