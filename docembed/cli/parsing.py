"""Extensions to Typer's argument parsing and help formatting."""

import glob
import inspect
import os
import re
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

type CommandFunction = Callable[..., None]

# Windows shells pass `*` and `~` on unexpanded. Typer would expand every argument, queries and patterns too.
_SHELL_EXPANDS_PATHS = sys.platform != "win32"


def expand_home_directories(arguments: list[str]) -> list[str]:
    """Expand a leading `~/` where the shell does not."""
    if _SHELL_EXPANDS_PATHS:
        return arguments
    return [re.sub(r"^~(?=[/\\])", lambda _: str(Path.home()), argument) for argument in arguments]


def expand_path_patterns(paths: list[Any] | None) -> list[Any] | None:
    """A Typer callback that expands the wildcards in input paths where the shell does not."""
    if _SHELL_EXPANDS_PATHS or not paths:
        return paths
    expanded_paths = []
    for path in paths:
        matches = [] if os.path.lexists(path) else glob.glob(os.fspath(path), recursive=True)  # noqa: PTH207
        expanded_paths += [type(path)(match) for match in sorted(matches)] or [path]
    return expanded_paths


class PlainHelpCommand(TyperCommand):
    """A command whose help shows `QUERY...`, where Typer would show `{QUERY}...` and `QUERY <list[str]>`."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [re.sub("[{}]", "", piece) for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        records = [(parameter, parameter.get_help_record(ctx)) for parameter in self.get_params(ctx)]
        for kind in ("argument", "option"):
            rows = [
                (record[0].partition(" <")[0], record[1])
                for parameter, record in records
                if record and parameter.param_type_name == kind
            ]
            if rows:
                with formatter.section(f"{kind.title()}s"):
                    formatter.write_dl(rows)


class FreeTextCommand(PlainHelpCommand):
    """A command that parses only `--name` and its own short options as options, and the rest as text."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        option_names = {name for parameter in self.get_params(ctx) for name in parameter.opts}

        def escape_hyphen(argument: str) -> str:
            is_option = re.fullmatch(r"--([a-z][\w-]*(=.*)?)?|-k\d+|-\d+", argument, re.DOTALL)
            is_text = argument.startswith("-") and argument not in option_names and not is_option
            return f" {argument}" if is_text else argument

        return super().parse_args(ctx, list(map(escape_hyphen, args)))


def create_option_group(group_name: str, **annotations: Any) -> Callable[[CommandFunction], CommandFunction]:
    """Return a decorator that adds an option to a command for each of `annotations`.

    The command's parameter `group_name` receives a dictionary of the options that are not None.
    """

    def add_options(command: CommandFunction) -> CommandFunction:
        @wraps(command)
        def run_command(**arguments: Any) -> None:
            group = {name: value for name in annotations if (value := arguments.pop(name)) is not None}
            command(**arguments, **{group_name: group})

        signature = inspect.signature(command)
        parameters = [parameter for name, parameter in signature.parameters.items() if name != group_name]
        parameters += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in annotations.items()
        ]
        run_command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run_command

    return add_options
