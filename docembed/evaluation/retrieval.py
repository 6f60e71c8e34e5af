"""Retrieval metrics on queries with relevance judgements."""

import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from docembed.errors import DocembedError, DocembedWarning, warn
from docembed.evaluation.lines import parse_score, read_lines, read_records
from docembed.index.api import Index
from docembed.index.search.query import MODES
from docembed.io.document import ReadOptions
from docembed.io.reading import read_sources
from docembed.utils.atomic_write import StrPath
from docembed.utils.paths import is_absent

Judgements = Mapping[str, Mapping[str, float]]  # query -> relevant document -> grade

_CUTOFF = 10
_TREC_TOPIC = re.compile(
    r"<num>\s*(?:Number:)?\s*([^\s<]+).{0,2000}?<title>\s*(?:Topic:)?([^<]*)", re.I | re.S
)


class RetrievalScore(NamedTuple):
    mode: str
    ndcg_at_10: float
    map: float
    queries: int


def evaluate_retrieval(
    index: Index, queries: Mapping[str, str], judgements: Judgements
) -> list[RetrievalScore]:
    """For each search mode, the means over the queries that have a relevant document."""
    judged = {name: text for name, text in queries.items() if judgements.get(name)}
    if not judged:
        raise DocembedError("No query has a judgement. Check that both files use the same query ids.")
    relevant = {document for name in judged for document in judgements[name]}
    missing = sorted(relevant.difference(index.ids()))
    if len(missing) == len(relevant):
        raise DocembedError(f"The index has no judged document, such as {missing[0]!r}. Check the ids.")
    if missing:
        warn(f"{len(missing):,} judged documents, such as {missing[0]!r}, are not in the index.")
    scores = []
    for mode in MODES:
        with warnings.catch_warnings(action="ignore", category=DocembedWarning):
            metrics = [
                score_ranking(index.rank(text, mode), judgements[name]) for name, text in judged.items()
            ]
        ndcg, mean_precision = np.mean(metrics, axis=0).tolist()
        scores.append(RetrievalScore(mode, ndcg, mean_precision, len(judged)))
    return scores


def score_ranking(ranking: Sequence[str], grades: Mapping[str, float]) -> tuple[float, float]:
    """nDCG@10, with the grade as the gain, and average precision."""
    gains = [grades.get(document, 0) for document in ranking[:_CUTOFF]]
    ideal_gains = sorted(grades.values(), reverse=True)[:_CUTOFF]
    dcg, ideal_dcg = (
        np.dot(values, 1 / np.log2(np.arange(len(values)) + 2)) for values in (gains, ideal_gains)
    )
    ranks = [rank for rank, document in enumerate(ranking, 1) if document in grades]
    return dcg / ideal_dcg, sum(hits / rank for hits, rank in enumerate(ranks, 1)) / len(grades)


def read_queries(path: StrPath) -> dict[str, str]:
    """TREC topics, lines of an id, a tab and a text, or rows with `id` (or `_id`) and `text`."""
    if Path(path).suffix.lower() not in (".jsonl", ".json", ".parquet", ".xlsx", ".csv"):
        lines = [line for _, line in read_lines(path)]
        if topics := _TREC_TOPIC.findall("\n".join(lines)):
            return {_normalize_topic_id(name): " ".join(title.split()) for name, title in topics}
        if lines and all("\t" in line for line in lines) and not lines[0].startswith("{"):
            return dict(line.split("\t", 1) for line in lines)
    documents, report = read_sources([str(path)], ReadOptions())
    if report.problems:
        raise DocembedError(f"Cannot read the queries: {report.problems[0]}")
    return {document.id: document.text for document in documents}


def read_judgements(path: StrPath) -> dict[str, dict[str, float]]:
    """Lines of query, document and grade (BEIR's layout), or with TREC's unused second field."""
    judgements: dict[str, dict[str, float]] = {}
    for number, fields in read_records(path):
        grade = parse_score(fields[-1]) if len(fields) in (3, 4) else None
        if grade is not None:
            grades = judgements.setdefault(fields[0], {})
            if grade > 0:
                grades[fields[-2]] = grade
        elif judgements:  # before the first judgement, it is a title or a header
            raise DocembedError(f"{path}, line {number}: expected a query id, a document id and a grade.")
    return judgements


def find_beir_files(directory: Path) -> tuple[Path, Path, Path] | None:
    """The documents, queries and judgements of a BEIR data set, if `directory` is one."""
    paths = directory / "corpus.jsonl", directory / "queries.jsonl", directory / "qrels" / "test.tsv"
    return paths if not any(map(is_absent, paths[:2])) else None


def _normalize_topic_id(name: str) -> str:
    """Early TREC topics are numbered 051, and their judgements 51."""
    return name.lstrip("0") or "0" if name.isdecimal() else name
