"""Commands that show an index in a browser."""

import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from docembed.cli.options import IndexOption
from docembed.cli.output import print_message
from docembed.cli.resources import find_index, open_index, require_extra
from docembed.errors import SettingError, warn

_TOKEN_VARIABLE = "DOCEMBED_TOKEN"

DemoOption = Annotated[
    bool, Option("--demo", description="Use the bundled World Factbook instead of an index.")
]


def run_serve(
    index_directory: IndexOption = None,
    port: Annotated[int, Option(metavar="N", ge=0, le=65535, description="0 takes any free port.")] = 8765,
    host: Annotated[str, Option(metavar="ADDRESS", description="The address to listen on.")] = "127.0.0.1",
    token: Annotated[
        str | None,
        Option(
            metavar="SECRET", description=f"Require this token. [default: ${_TOKEN_VARIABLE}, or a new one]"
        ),
    ] = None,
    no_token: Annotated[
        bool, Option("--no-token", description="Let every user of this machine read. Loopback only.")
    ] = False,
    demo: DemoOption = False,
) -> None:
    """Explore an index in a browser."""
    with require_extra("web", "The explorer needs the web extra"):
        from docembed.web.server import TokenPolicy, serve_index

    if token is not None and no_token:
        raise SettingError("Specify --token or --no-token, not both.")
    if token:
        warn(f"Other users can read --token in the process list. Set {_TOKEN_VARIABLE} instead, or omit it.")
    elif token is None and not no_token:
        token = os.environ.get(_TOKEN_VARIABLE) or None
    token_policy: TokenPolicy = "never" if no_token else "remote" if demo else "always"
    with _resolve_index_directory(index_directory, demo) as directory:
        serve_index(directory, host, port, token, token_policy, _print_url)


def run_map(
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", description="The .html file to write.")],
    index_directory: IndexOption = None,
    with_text: Annotated[
        bool, Option("--with-text", description="Add the start of each text, and the metadata.")
    ] = False,
    with_ids: Annotated[bool, Option("--with-ids", description="Add the ids, which may be paths.")] = False,
    color_fields: Annotated[
        list[str] | None,
        Option("--colour", "--color", metavar="FIELD", description="Add this field, to colour by."),
    ] = None,
    demo: DemoOption = False,
) -> None:
    """Write the map of an index as one HTML file."""
    with require_extra("web", "The map needs the web extra"):
        from docembed.web.export import export_map
    from docembed.utils.atomic_write import check_writable, write_atomically
    from docembed.utils.progress import open_progress_bar

    if output.suffix.lower() not in (".html", ".htm"):
        raise SettingError(f"The map is a web page, so the name {output} must end in .html.")
    check_writable(output)
    with (
        _resolve_index_directory(index_directory, demo) as directory,
        open_index(directory) as index,
        open_progress_bar("Mapping", 1, True) as report_progress,
    ):
        exported_map = export_map(index, color_fields or [], with_text, with_ids, report_progress)
    with write_atomically(output) as file:
        file.write(exported_map.html.encode())
    print_message(f"{output} contains {'; '.join(exported_map.contents)}.")
    if exported_map.omissions:
        print_message(f"Omitted unless you pass --with-ids: {'; '.join(exported_map.omissions)}.")


def _print_url(url: str) -> None:
    print_message(f"Open {url} (Ctrl-C stops the server)")


def _resolve_index_directory(index_directory: Path | None, demo: bool) -> AbstractContextManager[Path]:
    from docembed.demo import open_demo_index

    if demo and index_directory:
        raise SettingError("Specify --demo or an index, not both.")
    return open_demo_index() if demo else nullcontext(find_index(index_directory))
