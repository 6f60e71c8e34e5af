"""Reading sources into documents. A bad file or row is reported, and the others are still read."""

import hashlib
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from itertools import batched, islice, repeat
from pathlib import Path
from typing import NamedTuple

from docembed.errors import DocembedError, SpillError
from docembed.io.content import open_decompressed
from docembed.io.document import Document, IdList, ReadOptions, estimate_document_size
from docembed.io.encoding import open_text
from docembed.io.listing import SourceFile, check_exists, list_files
from docembed.io.readers.formats import get_format, parse_file
from docembed.io.readers.input_file import InputFile
from docembed.io.report import ReadReport, SkipError, SkipReason, create_no_documents_error
from docembed.io.secrets import filter_secrets
from docembed.io.suffixes import get_suffix
from docembed.utils.progress import open_progress_bar
from docembed.utils.spill import Spool
from docembed.utils.validation import check_length

STANDARD_INPUT = "-"
READER_VERSION = 2  # increment it when a file yields other documents, so that indexes read all files again
_MIN_PARALLEL_SECONDS = 1.5  # estimated reading time that justifies starting processes
_SECONDS_PER_FILE = 3e-4
_SECONDS_PER_SLOW_BYTE = 1e-7
_MAX_PARALLEL_FILE_SIZE = 1 << 23  # pickling the documents of a larger text file costs more than parsing it
_FILES_PER_BATCH = 2048
_PARENT_POLL_SECONDS = 0.2
_ALL_DOCUMENTS = slice(None)


class ReadResult(NamedTuple):
    documents: Spool[Document] | list[Document]
    report: ReadReport


def check_sources(sources: Iterable[str]) -> None:
    """Fail on a missing source before any slow or persistent work."""
    for source in sources:
        if source != STANDARD_INPUT:
            check_exists(Path(source))


def read_sources(
    sources: Iterable[str], options: ReadOptions, n_jobs: int = 1, show_progress: bool = False
) -> ReadResult:
    report = ReadReport()
    return ReadResult(list(stream_sources(sources, options, IdList(), report, n_jobs, show_progress)), report)


def stream_sources(
    sources: Iterable[str],
    options: ReadOptions,
    ids: IdList,
    report: ReadReport,
    n_jobs: int,
    show_progress: bool,
) -> Iterator[Document]:
    """Yield the documents without loading them all into memory, and fill `ids` and `report`."""
    for source in sources:
        if source == STANDARD_INPUT:
            results: Iterable[ReadResult] = [read_standard_input(options)]
        else:
            results = read_files(list_files(Path(source), options, report), options, n_jobs, show_progress)
        for result in results:
            report.extend(result.report)
            for document in result.documents:
                ids.append(document.id)
                yield document
    if not len(ids):
        raise create_no_documents_error(report)
    ids.check_unique()


def read_files(
    files: Sequence[SourceFile], options: ReadOptions, n_jobs: int, show_progress: bool
) -> Iterator[ReadResult]:
    """Yield one result per file, in order. Parsers hold the GIL, so parallel reading uses processes."""
    costs = [
        _SECONDS_PER_FILE + file.status.st_size * _SECONDS_PER_SLOW_BYTE * _is_slow(file) for file in files
    ]
    in_parallel = n_jobs != 1 and sum(costs) - max(costs, default=0) > _MIN_PARALLEL_SECONDS
    with open_progress_bar("Reading", len(files), show_progress) as report_progress:
        for batch in batched(files, _FILES_PER_BATCH, strict=False):
            for result in (
                _read_in_processes(batch, options, n_jobs)
                if in_parallel
                else map(read_file, batch, repeat(options))
            ):
                yield result
                report_progress(1)


def _is_slow(file: SourceFile) -> bool:
    return get_format(get_suffix(file.id)).is_slow


