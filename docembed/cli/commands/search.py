"""Commands that read an index."""

import os
import sys
from collections.abc import Iterator
from typing import Annotated, Literal

from typer import Argument, Option

from docembed import schemas
from docembed.cli.options import IndexOption, JsonOption, ResultCountOption, WhereOption
from docembed.cli.output import (
    print_document_text,
    print_hit_locations,
    print_hits,
    print_json,
    print_message,
    print_result,
    replace_control_characters,
)
from docembed.cli.resources import (
    open_index,
)
from docembed.errors import DocembedError, SettingError, capture_warnings
from docembed.utils.formatting import format_count


def run_demo(
    query: Annotated[
        str, Argument(metavar="QUERY", description="What to look for.")
    ] = "volcanoes and earthquakes on islands",
    k: ResultCountOption = 5,
    as_json: JsonOption = False,
) -> None:
    """Index the bundled World Factbook and search it."""
    from docembed.demo import open_demo_index

    with open_demo_index() as directory, open_index(directory) as index:
        print_message(f'Searching {len(index):,} passages of The World Factbook for "{query}"')
        print_hits(index.search(query, k), as_json)
    print_message("See it in a browser, with a map: docembed serve --demo")
    print_message("Now try your own text: docembed index DIRECTORY, then docembed search QUERY")


def run_search(
    query: Annotated[
        list[str] | None,
        Argument(
            metavar="QUERY",
            description="What to look for, or - for a query per line of standard input.",
            show_default=False,
        ),
    ] = None,
    index_directory: IndexOption = None,
    k: ResultCountOption = 10,
    mode: Annotated[str, Option(metavar="hybrid|vector|keyword", description="How to rank.")] = "hybrid",
    where: WhereOption = None,
    passages: Annotated[
        bool, Option("--passages", description="A hit per passage, not per document.")
    ] = False,
    plain: Annotated[bool, Option("--plain", description="Turn the query syntax off.")] = False,
    output_format: Annotated[
        Literal["text", "paths", "grep"],
        Option("--format", metavar="text|paths|grep", description="grep is path:line:snippet."),
    ] = "text",
    as_json: JsonOption = False,
) -> None:
    """Find documents by meaning and by keyword."""
    from docembed.index.search.filters import parse_conditions
    from docembed.index.search.relevance import LOW_RELEVANCE

    if not query and not where:
        raise SettingError("Give a QUERY, or --where to list documents.")
    if as_json and output_format != "text":
        raise SettingError(f"--json cannot be combined with --format {output_format}.")
    conditions, text = parse_conditions(where or []), " ".join(query or [])
    is_stream = text.strip() == "-"
    with open_index(index_directory) as index:
        for line in _read_queries() if is_stream else [text]:
            with capture_warnings() as notes:
                if is_stream and not line:  # an empty query would list documents
                    hits = []
                    notes.append("The line is blank.")
                else:
                    hits = index.search(line, k, mode, conditions, passages=passages, plain=plain)
            if hits and max(hit.relevance for hit in hits) < LOW_RELEVANCE:
                notes.append("Nothing fits the query well.")
            if is_stream and as_json:
                results = [schemas.serialize_local_hit(hit) for hit in hits]
                print_json({"query": line, "hits": results, "notes": notes})
                continue
            if is_stream and output_format == "text":
                print_result(f"# {replace_control_characters(line)}")
            for note in notes:
                print_message(f"Note: {note}")
            if output_format == "text":
                print_hits(hits, as_json)
            else:  # these formats have no score, and a program may act on every line
                hits = [hit for hit in hits if hit.has_query_word or hit.relevance >= LOW_RELEVANCE]
                print_hit_locations(hits, with_snippets=output_format == "grep")


def run_show(
    identifier: Annotated[str, Argument(metavar="ID", description="An id, or the path of an indexed file.")],
    index_directory: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a stored document."""
    with open_index(index_directory) as index:
        document = index.get(index.id_of(identifier) or identifier)
    if as_json:
        print_json(schemas.serialize_document(document, len(document.text)))
    else:
        print_document_text(document.text)


def run_similar(
    document: Annotated[str, Argument(metavar="ID_OR_FILE", description="An id in the index, or any file.")],
    index_directory: IndexOption = None,
    k: ResultCountOption = 10,
    where: WhereOption = None,
    explain: Annotated[bool, Option("--explain", description="Show the words behind each match.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Find the documents most like a given one."""
    from docembed.index.search.filters import parse_conditions

    conditions = parse_conditions(where or [])
    with open_index(index_directory) as index:
        if document_id := index.id_of(document):
            hits = index.similar(document_id, k, conditions, explain)
        elif document == "-" or os.path.isfile(document):  # noqa: PTH113  (an id may be too long for a path)
            hits = index.similar_to_text(_read_text(document), k, conditions, explain)
        else:
            raise DocembedError(
                f"{document!r} is neither an id in the index nor a file. Search shows the ids."
            )
    print_hits(hits, as_json)


def run_duplicates(
    index_directory: IndexOption = None,
    threshold: Annotated[float, Option(metavar="T", description="The required similarity, up to 1.")] = 0.95,
    as_json: JsonOption = False,
) -> None:
    """List groups of documents that are nearly the same."""

    with open_index(index_directory) as index:
        groups = index.duplicates(threshold)
    for ids in groups:
        if as_json:
            print_json({"ids": ids})
        else:
            print_result("\n".join(map(replace_control_characters, ids)) + "\n")
    print_message(f"{format_count(len(groups), 'group')}, with {sum(map(len, groups)):,} documents.")


def _read_queries() -> Iterator[str]:
    """Line by line, so that another program can wait for each answer."""
    return (line.decode("utf-8-sig", "replace").strip() for line in sys.stdin.buffer)


def _read_text(source: str) -> str:
    from docembed.io.document import ReadOptions
    from docembed.io.reading import read_sources

    return "\n\n".join(document.text for document in read_sources([source], ReadOptions()).documents)
