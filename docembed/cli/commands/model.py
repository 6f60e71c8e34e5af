"""Commands on models and plugins."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from docembed import schemas
from docembed.cli.commands.classify import print_class_report, train_classifier
from docembed.cli.options import (
    DeviceOption,
    IndexOption,
    JsonOption,
    SourcesArgument,
    ThreadsOption,
    add_cluster_options,
    add_read_options,
    add_training_options,
)
from docembed.cli.output import print_json, print_message, print_read_report, print_table
from docembed.cli.resources import (
    check_output_is_not_input,
    connect_cluster,
    open_index,
    open_word_vectors,
)
from docembed.errors import SettingError
from docembed.utils.formatting import format_count

if TYPE_CHECKING:
    from docembed.backends.base import Backend, Dataset
    from docembed.backends.dask.backend import DaskBackend
    from docembed.io.document import IdList
    from docembed.io.report import ReadReport
    from docembed.kernels.thread_pool import ThreadPool
    from docembed.text.tokenizer import Tokenizer
    from docembed.training.checkpoint import Checkpoint

ModelArgument = Annotated[
    Path, Argument(metavar="MODEL", description="A file from `docembed train`.", show_default=False)
]


@add_cluster_options
@add_training_options
@add_read_options
def run_train(
    sources: SourcesArgument,
    *,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", description="The file to write.")],
    label_field: Annotated[
        str | None,
        Option(
            metavar="NAME", description="Train a classifier on this field; `folder` takes the subdirectories."
        ),
    ] = None,
    language: Annotated[
        str | None, Option(metavar="NAME", description="Stem words of this language.")
    ] = None,
    pretrained_words: Annotated[
        Path | None, Option(metavar="FILE", description="Start from the word vectors of this file.")
    ] = None,
    checkpoint_path: Annotated[
        Path | None,
        Option(
            "--checkpoint", metavar="FILE", description="Save progress here, and resume from it if it exists."
        ),
    ] = None,
    n_jobs: ThreadsOption = -1,
    device: DeviceOption = "cpu",
    as_json: JsonOption = False,
    read_options: dict[str, Any],
    training_options: dict[str, Any],
    cluster_options: dict[str, Any],
) -> None:
    """Train a model or a classifier, and save it."""
    from docembed.backends.selection import create_backend
    from docembed.classification.serialization import save_classifier
    from docembed.fitting import fit_model
    from docembed.io.document import IdList, ReadOptions
    from docembed.io.reading import check_sources, stream_sources
    from docembed.io.report import ReadReport
    from docembed.kernels.thread_pool import ThreadPool
    from docembed.model.container import is_model_file
    from docembed.model.serialization import describe_model, save_model
    from docembed.model.settings import Settings
    from docembed.text.tokenizer import Tokenizer, resolve_stemmer
    from docembed.training.checkpoint import Checkpoint
    from docembed.utils.atomic_write import check_writable

    settings, tokenizer = Settings(**training_options), Tokenizer(stemmer=resolve_stemmer(language))
    check_sources(sources)
    check_writable(output)
    if not (output.exists() and is_model_file(output)):  # a model is never read as a document
        check_output_is_not_input(output, [*sources, pretrained_words])
    if checkpoint_path and cluster_options:
        raise SettingError(
            "--checkpoint does not work on a Dask cluster. Omit it, or --scheduler and --workers."
        )
    if label_field is not None and cluster_options:
        raise SettingError("--label-field does not work on a Dask cluster. Omit --scheduler and --workers.")
    if checkpoint_path and checkpoint_path.resolve() == output.resolve():
        raise SettingError("--checkpoint and -o name the same file. Specify different paths.")
    checkpoint = Checkpoint(checkpoint_path) if checkpoint_path else None
    if checkpoint_path and checkpoint_path.exists():
        print_message(f"Resuming from {checkpoint_path}.")
    pretrained = open_word_vectors(pretrained_words) if pretrained_words else None
    class_report = None
    with ThreadPool(n_jobs) as pool, connect_cluster(cluster_options, n_jobs, device) as cluster:
        if label_field is None:
            dataset, backend, _, report = _load_dataset(
                sources, read_options, tokenizer, pool, device, cluster, checkpoint
            )
            model = fit_model(dataset, settings, backend, show_progress=True, pretrained=pretrained)
            save_model(model, output)
        else:
            backend, report = create_backend(device, pool, checkpoint), ReadReport()
            documents = stream_sources(
                sources, ReadOptions(**read_options), IdList(), report, pool.count, True
            )
            classifier, class_report = train_classifier(
                documents, label_field, training_options, tokenizer, backend, pretrained
            )
            save_classifier(classifier, output)
            model = classifier.model
    if checkpoint_path:
        checkpoint_path.unlink(missing_ok=True)
    if as_json:
        held_out = {"held_out": schemas.serialize_class_report(class_report)} if class_report else {}
        print_json(describe_model(model) | held_out)
    print_message(
        f"{output}: trained on {format_count(model.document_count, 'document')}, "
        f"with {format_count(len(model.vocabulary), 'term')}."
    )
    if model.coverage:
        print_message(
            "Pretrained vectors cover {:.1%} of them, and {:.1%} of the text.".format(*model.coverage)
        )
    if class_report and not as_json:
        print_class_report(class_report)
    print_read_report(report)


@add_cluster_options
@add_read_options
def run_infer(
    model_path: ModelArgument,
    sources: SourcesArgument,
    *,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            description="A .npy, .jsonl, .parquet, or word2vec .txt or .bin file.",
        ),
    ],
    n_jobs: ThreadsOption = -1,
    device: DeviceOption = "cpu",
    read_options: dict[str, Any],
    cluster_options: dict[str, Any],
) -> None:
    """Write a vector for each document."""
    from docembed.io.reading import check_sources
    from docembed.io.table_writer import get_ids_path, get_vector_writer
    from docembed.kernels.thread_pool import ThreadPool
    from docembed.model.model import warn_zero_vectors
    from docembed.model.serialization import load_model

    check_sources(sources)
    write, model = get_vector_writer(output), load_model(model_path)
    check_output_is_not_input(output, [*sources, model_path])
    with ThreadPool(n_jobs) as pool, connect_cluster(cluster_options, n_jobs, device) as cluster:
        dataset, backend, ids, report = _load_dataset(
            sources, read_options, model.tokenizer, pool, device, cluster
        )
        vectors = backend.embed(dataset, model, show_progress=True)
    warn_zero_vectors(vectors, ids)
    write(output, ids, vectors)
    ids_note = f", with their ids in {get_ids_path(output)}" if output.suffix.lower() == ".npy" else ""
    print_message(f"{output}: {len(ids):,} vectors of {vectors.shape[1]} dimensions{ids_note}.")
    print_read_report(report)


def _load_dataset(
    sources: list[str],
    read_options: dict[str, Any],
    tokenizer: Tokenizer,
    pool: ThreadPool,
    device: str,
    cluster: DaskBackend | None,
    checkpoint: Checkpoint | None = None,
) -> tuple[Dataset, Backend, IdList, ReadReport]:
    from docembed.backends.selection import create_backend
    from docembed.io.document import IdList, ReadOptions
    from docembed.io.reading import STANDARD_INPUT, stream_sources
    from docembed.io.report import ReadReport

    options, ids, report = ReadOptions(**read_options), IdList(), ReadReport()
    if cluster and STANDARD_INPUT not in sources:
        from docembed.backends.dask.loading import read_sources

        return read_sources(cluster.scheduler, sources, options, tokenizer, ids, report), cluster, ids, report
    backend = cluster or create_backend(device, pool, checkpoint)
    documents = stream_sources(sources, options, ids, report, pool.count, show_progress=True)
    tokens = tokenizer((document.text for document in documents), pool)
    return backend.load(tokens, tokenizer), backend, ids, report


def run_info(
    model_or_index: Annotated[Path | None, Argument(metavar="MODEL_OR_INDEX", show_default=False)] = None,
    index_directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Describe a model, a classifier or an index."""
    if model_or_index is None or model_or_index.is_dir():
        with open_index(model_or_index or index_directory) as index:
            description = index.info()
    else:
        description = _describe_file(model_or_index)
    if as_json:
        print_json(description)
    else:
        print_table(list(_flatten_description(description)))


