"""Commands that change an index."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from docembed import schemas
from docembed.cli.options import (
    DEFAULT_INDEX,
    DeviceOption,
    IndexOption,
    JsonOption,
    LanguageOption,
    ThreadsOption,
    add_cluster_options,
    add_read_options,
    add_training_options,
)
from docembed.cli.output import print_file_preview, print_json, print_message, print_read_report
from docembed.cli.parsing import expand_path_patterns
from docembed.cli.resources import (
    connect_cluster,
    find_index,
    open_index,
)
from docembed.errors import SettingError
from docembed.utils.formatting import format_count


@add_cluster_options
@add_training_options
@add_read_options
def run_index(
    sources: Annotated[
        list[str] | None,
        Argument(
            metavar="SOURCE",
            callback=expand_path_patterns,
            description="Files, directories, or -. With none, the stored sources.",
        ),
    ] = None,
    *,
    index_directory: IndexOption = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", description="Use this model, and never train.")
    ] = None,
    encoder: Annotated[
        str | None,
        Option(
            metavar="NAME",
            description="Also rank by this sentence-transformers model or directory, or `none`. Stored.",
        ),
    ] = None,
    language: LanguageOption = None,
    passage_size: Annotated[
        int | None,
        Option(metavar="N", description="Characters in a passage: 1,500 for a new index, and stored."),
    ] = None,
    retrain: Annotated[bool, Option("--retrain", description="Train the model again.")] = False,
    auto_retrain: Annotated[
        bool | None,
        Option(
            "--auto-retrain/--no-auto-retrain",
            show_default=False,
            description="Retrain when the collection has changed much. On for a new index, and stored.",
        ),
    ] = None,
    prune: Annotated[
        bool, Option("--prune", description="Drop the documents of missing or empty sources.")
    ] = False,
    restore: Annotated[
        bool, Option("--restore", description="Restore the documents that `remove` erased.")
    ] = False,
    forget: Annotated[
        bool, Option("--forget", description="Drop these sources, and their documents.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", description="List what would be read and skipped, and write nothing.")
    ] = False,
    n_jobs: ThreadsOption = -1,
    device: DeviceOption = "cpu",
    as_json: JsonOption = False,
    read_options: dict[str, Any],
    training_options: dict[str, Any],
    cluster_options: dict[str, Any],
) -> None:
    """Create or refresh an index."""
    from docembed.index.api import Index

    if forget and dry_run:
        raise SettingError("--dry-run previews reading, so it cannot be combined with --forget.")
    if forget:
        with open_index(index_directory) as index:
            print_message(f"{index.forget(sources or ()).removed:,} removed.")
        return
    directory = (index_directory or Path(DEFAULT_INDEX)) if sources else find_index(index_directory)
    if dry_run:
        _print_preview(directory, sources or [], read_options, n_jobs, as_json)
        return
    options: dict[str, Any] = {
        "retrain": retrain,
        "auto_retrain": auto_retrain,
        "passage_size": passage_size,
        "prune": prune,
        "restore": restore,
        **read_options,
        **training_options,
    }
    with connect_cluster(cluster_options, n_jobs, device) as cluster:
        result = Index.sync(
            directory,
            sources or (),
            model=model,
            encoder=encoder,
            language=language,
            n_jobs=n_jobs,
            device=device,
            backend=cluster,
            verbose=True,
            **options,
        )
    result_json = schemas.serialize_sync_result(result)
    if as_json:
        print_json(result_json)
    if result.trained:
        print_message("Retrained the model." if result.changed or result.unchanged else "Trained a model.")
    counts = (f"{result_json[key]:,} {key}" for key in ("added", "changed", "removed", "unchanged"))
    print_message(f"{directory}: {', '.join(counts)}.")
    print_read_report(result.report)


def _print_preview(
    directory: Path, sources: list[str], read_options: dict[str, Any], n_jobs: int, as_json: bool
) -> None:
    from docembed.index.ingestion.dry_run import preview_sources
    from docembed.io.report import ReadReport

    report, document_count = ReadReport(), 0
    for preview in preview_sources(directory, sources, read_options, n_jobs):
        report.extend(preview.report)
        document_count += preview.document_count
        if as_json:
            print_json(schemas.serialize_file_preview(preview))
        else:
            print_file_preview(preview)
    print_message(f"{format_count(document_count, 'document')} would be read. Nothing was written.")
    print_read_report(report)


def run_remove(
    ids: Annotated[list[str], Argument(metavar="ID", show_default=False)], index_directory: IndexOption = None
) -> None:
    """Erase documents from an index. A refresh does not restore them."""
    with open_index(index_directory) as index:
        print_message(f"{index.remove(index.id_of(name) or name for name in ids).removed:,} removed.")
