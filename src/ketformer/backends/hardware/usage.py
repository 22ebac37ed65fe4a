"""Say what is about to be sent, show progress, and count what came back."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

from numpy.typing import NDArray
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from ketformer.backends.hardware.plan import Estimate, Planner


def say(message: str) -> None:
    print(f"ketformer: {message}", file=sys.stderr, flush=True)


@dataclass(eq=False)
class Usage:
    """Totals over a backend's life, which its copies share.

    Attributes:
        circuits, shots: what was run.
        kept_shots: the shots that post-selection did not discard.
        empty_circuits: the circuits that kept none.
        jobs, billed_shots, qpu_seconds: what was submitted, and IBM's estimate of its device time. Circuits that run
            side by side share their billed shots, and calibrations add to them.
    """

    circuits: int = 0
    shots: int = 0
    kept_shots: int = 0
    empty_circuits: int = 0
    jobs: int = 0
    billed_shots: int = 0
    qpu_seconds: float = 0.0
    _advance: Callable[[int], Any] | None = field(default=None, repr=False)

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def add_job(self, price: Estimate) -> None:
        self.jobs += price.jobs
        self.billed_shots += price.shots
        self.qpu_seconds += price.seconds

    def add_circuits(self, kept: NDArray, shots: int) -> None:
        """`kept` has the kept shots of each circuit."""
        self.circuits += len(kept)
        self.shots += len(kept) * shots
        self.kept_shots += int(kept.sum())
        self.empty_circuits += int((kept == 0).sum())
        if self._advance:
            self._advance(len(kept))

    @contextmanager
    def announced(self, estimate: Estimate, planner: Planner, *, is_billed: bool, bar: bool) -> Iterator[None]:
        if not (n_circuits := estimate.circuits):
            yield
            return
        time = f", about {estimate.seconds / 60:,.1f} minutes of a device" if is_billed else ""
        say(
            f"sending {n_circuits:,} circuits of {planner.shots:,} shots to {planner.device.name}: "
            f"{estimate.shots:,} shots in {estimate.jobs:,} job{'s' * (estimate.jobs > 1)}{time}."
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
            say(f"post-selection discarded {lost:,} shots.{warning}")
