"""Getting documents onto the workers: from files, from this process, or from a Dask collection."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import dask
import numpy as np
from distributed import get_worker

from docembed.backends.dask.dataset import DaskDataset
from docembed.backends.dask.scheduler import WorkerScheduler
from docembed.backends.dask.tasks import Partition, create_thread_pool
from docembed.errors import DocembedError
from docembed.io.document import IdList, ReadOptions
from docembed.io.listing import SourceFile, list_files
from docembed.io.reading import read_file
from docembed.io.report import ReadReport, create_no_documents_error
from docembed.text.documents import Text
from docembed.text.tokenizer import Tokenizer, Tokens
from docembed.utils.arrays import compute_offsets

_MIN_FILES_PER_WORKER = 8  # a file larger than this share of a worker's load is divided among all workers


def read_sources(
    scheduler: WorkerScheduler,
    sources: Sequence[str],
    options: ReadOptions,
    tokenizer: Tokenizer,
    ids: IdList,
    report: ReadReport,
) -> DaskDataset:
    """Workers read the files, at the same paths as here. `ids` and `report` are filled."""
    count = len(scheduler)
    files = [file.absolute() for source in sources for file in list_files(Path(source), options, report)]
    max_size = sum(file.status.st_size for file in files) / count / _MIN_FILES_PER_WORKER
    assignments: list[list[tuple[int, slice]]] = [[] for _ in range(count)]
    for file_index, file in enumerate(files):
        if file.status.st_size > max_size:
            for worker, assignment in enumerate(assignments):
                assignment.append((file_index, slice(worker, None, count)))
        else:
            assignments[file_index % count].append((file_index, slice(None)))
    partitions = [
        scheduler.submit(
            worker, partial(_read_files, [(files[i], rows) for i, rows in assignment], options, tokenizer)
        )
        for worker, assignment in enumerate(assignments)
    ]
    sizes = np.zeros(len(files), np.int64)
    summaries = scheduler.gather(attrgetter("document_counts", "report"), partitions)
    for assignment, (counts, worker_report) in zip(assignments, summaries, strict=True):
        sizes[[file_index for file_index, _ in assignment]] += np.array(counts, np.int64)
        report.extend(worker_report)
    report.problems[:] = dict.fromkeys(report.problems)
    if not sizes.any():
        raise create_no_documents_error(report)
    offsets, partition_ids = compute_offsets(sizes), np.empty(sizes.sum(), np.int32)
    for worker, (assignment, (counts, _)) in enumerate(zip(assignments, summaries, strict=True)):
        for (file_index, rows), document_count in zip(assignment, counts, strict=True):
            if document_count != len(range(sizes[file_index])[rows]):
                causes = (problem for problem in report.problems if problem.startswith(files[file_index].id))
                raise DocembedError(
                    f"The Dask workers read different documents from {files[file_index].path}. "
                    f"Give every worker the same file, and access to it. {next(causes, '')}"
                )
            partition_ids[offsets[file_index] : offsets[file_index + 1]][rows] = worker
    pending_ids = [iter(future.result()) for future in scheduler.map(attrgetter("ids"), partitions)]
    ids.extend(next(pending_ids[worker]) for worker in partition_ids)
    ids.check_unique()
    return DaskDataset(scheduler, partitions, partition_ids, tokenizer)


def scatter_tokens(scheduler: WorkerScheduler, tokens: Tokens, tokenizer: Tokenizer) -> DaskDataset:
    count, document_count = len(scheduler), len(tokens.corpus)
    partitions = []
    for worker in range(count):
        corpus = tokens.corpus.take_documents(np.arange(worker, document_count, count))
        partitions.append(scheduler.submit(worker, partial(Partition, Tokens(tokens.words, corpus))))
    return DaskDataset(scheduler, partitions, np.arange(document_count, dtype=np.int32) % count, tokenizer)


def tokenize_collection(scheduler: WorkerScheduler, documents: Any, tokenizer: Tokenizer) -> DaskDataset:
    """For a Dask bag or series. Adjacent partitions are concatenated until no worker has two."""
    tokenize = dask.delayed(partial(_tokenize_partition, tokenizer), name="tokenize", pure=False)
    parts = scheduler.client.compute([tokenize(*item) for item in enumerate(documents.to_delayed())])
    groups = np.array_split(np.arange(len(parts)), min(len(scheduler), len(parts)))
    partitions = [
        scheduler.submit(worker, _concatenate_partitions, *(parts[index] for index in group))
        for worker, group in enumerate(groups)
    ]
    sizes = scheduler.gather(_get_document_count, partitions)
    return DaskDataset(
        scheduler, partitions, np.repeat(np.arange(len(sizes), dtype=np.int32), sizes), tokenizer
    )


def _read_files(
    files: Sequence[tuple[SourceFile, slice]], options: ReadOptions, tokenizer: Tokenizer
) -> Partition:
    ids, document_counts, report = IdList(), [], ReadReport()

    def iterate_texts() -> Iterator[str]:
        for file, rows in files:
            _check_worker_copy(file)
            result = read_file(file, options, rows)
            if result.report.problems and not result.documents and not result.report.invalid_rows:
                result.report.problems[-1] += f" (on the worker {get_worker().address})"
            # The workers that share a file count the same skips, but can fail independently.
            report.extend(ReadReport(result.report.problems) if rows.start else result.report)
            document_counts.append(len(result.documents))
            for document in result.documents:
                ids.append(document.id)
                yield document.text

    with create_thread_pool() as pool:
        return Partition(tokenizer(iterate_texts(), pool), ids, document_counts, report)


def _check_worker_copy(file: SourceFile) -> None:
    try:
        size = file.path.stat().st_size
    except OSError as error:
        cause = error.strerror
    else:
        if size == file.status.st_size:
            return
        cause = f"its copy has {size:,} bytes instead of {file.status.st_size:,}"
    raise DocembedError(
        f"The Dask worker {get_worker().address} cannot read {file.path}: {cause}. "
        "Give every worker the same files at the same paths."
    )


def _tokenize_partition(tokenizer: Tokenizer, index: int, texts: Iterable[Text]) -> Partition:
    try:
        with create_thread_pool() as pool:
            return Partition(tokenizer(texts, pool))
    except DocembedError as error:
        raise type(error)(f"In partition {index}: ", *error.args) from None


def _concatenate_partitions(*partitions: Partition) -> Partition:
    return Partition(Tokens.concatenate([partition.tokens for partition in partitions]))


def _get_document_count(partition: Partition) -> int:
    return len(partition.tokens.corpus)
