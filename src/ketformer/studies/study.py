"""A study: models by tasks by seeds."""

import os
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from ketformer.studies.description import describe, shown
from ketformer.studies.entries import (
    Model,
    Settings,
    Task,
    all_built,
    as_choices,
    as_table,
    built,
    is_count,
    is_list,
    is_named,
    require,
    require_distinct,
    without_numpy,
)
from ketformer.studies.influence import SENSITIVITIES

DEFAULT_SEEDS = 5
MAX_SEEDS, MAX_FOLDS = 10_000, 100
SWEPT_IN_THE_DATA = ("train_size", "train_per_class", "pixel_noise")


class Case(NamedTuple):
    """A task, or in a sweep, a task with one `value` of the `swept` setting. `task` keeps its own label."""

    label: str
    task: Task
    swept: str | None = None
    value: Any = None


@dataclass
class Study:
    """Every model on every task with every seed, beside classical baselines.

    Args:
        models, tasks: each is a `Model` or `Task`, a table of its fields, or just a name, an estimator or a `Dataset`.
        seeds: how many, counted from 0, or a list. A seed sets the split, the weights and the noise.
        settings: for every model that has them. A model's own settings come first.
        tune: how many candidates each model and baseline tries, by cross-validation on training data. 0 is none.
        controls: add each model's ablations and its classical twin.
        validation: score on held-out training samples, and leave the test split untouched.
        hardware_cost: count each model's qubits, gates and circuits.
        title: the report's.
        paper: the paper whose claims the report shows. `reproduce` sets it.
        folds: cross-validate with this many folds for each seed, or with 1, keep the data's one split.
            By default, small data that has no official test split gets 5.
        metric: the one that verdicts and tuning use. By default accuracy, or balanced accuracy if the classes are
            unbalanced, AUC for several labels, and R² for regression.
        sweep: for a setting, a noise, `train_size`, `train_per_class` or `pixel_noise`, the values to run in turn.
        raw_baselines: add a strong baseline on the raw data: gradient boosting, a small CNN or TF-IDF.
    """

    models: Any
    tasks: Any = "digits"
    seeds: Any = DEFAULT_SEEDS
    settings: Settings = field(default_factory=dict)
    tune: int = 0
    controls: bool = False
    validation: bool = False
    hardware_cost: bool = True
    title: str = "Comparison of models"
    paper: str | None = None
    folds: int | None = None
    metric: str | None = None
    sweep: dict[str, list] = field(default_factory=dict)
    raw_baselines: bool = True

    def __post_init__(self) -> None:
        self.models, self.tasks = all_built(Model, self.models), all_built(Task, self.tasks)
        seeds = range(self.seeds) if is_count(self.seeds, 1, MAX_SEEDS) else self.seeds
        seeds = list(seeds) if is_list(seeds) else []
        are_seeds = all(is_count(seed, 0, 2**32 - 1) for seed in seeds) and 0 < len(seeds) == len(set(seeds))
        require(are_seeds, "seeds", f"a count from 1 to {MAX_SEEDS:,}, or a list of distinct seeds", self.seeds)
        self.seeds, self.title = without_numpy(seeds), str(self.title)
        self.settings, self.sweep = as_table("settings", self.settings), as_choices("sweep", self.sweep)
        require(is_count(self.tune, 0) and self.tune != 1, "tune", "a number of candidates from 2, or 0", self.tune)
        are_folds = self.folds is None or is_count(self.folds, 1, MAX_FOLDS)
        require(are_folds, "folds", f"a whole number from 1 to {MAX_FOLDS}", self.folds)
        if isinstance(self.metric, str):
            self.metric = self.metric.lower().replace("-", "_")
        require(self.metric in (None, *SENSITIVITIES), "metric", f"one of {', '.join(SENSITIVITIES)}", self.metric)
        for name in ("controls", "validation", "hardware_cost", "raw_baselines"):
            require(isinstance(getattr(self, name), bool), name, "true or false", getattr(self, name))
        labels = [model.label for model in self.models]
        for task in self.tasks:
            for label in task.settings:
                require(label in labels, f"A key of the settings of {task.label}", f"one of {labels}", label)
        require_distinct(case.label for case in self.cases())

    def cases(self) -> list[Case]:
        """Several sweeps vary one setting at a time."""
        if not self.sweep:
            return [Case(task.label, task) for task in self.tasks]
        return [
            Case(
                f"{task.label}, {name}={shown(describe(value))}",  # as a stored study gives it
                replace(task, **{name: value}) if name in SWEPT_IN_THE_DATA else task,
                name,
                value,
            )
            for task in self.tasks
            for name, values in self.sweep.items()
            for value in values
        ]

    @classmethod
    def from_toml(cls, path: str | os.PathLike) -> Self:
        """Paths in the file start from its folder."""
        try:
            study = built(cls, tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        except ValueError as error:
            raise ValueError(f"{path} is not a valid study: {error}") from error
        for task in study.tasks:
            if not is_named(task.data):
                task.data = os.path.abspath(Path(path).parent / os.path.expanduser(task.data))
        return study

    def describe(self) -> dict[str, Any]:
        """The arguments as JSON's types, with a name in place of each `Dataset`."""
        tasks = [vars(task) | {"data": task.data_name} for task in self.tasks]
        return describe(vars(self) | {"models": [vars(model) for model in self.models], "tasks": tasks})
