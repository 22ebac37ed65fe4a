"""Say what is about to be sent, show progress, and count what came back."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

from numpy.typing import NDArray
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn


@dataclass(eq=False)
class Usage:
    """Totals over a backend's life, which its copies share.

    Attributes:
        circuits, shots: what was run.
        kept_shots: the shots that post-selection did not discard.
        empty_circuits: the circuits that kept none.
    """

    circuits: int = 0
    shots: int = 0
    kept_shots: int = 0
    empty_circuits: int = 0
    _advance: Callable[[int], Any] | None = field(default=None, repr=False)

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def add(self, kept: NDArray, shots: int) -> None:
        """`kept` has an entry for each circuit of a job."""
        self.circuits += len(kept)
        self.shots += len(kept) * shots
        self.kept_shots += int(kept.sum())
        self.empty_circuits += int((kept == 0).sum())
        if self._advance:
            self._advance(len(kept))

    @contextmanager
    def announced(self, n_circuits: int, shots: int, device: str, *, bar: bool) -> Iterator[None]:
        """Inside another announcement, which has counted these circuits already, this says nothing."""
        if self._advance or not n_circuits:
            yield
            return
        print(
            f"ketformer: sending {n_circuits:,} circuits of {shots:,} shots to {device}: "
            f"{n_circuits * shots:,} shots in all.",
            file=sys.stderr,
            flush=True,
        )
        console, lost, empty = Console(stderr=True), self.shots - self.kept_shots, self.empty_circuits
        columns = TextColumn("circuit {task.completed:,}/{task.total:,}"), BarColumn(20), TimeRemainingColumn()
        progress = Progress(*columns, console=console, redirect_stdout=False, refresh_per_second=5)
        task = progress.add_task("", total=n_circuits)
        self._advance = lambda count: progress.advance(task, count)
        try:
            if bar and (console.is_terminal or console.is_jupyter):
                progress.start()
            yield
        finally:
            self._advance = None
            progress.live.stop()
        if lost := self.shots - self.kept_shots - lost:
            empty = self.empty_circuits - empty
            warning = f" {empty:,} circuits kept none, and were read as fully mixed states." if empty else ""
            print(f"ketformer: post-selection discarded {lost:,} shots.{warning}", file=sys.stderr)
