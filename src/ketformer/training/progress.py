"""The progress bar, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn


@contextmanager
def progress_bar(epochs: int, show: bool | None) -> Iterator[Callable[[float, str], None]]:
    """Yield `update(epochs done, text)`. With `show=None`, the bar appears in terminals and notebooks only."""
    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter if show is None else show):
        yield lambda *_: None
        return
    columns = (
        TextColumn("epoch {task.completed:.0f}/{task.total}"),
        BarColumn(bar_width=20),
        TextColumn("{task.description}"),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    with Progress(*columns, console=console, redirect_stdout=False, refresh_per_second=5) as bar:
        task = bar.add_task("compiling", total=epochs)
        yield lambda done, text: bar.update(task, completed=done, description=text)
