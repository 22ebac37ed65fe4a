"""What a study measured."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ketformer.data.targets import CLASSIFICATION
from ketformer.studies.entries import Settings
from ketformer.studies.predictions import Predictions
from ketformer.studies.splits import DataRecord
from ketformer.studies.statistics import Score
from ketformer.studies.study import Case, Study
from ketformer.tasks import TASKS

RAW = ""  # the `features` of what reads the raw data

_CONVERGED = 0.95  # of the peak accuracy, as the PGKET paper defines it


@dataclass
class Entrant:
    """A row of the table: one of the study's models, an ablation of one, or a classical baseline."""

    label: str
    name: str
    features: str  # the label of the first model that has the same features
    control_of: str | None = None  # the model that this is an ablation of
    is_baseline: bool = False
    tasks: list[str] | None = None  # those that it runs on; None for all

    @property
    def is_model(self) -> bool:
        return not self.is_baseline and self.control_of is None


@dataclass
class Record:
    """One finished run. Scores are those of the last epoch, and each is an attribute too, such as `test_auc`."""

    task: str
    label: str
    seed: int
    fold: int
    tuned: Settings
    scores: dict[str, float]  # "train_" or "test_", and the metric's name
    n_parameters: int | None
    fit_seconds: float
    confusion: list[list[int]] | None  # true class, predicted class
    versions: dict[str, str]
    settings: Settings = field(default_factory=dict)  # those given, and the sizes chosen from the data
    noise: Settings = field(default_factory=dict)
    matched: Settings = field(default_factory=dict)  # what a baseline took over from the models
    curves: dict[str, list[float]] = field(default_factory=dict)  # by epoch
    attention: list[list[list[float]]] | None = None  # class, token, key
    cost: dict[str, float | None] | None = None
    why_no_cost: str | None = None
    why_no_model: str | None = None
    predictions: Predictions | None = field(default=None, compare=False, repr=False)
    model_file: str | None = None  # from the study's folder

    def __getattr__(self, name: str) -> float | None:
        split, _, metric = name.partition("_")
        metric = "log_loss" if metric == "loss" else metric
        if split in ("train", "test") and any(metric in task.metrics for task in TASKS.values()):
            return self.scores.get(f"{split}_{metric}")
        raise AttributeError(f"A run has no {name!r}.")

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
    fold: int | None = None

    def __str__(self) -> str:
        fold = "" if self.fold is None else f", fold {self.fold}"
        return f"{self.label} on {self.task}, seed {self.seed}{fold}: {self.message}"


@dataclass(repr=False)
class Results:
    """A study's finished runs, in the order of its tasks, entrants, seeds and folds.

    In a sweep, each value is a task of its own, with a label such as "digits, n_qubits=4".
    """

    folder: Path
    study: Study
    data: dict[str, DataRecord]
    entrants: list[Entrant]
    records: list[Record]
    failures: list[Failure] = field(default_factory=list)
    format_version: int = 2

    def __repr__(self) -> str:
        return f"Results({str(self.folder)!r}, {len(self.records)} of {self.n_planned} runs finished)"

    @property
    def n_planned(self) -> int:
        return len(self.study.seeds) * sum(
            len(self.entrants_on(task)) * data.n_folds for task, data in self.data.items()
        )

    @cached_property
    def cases(self) -> dict[str, Case]:
        return {case.label: case for case in self.study.cases()}

    @cached_property
    def _cells(self) -> dict[tuple[str, str], dict[int, list[Record]]]:
        cells: dict[tuple[str, str], dict[int, list[Record]]] = {}
        for record in self.records:
            cells.setdefault((record.task, record.label), {}).setdefault(record.seed, []).append(record)
        return cells

    @cached_property
    def _scores(self) -> dict[tuple[str, str, str], dict[int, Score]]:
        return {}

    def _finished_seeds(self, task: str, label: str) -> dict[int, list[Record]]:
        by_seed = self._cells.get((task, label), {})
        return {seed: folds for seed, folds in by_seed.items() if len(folds) == self.data[task].n_folds}

    def entrants_on(self, task: str) -> list[Entrant]:
        return [entrant for entrant in self.entrants if entrant.tasks is None or task in entrant.tasks]

    def runs(self, task: str, label: str) -> list[Record]:
        return [run for folds in self._cells.get((task, label), {}).values() for run in folds]

    def predictions(self, task: str, label: str) -> dict[int, Predictions]:
        """By seed, with its folds joined. Format version 1 gives only what a confusion matrix holds."""
        return {
            seed: Predictions.of_folds(
                [run.predictions or Predictions.from_confusion(run.confusion or []) for run in folds]
            )
            for seed, folds in self._finished_seeds(task, label).items()
        }

    def scores(self, task: str, label: str, metric: str | None = None) -> dict[int, Score]:
        """By seed, what `ketformer.studies.statistics` takes. By default, of the task's own metric."""
        if (key := (task, label, metric or self.data[task].metric)) not in self._scores:
            found = {seed: each.score(key[2]) for seed, each in self.predictions(task, label).items()}
            self._scores[key] = {seed: score for seed, score in found.items() if score}
        return self._scores[key]

    def values(self, task: str, label: str, measure: str = "test_accuracy") -> dict[int, float]:
        """By seed, for the runs that have the measure. A test metric takes the predictions of all folds together."""
        split, _, metric = measure.partition("_")
        if task in self.data and self.data[task].n_folds > 1 and split == "test":
            metric = "log_loss" if metric == "loss" else metric
            found = {seed: each.measure(metric) for seed, each in self.predictions(task, label).items()}
            return {seed: value for seed, value in found.items() if value is not None}
        by_fold = {
            seed: [getattr(run, measure) for run in own] for seed, own in self._finished_seeds(task, label).items()
        }
        return {seed: own[0] if len(own) == 1 else fmean(own) for seed, own in by_fold.items() if None not in own}

    def confusion(self, task: str, label: str) -> NDArray:
        """Counts by true and predicted class, over all seeds."""
        counts = (np.array(run.confusion) for run in self.runs(task, label) if run.confusion)
        return sum(counts, np.zeros((len(self.data[task].classes),) * 2, int))

    def rows(self) -> list[dict[str, Any]]:
        """The rows of results.csv. `pandas.DataFrame` takes them as they are."""
        names = {entrant.label: entrant.name for entrant in self.entrants}
        measures = (
            *("train_accuracy", "test_accuracy", "train_loss", "test_loss"),
            *("best_epoch_test_accuracy", "convergence_epoch", "n_parameters", "fit_seconds"),
        )
        metrics = [f"test_{name}" for data in self.data.values() for name in TASKS[data.task].metrics]
        return [
            {
                "task": record.task,
                "dataset": (data := self.data[record.task]).dataset,
                "n_classes": len(data.classes) if data.task == CLASSIFICATION else 0,
                "label": record.label,
                "model": names[record.label],
                "n_memories": record.settings.get("n_memories") or 0,
                "shots": record.noise.get("shots") or 0,
                "depolarizing": record.noise.get("depolarizing") or 0,
                "pixel_noise": self.cases[record.task].task.pixel_noise or 0,
                "seed": record.seed,
                "scored_on": "validation" if self.study.validation else "test",
                **{measure: getattr(record, measure) for measure in measures},
                "tuned": " ".join(f"{name}={value}" for name, value in record.tuned.items()),
                "fold": record.fold,
                **{metric: getattr(record, metric) for metric in metrics},
                "swept": self.cases[record.task].swept,
                "value": self.cases[record.task].value,
                "model_file": record.model_file,
            }
            for record in self.records
        ]
