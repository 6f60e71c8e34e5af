"""The `docembed` program: command registration, process setup and error reporting."""

import atexit
import errno
import gc
import shlex
import signal
import sys
import warnings
from contextlib import ExitStack
from typing import Annotated, Any

import typer

import docembed
from docembed.cli.commands import COMMANDS, EVALUATE_COMMANDS, FREE_TEXT_COMMANDS
from docembed.cli.output import print_message
from docembed.cli.parsing import FreeTextCommand, PlainHelpCommand, expand_home_directories
from docembed.errors import Diagnostic, DocembedError, DocembedWarning, Parameter, SettingError

_OUT_OF_MEMORY_MESSAGE = (
    "out of memory. Free some memory, or raise the process's limit (ulimit -v). "
    "For a smaller model, lower --vector-size or --max-features, or raise --min-count."
)
_OS_ERROR_REMEDIES: dict[int | None, str] = {
    errno.ENOSPC: "Free some disk space, or write to another disk.",
    errno.EDQUOT: "Free some disk space, or write to another disk.",
    errno.EFBIG: "Raise the file size limit (ulimit -f), or write to another disk.",
}


def create_app() -> typer.Typer:
    app = typer.Typer(
        description="Learn vectors from your own text, and search it by meaning. Try: docembed demo",
        callback=_accept_global_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    evaluate_app = typer.Typer(
        description="Measure a model on your own data.", no_args_is_help=True, rich_markup_mode=None
    )
    for group, commands in ((app, COMMANDS), (evaluate_app, EVALUATE_COMMANDS)):
        for name, function in commands.items():
            group.command(name, cls=FreeTextCommand if name in FREE_TEXT_COMMANDS else PlainHelpCommand)(
                function
            )
    app.add_typer(evaluate_app, name="evaluate")
    return app


def main() -> None:
    """Exit with status 0 on success, 1 on complete or partial failure, and 2 on a usage error."""
    with warnings.catch_warnings(), ExitStack() as stack:
        # SIGTERM unwinds the stack, as SIGINT does, so that temporary files are deleted.
        previous_handler = signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
        stack.callback(signal.signal, signal.SIGTERM, previous_handler)
        # Imports and documents allocate many objects and few cycles, so a higher threshold saves time.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(200_000)
        # Skip the last collection, unless Triton would then report its objects as leaks.
        atexit.register(lambda: None if "triton" in sys.modules else gc.freeze())
        warnings.simplefilter("default", DocembedWarning)
        warnings.showwarning = _print_warning
        try:
            # With explicit `args`, Typer expands no wildcards on Windows.
            create_app()(args=expand_home_directories(sys.argv[1:]), prog_name="docembed")
        except (DocembedError, OSError, MemoryError) as error:
            print_message(f"Error: {format_exception(error)}")
            sys.exit(2 if isinstance(error, SettingError) else 1)


def format_exception(error: object) -> str:
    """Return the message of an error or warning, in terms of the command line."""
    if isinstance(error, Diagnostic):
        return error.format_message(_format_parameter)
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return _OUT_OF_MEMORY_MESSAGE
    if isinstance(error, OSError) and error.strerror:
        location = f"{error.filename}: " if error.filename else ""
        return f"{location}{error.strerror}. {_OS_ERROR_REMEDIES.get(error.errno, '')}".rstrip()
    return str(error)


def _format_parameter(parameter: Parameter) -> str:
    """Format `parameter` as the option with the same Python name, if a command has one."""
    root: Any = typer.main.get_command(create_app())
    for command in (*root.commands.values(), *root.commands["evaluate"].commands.values()):
        for option in command.params:
            if option.name == parameter.name and option.param_type_name == "option":
                if parameter.value is False and option.secondary_opts:
                    return str(option.secondary_opts[0])
                if parameter.value is ... or (parameter.value is True and option.is_flag):
                    return str(option.opts[0])
                values = parameter.value if isinstance(parameter.value, tuple | list) else [parameter.value]
                return shlex.join([option.opts[0], *map(str, values)])
    return str(parameter)


def _print_warning(message: object, *_args: Any, **_kwargs: Any) -> None:
    print_message(f"Note: {format_exception(message)}")


def _print_version(requested: bool) -> None:
    if requested:
        print(docembed.__version__)
        raise typer.Exit


def _accept_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, description="Show the version."),
    ] = False,
) -> None:
    pass
