"""What a study measured, as plain data."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ketformer.studies.splits import DataRecord
from ketformer.studies.study import Settings, Study

_CONVERGED = 0.95  # of the peak accuracy, as the PGKET paper defines it


@dataclass
class Entrant:
    """A row of the table: one of the study's models, a control of one, or a classical baseline."""

    label: str
    name: str
    features: str  # the label of the first model that has the same features
    control_of: str | None = None
    is_baseline: bool = False


@dataclass
class Record:
    """One finished run. Scores are those of the last epoch."""

    task: str
    label: str
    seed: int
    tuned: Settings
    train_accuracy: float
    test_accuracy: float
    train_loss: float | None  # None without probabilities
    test_loss: float | None
    n_parameters: int
    fit_seconds: float
    confusion: list[list[int]]  # true class, predicted class
    versions: dict[str, str]
    settings: Settings = field(default_factory=dict)  # those given, and the sizes chosen from the data
    noise: Settings = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)  # by epoch
    attention: list[list[list[float]]] | None = None  # class, token, key
    cost: dict[str, float | None] | None = None
    why_no_cost: str | None = None

    @property
    def best_epoch_test_accuracy(self) -> float | None:
        """Chosen by test data, so it flatters. It is only for comparing with papers that report it."""
        return max(self.curves.get("test_accuracy", []), default=None)

    @property
    def convergence_epoch(self) -> int | None:
        curve, peak = self.curves.get("test_accuracy", []), self.best_epoch_test_accuracy or 0
        return next((epoch for epoch, value in enumerate(curve, 1) if value >= _CONVERGED * peak), None)


@dataclass
class Failure:
    task: str
    label: str
    seed: int
    message: str

    def __str__(self) -> str:
        return f"{self.label} on {self.task}, seed {self.seed}: {self.message}"


@dataclass(repr=False)
class Results:
    """A study's finished runs, in the order of its tasks, entrants and seeds."""

    folder: Path
    study: Study
    data: dict[str, DataRecord]
    entrants: list[Entrant]
    records: list[Record]
    failures: list[Failure] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"Results({str(self.folder)!r}, {len(self.records)} of {self.n_planned} runs finished)"

    @property
    def n_planned(self) -> int:
        return len(self.study.tasks) * len(self.entrants) * len(self.study.seeds)

    @cached_property
    def _cells(self) -> dict[tuple[str, str], list[Record]]:
        cells: dict[tuple[str, str], list[Record]] = {}
        for record in self.records:
            cells.setdefault((record.task, record.label), []).append(record)
        return cells

    def runs(self, task: str, label: str) -> list[Record]:
        return self._cells.get((task, label), [])

    def values(self, task: str, label: str, measure: str = "test_accuracy") -> dict[int, float]:
        """By seed, for the runs that have the measure."""
        return {run.seed: value for run in self.runs(task, label) if (value := getattr(run, measure)) is not None}

    def confusion(self, task: str, label: str) -> NDArray:
        """Counts by true and predicted class, over all seeds."""
        n_classes = len(self.data[task].classes)
        return sum((np.array(run.confusion) for run in self.runs(task, label)), np.zeros((n_classes, n_classes), int))

    def rows(self) -> list[dict[str, Any]]:
        """The rows of results.csv. `pandas.DataFrame` takes them as they are."""
        names = {entrant.label: entrant.name for entrant in self.entrants}
        pixel_noise = {task.label: task.pixel_noise for task in self.study.tasks}
        measures = (
            *("train_accuracy", "test_accuracy", "train_loss", "test_loss"),
            *("best_epoch_test_accuracy", "convergence_epoch", "n_parameters", "fit_seconds"),
        )
        return [
            {
                "task": record.task,
                "dataset": self.data[record.task].dataset,
                "n_classes": len(self.data[record.task].classes),
                "label": record.label,
                "model": names[record.label],
                "n_memories": record.settings.get("n_memories") or 0,
                "shots": record.noise.get("shots") or 0,
                "depolarizing": record.noise.get("depolarizing") or 0,
                "pixel_noise": pixel_noise[record.task] or 0,
                "seed": record.seed,
                "scored_on": "validation" if self.study.validation else "test",
                **{measure: getattr(record, measure) for measure in measures},
                "tuned": " ".join(f"{name}={value}" for name, value in record.tuned.items()),
            }
            for record in self.records
        ]
