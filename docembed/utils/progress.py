"""Progress bars on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

ProgressCallback = Callable[[float], None]  # receives the amount of work just completed


@contextmanager
def open_progress_bar(label: str, total: float | None, visible: bool) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the bar."""
    if not visible:
        yield _ignore_progress
        return
    from rich.console import Console

    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        yield _ignore_progress
        return
    from rich.progress import Progress

    with Progress(console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(label, total=total)
        yield lambda amount: progress.advance(task, amount)


def _ignore_progress(_amount: float) -> None:
    pass
