"""Printing. Control characters in documents, ids and paths are replaced before they reach a terminal."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import typer

from docembed.schemas import serialize_local_hit
from docembed.utils.formatting import format_count

if TYPE_CHECKING:
    from docembed.index.ingestion.dry_run import FilePreview
    from docembed.index.search.hits import Hit
    from docembed.io.report import ReadReport

_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_MAX_PRINTED_PROBLEMS = 50
_FILE_STATE_LABELS = {"changed": "file changed since indexing", "missing": "file is missing"}


def replace_control_characters(text: object) -> str:
    """Return a single line of the same length, so that offsets into `text` remain valid."""
    return _CONTROL_CHARACTERS.sub(" ", str(text))


def print_message(message: str) -> None:
    """Print a diagnostic message to standard error."""
    print("\n".join(map(replace_control_characters, message.split("\n"))), file=sys.stderr)


def print_result(line: str) -> None:
    """Print to standard output, replacing the characters that its encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    typer.echo(line.encode(encoding, "replace").decode(encoding))


def print_json(value: Mapping[str, Any]) -> None:
    print_result(json.dumps(value))


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """Print aligned columns, one line per row, without borders, wrapping or markup."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, 2))
    for row in rows:
        table.add_row(*(Text(replace_control_characters(cell)) for cell in row))
    console = Console(width=sys.maxsize, force_terminal=False)
    for segments in console.render_lines(table, pad=False)[: len(rows)]:
        print_result("".join(segment.text for segment in segments).rstrip())


def print_hits(hits: Sequence[Hit], as_json: bool) -> None:
    if not hits:
        print_message("No hits.")
    for rank, hit in enumerate(hits, 1):
        if as_json:
            print_json(serialize_local_hit(hit))
            continue
        location = f"page {hit.page}" if hit.page else f"line {hit.line}" if hit.line else None
        state = _FILE_STATE_LABELS.get(hit.file_state or "")
        details = ", ".join(
            filter(None, [hit.id if hit.id != hit.title else None, location, state, f"{hit.score:.2f}"])
        )
        title, details = (
            typer.style(replace_control_characters(hit.title), bold=True),
            replace_control_characters(f"({details})"),
        )
        print_result(f"{rank:2}. {title}  {typer.style(details, dim=True)}")
        snippet = replace_control_characters(hit.snippet)
        for start, end in reversed(hit.highlights):
            snippet = snippet[:start] + typer.style(snippet[start:end], "yellow", bold=True) + snippet[end:]
        print_result(f"    {snippet}")
        if hit.shared_words:
            print_result(f"    shared words: {replace_control_characters(', '.join(hit.shared_words))}")


def print_hit_locations(hits: Sequence[Hit], with_snippets: bool) -> None:
    """Print `path:line:snippet` as grep does, or each path once. An id stands in for a missing path."""
    if not hits:
        print_message("No hits.")
    lines = [
        f"{hit.path or hit.id}:{hit.line or 1}:{hit.snippet}" if with_snippets else hit.path or hit.id
        for hit in hits
    ]
    for line in dict.fromkeys(lines):
        print_result(replace_control_characters(line))
    for path, state in {hit.path: hit.file_state for hit in hits}.items():
        if state in _FILE_STATE_LABELS:
            print_message(f"Note: {replace_control_characters(path)}: {_FILE_STATE_LABELS[state]}.")


def print_document_text(text: str) -> None:
    """Line breaks and tabs are kept."""
    for line in text.replace("\r\n", "\n").replace("\f", "\n").removesuffix("\n").split("\n"):
        print_result("\t".join(map(replace_control_characters, line.split("\t"))))


def print_file_preview(preview: FilePreview) -> None:
    count, report = preview.document_count, preview.report
    if reason := report.skipped_files.get(preview.id):
        lines = [f"{preview.id}: skipped ({reason})"]
    else:
        counts = [format_count(count, "document")]
        counts += [f"{number:,} skipped ({reason})" for reason, number in report.skipped.items()]
        counts += [f"{len(report.problems):,} not read"] * bool(report.problems)
        lines = [f"{preview.id}: {', '.join(counts)}"]
    for table, fields in report.tables.items():
        roles = {"text": fields.text, "id": [fields.id], "title": [fields.title], "metadata": fields.metadata}
        parts = [f"{role}: {', '.join(filter(None, names))}" for role, names in roles.items() if any(names)]
        lines.append("    " + f"{table}: " * (len(report.tables) > 1) + "; ".join(parts))
    for line in lines:
        print_result(replace_control_characters(line))


def print_read_report(report: ReadReport) -> None:
    """Print the skipped and failed inputs, and exit with status 1 if any failed."""
    for note in dict.fromkeys(report.notes):
        print_message(f"Note: {replace_control_characters(note)}")
    if report.skipped:
        print_message(
            "Skipped: "
            + ", ".join(f"{count:,} {reason}" for reason, count in report.skipped.most_common())
            + "."
        )
    for problem in report.problems[:_MAX_PRINTED_PROBLEMS]:
        print_message(f"Not read: {replace_control_characters(problem)}")
    if len(report.problems) > _MAX_PRINTED_PROBLEMS:
        print_message(f"... and {len(report.problems) - _MAX_PRINTED_PROBLEMS:,} more.")
    if report.problems:
        raise typer.Exit(1)