def run_plugins(as_json: JsonOption = False) -> None:
    """List the installed losses and architectures."""
    from docembed.training.registry import get_registry

    rows = [schemas.serialize_plugin(*entry) for entry in sorted(get_registry().entries.values())]
    if as_json:
        for row in rows:
            print_json(row)
    else:
        print_table([list(row.values()) for row in rows])
    for plugin, reason in get_registry().broken.items():
        print_message(f"The plugin {plugin} is broken, and was not loaded: {reason}")


def _describe_file(path: Path) -> dict[str, Any]:
    from docembed.classification.classifier import Classifier
    from docembed.classification.serialization import load_classifier_or_model
    from docembed.model.serialization import describe_model

    if isinstance(loaded := load_classifier_or_model(path), Classifier):
        return {"kind": "classifier", "classes": loaded.classes} | describe_model(loaded.model)
    return describe_model(loaded)


def _flatten_description(description: Mapping[str, Any], indent: str = "") -> Iterator[tuple[str, object]]:
    for name, value in description.items():
        label = indent + name.replace("_", " ")
        if name == "settings" and "plan" in description:  # the plan has the resolved value of each "auto"
            settings = {key: item for key, item in value.items() if key not in ("loss", "random_state")}
            yield from _flatten_description(settings | description["plan"], indent)
        elif name != "plan" and isinstance(value, dict) and value:
            yield label, ""
            yield from _flatten_description(value, indent + "  ")
        elif name != "plan":
            items = value if isinstance(value, list) else [value]
            yield label, ", ".join(map(_format_value, items))


def _format_value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return "-" if value is None or value == {} else str(value)
