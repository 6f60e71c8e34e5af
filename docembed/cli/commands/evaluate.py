"""`docembed evaluate`."""

import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from docembed import schemas
from docembed.cli.options import (
    IndexOption,
    JsonOption,
    LanguageOption,
    SourcesArgument,
    ThreadsOption,
    WordVectorsArgument,
    add_read_options,
    add_training_options,
)
from docembed.cli.output import print_json, print_message, print_read_report, print_table
from docembed.cli.parsing import expand_path_patterns
from docembed.cli.resources import open_index, open_word_vectors
from docembed.errors import SettingError

ModelOption = Annotated[
    Path | None, Option(metavar="FILE", description="Measure this model instead of training one.")
]
_COLUMN_HEADINGS = {"precision_at_10": "P@10", "ndcg_at_10": "nDCG@10", "map": "MAP"}


def run_analogies(
    model: WordVectorsArgument,
    questions: Annotated[
        Path, Argument(metavar="QUESTIONS", description="Four words a line, or word pairs.")
    ],
    max_words: Annotated[
        int, Option(metavar="N", description="Use only the N most frequent words.")
    ] = 300_000,
    n_jobs: ThreadsOption = -1,
    as_json: JsonOption = False,
) -> None:
    """Accuracy on questions such as: man is to king as woman is to ...?"""
    from docembed.evaluation.analogies import evaluate_analogies

    scores = evaluate_analogies(open_word_vectors(model), questions, max_words, n_jobs)
    _print_scores(map(schemas.serialize_analogy_score, scores), as_json)


def run_word_pairs(
    model: WordVectorsArgument,
    files: Annotated[
        list[Path],
        Argument(metavar="FILE", callback=expand_path_patterns, description="Two words and a rating a line."),
    ],
    as_json: JsonOption = False,
) -> None:
    """Correlation with people's ratings, as in WordSim-353 and SimLex-999."""
    from docembed.evaluation.word_pairs import evaluate_word_pairs

    vectors = open_word_vectors(model)
    rows = (
        schemas.serialize_word_pair_score(path.name, evaluate_word_pairs(vectors, path)) for path in files
    )
    _print_scores(rows, as_json)


@add_training_options
@add_read_options
def run_classify(
    sources: SourcesArgument,
    *,
    label_field: Annotated[
        str, Option(metavar="NAME", description="The field that holds the label.")
    ] = "label",
    model: ModelOption = None,
    n_jobs: ThreadsOption = -1,
    as_json: JsonOption = False,
    read_options: dict[str, Any],
    training_options: dict[str, Any],
) -> None:
    """Accuracy and time of the vectors and the classifier, beside TF-IDF, LSA and NB-SVM."""
    from docembed.evaluation.classification import compare_methods, split_documents
    from docembed.io.document import ReadOptions
    from docembed.io.reading import read_sources
    from docembed.kernels.thread_pool import ThreadPool
    from docembed.model.serialization import load_model
    from docembed.model.settings import Settings

    if model and training_options:
        raise SettingError(
            "A model from --model is not trained again. Omit --model, or the training options."
        )
    settings, pool = Settings(**training_options), ThreadPool(n_jobs)
    documents, report = read_sources(sources, ReadOptions(**read_options), n_jobs, show_progress=True)
    split = split_documents(list(documents), label_field, settings.random_state)
    print_message(
        f"{len(split.fit):,} documents to fit ({len(split.labels):,} labelled), {len(split.test):,} to test."
    )
    with pool:
        results = compare_methods(
            split, load_model(model) if model else training_options, pool, show_progress=True
        )
        _print_scores(map(schemas.serialize_classification_score, results), as_json)
    print_read_report(report)


@add_training_options
@add_read_options
def run_retrieval(
    sources: Annotated[
        list[str] | None,
        Argument(
            metavar="SOURCE",
            callback=expand_path_patterns,
            description="Documents, or a BEIR directory. With none, the index is used.",
        ),
    ] = None,
    *,
    queries: Annotated[
        Path | None, Option(metavar="FILE", description="JSON Lines, TSV or TREC topics.")
    ] = None,
    qrels: Annotated[
        Path | None, Option(metavar="FILE", description="The judgements: TSV, TREC or BEIR.")
    ] = None,
    index_directory: IndexOption = None,
    model: ModelOption = None,
    language: LanguageOption = None,
    n_jobs: ThreadsOption = -1,
    as_json: JsonOption = False,
    read_options: dict[str, Any],
    training_options: dict[str, Any],
) -> None:
    """nDCG@10 and MAP of each search mode, on judged queries."""
    from docembed.evaluation.retrieval import (
        evaluate_retrieval,
        find_beir_files,
        read_judgements,
        read_queries,
    )
    from docembed.index.api import Index
    from docembed.io.report import ReadReport

    if sources and len(sources) == 1 and (beir := find_beir_files(Path(sources[0]))):
        sources, queries, qrels = [str(beir[0])], queries or beir[1], qrels or beir[2]
    if queries is None or qrels is None:
        raise SettingError("Specify --queries and --qrels, or a directory in BEIR's layout.")
    if index_directory if sources else (model or language or read_options or training_options):
        raise SettingError("Specify either an index, or sources and the options to index them with.")
    query_texts, judgements, report = read_queries(queries), read_judgements(qrels), ReadReport()
    with ExitStack() as stack:
        if sources:
            index_directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            options = {
                "model": model,
                "language": language,
                "n_jobs": n_jobs,
                **read_options,
                **training_options,
            }
            report = Index.sync(index_directory, sources, verbose=True, **options).report
        index = stack.enter_context(open_index(index_directory))
        scores = evaluate_retrieval(index, query_texts, judgements)
        _print_scores(map(schemas.serialize_retrieval_score, scores), as_json)
    print_read_report(report)


def _print_scores(results: Iterable[Mapping[str, Any]], as_json: bool) -> None:
    rows = list(results)
    if as_json:
        for row in rows:
            print_json(row)
    else:
        cells = [[_format_cell(value) for value in row.values()] for row in rows]
        print_table([[_COLUMN_HEADINGS.get(name, name) for name in rows[0]], *cells])


def _format_cell(value: object) -> object:
    return f"{value:.3f}" if isinstance(value, float) else "-" if value is None else value
