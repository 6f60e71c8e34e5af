"""`docembed predict`, and the classifier of `docembed train --label-field`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from docembed import schemas
from docembed.cli.options import JsonOption, SourcesArgument, ThreadsOption, add_read_options
from docembed.cli.output import (
    print_json,
    print_message,
    print_read_report,
    print_result,
    print_table,
    replace_control_characters,
)
from docembed.cli.resources import check_output_is_not_input
from docembed.errors import SettingError
from docembed.utils.formatting import format_count

if TYPE_CHECKING:
    from docembed.backends.cpu import CpuBackend
    from docembed.classification.classifier import Classifier
    from docembed.evaluation.class_report import ClassReport
    from docembed.io.document import Document
    from docembed.model.word_vectors import WordVectors
    from docembed.text.tokenizer import Tokenizer

_BATCH_SIZE = 4096


@add_read_options
def run_predict(
    model_path: Annotated[
        Path,
        Argument(
            metavar="MODEL", description="A file from `docembed train --label-field`.", show_default=False
        ),
    ],
    sources: SourcesArgument,
    *,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            description="A .csv, .jsonl or .parquet file. [default: print CSV]",
        ),
    ] = None,
    n_jobs: ThreadsOption = -1,
    as_json: JsonOption = False,
    read_options: dict[str, Any],
) -> None:
    """Label each document with a classifier."""
    from docembed.classification.serialization import load_classifier
    from docembed.io.document import IdList, ReadOptions
    from docembed.io.reading import check_sources, stream_sources
    from docembed.io.report import ReadReport
    from docembed.io.row_writer import check_rows_path, format_csv_lines, write_rows
    from docembed.kernels.thread_pool import ThreadPool

    check_sources(sources)
    if output and as_json:
        raise SettingError(
            "--json prints the rows, and -o writes them. Omit one, or end the file's name in .jsonl."
        )
    if output:
        check_output_is_not_input(output, [*sources, model_path])
        check_rows_path(output)
    classifier, ids, report = load_classifier(model_path), IdList(), ReadReport()
    label_types = set(map(type, classifier.classes))
    label_type = label_types.pop() if len(label_types) == 1 else str
    labels, columns = list(map(label_type, classifier.classes)), schemas.get_prediction_columns(label_type)

    def predict_rows() -> Iterator[tuple[str, Any, float]]:
        documents = stream_sources(
            sources, ReadOptions(**read_options), ids, report, pool.count, bool(output)
        )
        for batch in batched(documents, _BATCH_SIZE, strict=False):
            tokens = classifier.model.tokenizer([document.text for document in batch], pool)
            probabilities = classifier.compute_probabilities(tokens, pool)
            best = probabilities.argmax(axis=1).tolist(), probabilities.max(axis=1).tolist()
            for document, class_id, probability in zip(batch, *best, strict=True):
                yield document.id, labels[class_id], round(probability, 4)

    with ThreadPool(n_jobs) as pool:
        if output:
            write_rows(output, columns, predict_rows())
            print_message(f"{output}: labels for {format_count(len(ids), 'document')}.")
        elif as_json:
            for row in predict_rows():
                print_json(dict(zip(columns, row, strict=True)))
        else:
            for line in format_csv_lines(columns, predict_rows(), replace_control_characters):
                print_result(line)
    print_read_report(report)


def train_classifier(
    documents: Iterable[Document],
    label_field: str,
    training_options: dict[str, Any],
    tokenizer: Tokenizer,
    backend: CpuBackend,
    pretrained: WordVectors | None,
) -> tuple[Classifier, ClassReport]:
    from docembed.classification.targets import encode_targets
    from docembed.classification.training import fit_classifier, resolve_settings
    from docembed.evaluation.class_report import create_class_report
    from docembed.fitting import fit_model
    from docembed.io.labels import extract_labels

    without_texts: list[Document] = []

    def stream_texts() -> Iterator[str]:
        for document in documents:
            without_texts.append(replace(document, text=""))
            yield document.text

    tokens = tokenizer(stream_texts(), backend.pool)
    targets = encode_targets(extract_labels(without_texts, label_field))
    without_texts.clear()
    print_message(
        f"{len(targets.rows):,} of {targets.document_count:,} documents are labelled, "
        f"with {len(targets.classes):,} classes."
    )
    settings = resolve_settings(training_options, targets)
    model = fit_model(backend.load(tokens, tokenizer), settings, backend, True, pretrained)
    classifier, held_out = fit_classifier(model, tokens, targets, backend.pool)
    return classifier, create_class_report(classifier.classes, *held_out)


def print_class_report(report: ClassReport) -> None:
    if report.accuracy is None:
        print_message("No document could be held out to measure the accuracy. Label several for each class.")
        return
    print_result(
        f"Held-out accuracy: {report.accuracy:.1%}, on {format_count(report.held_out_count, 'document')}.\n"
    )
    rows = [
        (label, f"{count:,}", *("-" if share is None else f"{share:.1%}" for share in shares))
        for label, count, *shares in report.scores
    ]
    print_table([("label", "held out", "precision", "recall"), *rows])
    if report.confusions:
        print_result("\nMost confused:")
        print_table([("label", "predicted", "documents"), *report.confusions])
