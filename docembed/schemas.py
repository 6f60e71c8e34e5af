"""The JSON output of the commands and of the web API.

Programs depend on these keys. Each is a string literal, so that renaming a Python attribute cannot change
it. Keys may be added, but not renamed or removed. `Index.info` and `describe_model` define those of `info`.
"""

import inspect
from typing import TYPE_CHECKING, Any, TypedDict

if TYPE_CHECKING:
    from docembed.evaluation.analogies import SectionScore
    from docembed.evaluation.class_report import ClassReport
    from docembed.evaluation.classification import MethodScore
    from docembed.evaluation.retrieval import RetrievalScore
    from docembed.evaluation.word_pairs import PairScore
    from docembed.index.ingestion.change_set import SyncResult
    from docembed.index.ingestion.dry_run import FilePreview
    from docembed.index.search.hits import Hit
    from docembed.io.document import Document

type JsonObject = dict[str, Any]


# The web API returns these types, and `/openapi.json` describes them.
class HitJson(TypedDict):
    id: str
    score: float
    title: str
    snippet: str
    metadata: dict[str, Any]
    highlights: list[tuple[int, int]]
    line: int | None
    page: int | None
    shared_words: list[str]
    start: int
    end: int
    relevance: float
    file_state: str | None
    corrections: dict[str, str]
    unknown_words: list[str]


class SearchResultsJson(TypedDict):
    hits: list[HitJson]
    notes: list[str]


class DocumentJson(TypedDict):
    id: str
    title: str
    metadata: dict[str, Any]
    text: str
    truncated: bool


class WordScoreJson(TypedDict):
    word: str
    score: float


def serialize_hit(hit: Hit) -> HitJson:
    return {
        "id": hit.id,
        "score": hit.score,
        "title": hit.title,
        "snippet": hit.snippet,
        "metadata": hit.metadata,
        "highlights": list(hit.highlights),
        "line": hit.line,
        "page": hit.page,
        "shared_words": list(hit.shared_words),
        "start": hit.start,
        "end": hit.end,
        "relevance": hit.relevance,
        "file_state": hit.file_state,
        "corrections": hit.corrections,
        "unknown_words": list(hit.unknown_words),
    }


def serialize_local_hit(hit: Hit) -> JsonObject:
    """For the commands. The web API does not disclose the server's paths."""
    return {**serialize_hit(hit), "text": hit.text, "path": hit.path}


def serialize_search_results(hits: list[Hit], notes: list[str]) -> SearchResultsJson:
    return {"hits": [serialize_hit(hit) for hit in hits], "notes": notes}


def serialize_document(document: Document, max_length: int) -> DocumentJson:
    return {
        "id": document.id,
        "title": document.title or document.id,
        "metadata": document.metadata,
        "text": document.text[:max_length],
        "truncated": len(document.text) > max_length,
    }


def serialize_word_score(word: str, score: float) -> WordScoreJson:
    return {"word": word, "score": score}


def serialize_sync_result(result: SyncResult) -> JsonObject:
    return {
        "added": result.added,
        "changed": result.changed,
        "removed": result.removed,
        "unchanged": result.unchanged,
        "trained": result.trained,
        "skipped": result.report.skipped,
        "problems": result.report.problems,
    }


def serialize_file_preview(preview: FilePreview) -> JsonObject:
    return {
        "file": preview.id,
        "documents": preview.document_count,
        "tables": {
            name: {"text": fields.text, "id": fields.id, "title": fields.title, "metadata": fields.metadata}
            for name, fields in preview.report.tables.items()
        },
        "skipped": preview.report.skipped,
        "problems": preview.report.problems,
    }


def serialize_plugin(kind: str, name: str, package: str, plugin_class: type) -> JsonObject:
    summary = (inspect.getdoc(plugin_class) or "").split("\n")[0]
    return {"kind": kind, "name": name, "package": package, "summary": summary}


def serialize_analogy_score(score: SectionScore) -> JsonObject:
    return {
        "section": score.section,
        "correct": score.correct,
        "answered": score.answered,
        "questions": score.questions,
        "accuracy": score.accuracy,
        "coverage": score.coverage,
    }


def serialize_word_pair_score(file_name: str, score: PairScore) -> JsonObject:
    return {"file": file_name, "spearman": score.spearman, "known": score.known, "pairs": score.pairs}


def serialize_classification_score(score: MethodScore) -> JsonObject:
    return {
        "method": score.method,
        "accuracy": score.accuracy,
        "precision_at_10": score.precision_at_10,
        "seconds": score.seconds,
    }


def serialize_class_report(report: ClassReport) -> JsonObject:
    return {
        "documents": report.held_out_count,
        "accuracy": report.accuracy,
        "classes": [
            {"label": label, "documents": count, "precision": precision, "recall": recall}
            for label, count, precision, recall in report.scores
        ],
        "confusions": [
            {"label": expected, "predicted": predicted, "documents": count}
            for expected, predicted, count in report.confusions
        ],
    }


def get_prediction_columns(label_type: type) -> dict[str, type]:
    return {"id": str, "label": label_type, "probability": float}


def serialize_retrieval_score(score: RetrievalScore) -> JsonObject:
    return {"mode": score.mode, "ndcg_at_10": score.ndcg_at_10, "map": score.map, "queries": score.queries}