def _read_in_processes(
    files: Sequence[SourceFile], options: ReadOptions, n_jobs: int
) -> Iterator[ReadResult]:
    from joblib import Parallel, delayed

    submitted = {file.id for file in files if _is_slow(file) or file.status.st_size < _MAX_PARALLEL_FILE_SIZE}
    # Paths are absolute because a reused worker keeps its initial working directory.
    jobs = [delayed(read_file)(file.absolute(), options) for file in files if file.id in submitted]
    parallel = Parallel(
        n_jobs, return_as="generator", initializer=_initialize_worker, initargs=(os.getpid(),)
    )
    try:
        results = parallel(jobs)
        for file in files:
            yield next(results) if file.id in submitted else read_file(file, options)
        next(results, None)  # joblib warns about a generator that is not exhausted
    except BrokenExecutor:
        raise DocembedError(
            "A reader process was killed, possibly for lack of memory. Run again, or add --threads 1."
        ) from None


def _initialize_worker(parent_pid: int) -> None:
    """Exit when the parent does, even if it is killed. The parent handles Ctrl-C."""

    def wait_for_parent_exit() -> None:
        while os.getppid() == parent_pid:
            time.sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere, the parent's process id does not change
        threading.Thread(target=wait_for_parent_exit, daemon=True).start()


def read_file(file: SourceFile, options: ReadOptions, document_slice: slice = _ALL_DOCUMENTS) -> ReadResult:
    """Read the documents in `document_slice`. A failure is recorded in the report, and gives no documents."""
    report, suffix = ReadReport(), get_suffix(file.id)
    try:
        with (
            file.path.open("rb") as stream,
            open_decompressed(
                stream, file.id, get_format(suffix).is_text and not options.encoding
            ) as content,
        ):
            input_file = InputFile(file.id, content, suffix, file.in_directory, options, report)
            return ReadResult(_collect_documents(input_file, document_slice), report)
    except SpillError, MemoryError, KeyboardInterrupt, SystemExit:
        raise
    except SkipError as skip:
        report = ReadReport()
        if skip.reason is SkipReason.BINARY and not file.in_directory:
            report.problems.append(f"{file.id}: it is binary, and not in a supported format")
        else:
            report.skip_file(file.id, skip.reason)
    except UnicodeError as error:
        report.problems.append(f"{file.id}: {error}. Name its encoding with --encoding.")
    except (DocembedError, OSError) as error:
        report.problems.append(f"{file.id}: {getattr(error, 'strerror', None) or error}")
    except BaseException as error:  # each library has its own errors, and a Rust panic is not an Exception
        report.problems.append(f"{file.id}: it is damaged, locked or misnamed ({error})")
    return ReadResult([], report)


def read_standard_input(options: ReadOptions) -> ReadResult:
    """Read JSON if the input starts like JSON, a table if it has a text field, and otherwise text."""
    report = ReadReport()
    try:
        with open_decompressed(sys.stdin.buffer, STANDARD_INPUT) as content:
            # The name is a content hash, so that rows without ids never replace those of an earlier input.
            name = f"stdin-{hashlib.file_digest(content, 'sha256').hexdigest()[:8]}"  # type: ignore[call-overload]
            with open_text(content, options.encoding) as text:
                start = text.read(1000).lstrip()
            has_text_field = re.match(r'(?i)(.*[,;\t|] *)?"?text"? *([,;\t|]|\n)', start)
            suffix = ".csv" if has_text_field and re.match(r".*[,;\t|]", start) else ""
            suffix = ".jsonl" if re.match(r'\{\s*"|\[\s*[{"]', start) else suffix
            file = InputFile(name, content, suffix, False, options, report)
            return ReadResult(_collect_documents(file), report)
    except (SkipError, UnicodeError, DocembedError) as error:
        raise DocembedError(f"Cannot read standard input: {error}") from None


def _collect_documents(file: InputFile, document_slice: slice = _ALL_DOCUMENTS) -> Spool[Document]:
    """Read the whole file before any of it is used, so that a failure partway through changes nothing."""
    documents, ids = Spool(estimate_document_size), IdList()
    parsed = filter_secrets(parse_file(file), file.id, file.in_directory, file.report)
    for document in islice(parsed, document_slice.start, None, document_slice.step):
        check_length(document.text, document.id)
        documents.append(document)
        ids.append(document.id)
        file.report.valid_row_count += 1
    ids.check_unique()
    return documents
