"""A study as plain data: models by tasks by seeds."""

import json
import math
import os
import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from ketformer.data import DATASET_NAMES, Dataset

T = TypeVar("T")
Settings = dict[str, Any]

DEFAULT_SEEDS = 5
MAX_SEEDS = 10_000


def _require(holds: bool, name: str, expected: str, value: Any) -> None:
    if not holds:
        raise ValueError(f"{name} must be {expected}, but got {value!r}.")


def _is_count(value: Any, lowest: int, highest: float = math.inf) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and lowest <= int(value) <= highest


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | Mapping)


def _is_named(data: str | os.PathLike) -> bool:
    return os.fspath(data).lower() in DATASET_NAMES


def plain(value: Any) -> Any:
    """A copy made of JSON's types, which is what can be stored and compared."""

    def convert(other: Any) -> Any:
        if isinstance(other, np.generic | np.ndarray | range):
            return np.asarray(other).tolist()
        raise ValueError(f"A study is plain data: numbers, words, lists and tables. It cannot hold {other!r}.")

    return json.loads(json.dumps(value, default=convert))


def _table(name: str, value: Any) -> Settings:
    _require(isinstance(value, Mapping), name, "a table of names and values", value)
    return plain(dict(value))


def _built(kind: type[T], value: Any) -> T:
    """From a table of its fields, or from its first field alone."""
    if isinstance(value, kind):
        return value
    known = fields(kind)  # type: ignore[arg-type]
    table, names = value if isinstance(value, Mapping) else {known[0].name: value}, [each.name for each in known]
    if unknown := sorted(table.keys() - set(names)):
        raise ValueError(f"A {kind.__name__.lower()} has no {unknown[0]!r}. It takes: {', '.join(names)}.")
    for each in known:
        if each.name not in table and each.default is MISSING and each.default_factory is MISSING:
            raise ValueError(f"A {kind.__name__.lower()} needs {each.name!r}.")
    return kind(**table)


def _all_built(kind: Any, values: Any) -> list[Any]:
    built = [_built(kind, value) for value in (values if _is_list(values) else [values])]
    _require(bool(built), f"{kind.__name__.lower()}s", "at least one", values)
    require_distinct(each.label for each in built)
    return built


def require_distinct(labels: Iterable[str]) -> None:
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(f"Two entries of the study have the label {repeated[0]!r}. Drop one, or give it a label.")


@dataclass
class Model:
    """A row of the table.

    Args:
        name: a name from `ketformer models`.
        settings: the classifier's settings.
        noise: arguments of `Noisy`, to train and test under shots or noise.
        search: for each setting to tune, the values to try, in place of the default search.
        label: its name in tables.
    """

    name: str
    settings: Settings = field(default_factory=dict)
    noise: Settings = field(default_factory=dict)
    search: dict[str, list] = field(default_factory=dict)
    label: str = ""

    def __post_init__(self) -> None:
        _require(isinstance(self.name, str), "A model's name", "a name from `ketformer models`", self.name)
        self.name, self.search = self.name.lower(), _table("search", self.search)
        self.settings, self.noise = _table("settings", self.settings), _table("noise", self.noise)
        for name, values in self.search.items():
            _require(isinstance(values, list) and bool(values), f"search.{name}", "a list of values", values)
        details = ", ".join(f"{name}={value}" for name, value in (self.settings | self.noise).items())
        self.label = str(self.label or (f"{self.name} ({details})" if details else self.name))


@dataclass
class Task:
    """What to classify. Each seed draws one split of it, which every model sees.

    Args:
        data: what `load_dataset` takes, or a `Dataset` of your own.
        classes, train_per_class, test_per_class: as for `load_dataset`.
        pixel_noise: the standard deviation of Gaussian noise on every sample, with bytes first scaled to [0, 1].
        settings: by a model's label, the settings that it takes on this task alone.
        label: its name in tables.
        label_column, ignore, categorical: for a table, `load_dataset`'s `label`, `ignore` and `categorical`.
    """

    data: str | Dataset
    classes: Sequence[Any] | None = None
    train_per_class: int | None = None
    test_per_class: int | None = None
    pixel_noise: float = 0.0
    settings: dict[str, Settings] = field(default_factory=dict)
    label: str = ""
    label_column: str | None = None
    ignore: Sequence[str] | None = None
    categorical: Sequence[str] | None = None

    def __post_init__(self) -> None:
        _require(isinstance(self.data, str | os.PathLike | Dataset), "data", "a name, a path or a Dataset", self.data)
        if isinstance(self.data, os.PathLike) and _is_named(self.data) and os.path.exists(self.data):
            self.data = os.path.join(os.curdir, self.data)
        for name in ("ignore", "categorical"):
            value = getattr(self, name)
            _require(value is None or _is_list(value), name, "a list of columns", value)
            setattr(self, name, None if value is None else list(map(str, value)))
        self.data = self.data if isinstance(self.data, Dataset) else os.fspath(self.data)
        if self.classes is not None:
            is_flat = _is_list(self.classes) and all(map(np.isscalar, self.classes))
            _require(is_flat, "classes", "a list of labels", self.classes)
            self.classes = plain(list(self.classes))
        for name in ("train_per_class", "test_per_class"):
            value = getattr(self, name)
            _require(value is None or _is_count(value, 1), name, "a whole number from 1", value)
        is_spread = isinstance(self.pixel_noise, Real) and 0 <= self.pixel_noise < math.inf
        _require(is_spread, "pixel_noise", "a number from 0", self.pixel_noise)
        self.settings = {label: _table(label, own) for label, own in _table("settings", self.settings).items()}
        classes = "" if self.classes is None else f" ({', '.join(map(str, self.classes))})"
        noise = f", pixel noise {self.pixel_noise:g}" if self.pixel_noise else ""
        self.label = str(self.label or self.data_name + classes + noise)

    @property
    def data_name(self) -> str:
        return self.data.name if isinstance(self.data, Dataset) else self.data


@dataclass
class Study:
    """Every model on every task with every seed, beside classical baselines on the same features.

    Args:
        models, tasks: each is a `Model` or `Task`, a table of its fields, or just a name.
        seeds: how many, counted from 0, or a list. A seed sets the split, the weights and the noise.
        settings: for every model that has them. A model's own settings come first.
        tune: how many candidates each model and baseline tries, by cross-validation on training data. 0 is none.
        controls: add each model without entangling gates, and with uniform attention, where it has them.
        validation: score on held-out training samples, and leave the test split untouched.
        hardware_cost: count each model's qubits, gates and circuits.
        title: the report's.
        paper: the paper whose claims the report shows. `reproduce` sets it.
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

    def __post_init__(self) -> None:
        self.models, self.tasks = _all_built(Model, self.models), _all_built(Task, self.tasks)
        seeds = range(self.seeds) if _is_count(self.seeds, 1, MAX_SEEDS) else self.seeds
        seeds = list(seeds) if _is_list(seeds) else []
        are_seeds = all(_is_count(seed, 0, 2**32 - 1) for seed in seeds) and 0 < len(seeds) == len(set(seeds))
        _require(are_seeds, "seeds", f"a count from 1 to {MAX_SEEDS:,}, or a list of distinct seeds", self.seeds)
        self.seeds, self.settings, self.title = plain(seeds), _table("settings", self.settings), str(self.title)
        _require(_is_count(self.tune, 0) and self.tune != 1, "tune", "a number of candidates from 2, or 0", self.tune)
        for name in ("controls", "validation", "hardware_cost"):
            _require(isinstance(getattr(self, name), bool), name, "true or false", getattr(self, name))
        labels = [model.label for model in self.models]
        for task in self.tasks:
            for label in task.settings:
                _require(label in labels, f"A key of the settings of {task.label}", f"one of {labels}", label)

    @classmethod
    def from_toml(cls, path: str | os.PathLike) -> Self:
        """Paths in the file start from its folder."""
        try:
            study = _built(cls, tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        except ValueError as error:
            raise ValueError(f"{path} is not a valid study: {error}") from error
        for task in study.tasks:
            if not _is_named(task.data):
                task.data = os.path.abspath(Path(path).parent / os.path.expanduser(task.data))
        return study

    def describe(self) -> dict[str, Any]:
        """The arguments as JSON's types, with a name in place of each `Dataset`."""
        tasks = [vars(task) | {"data": task.data_name} for task in self.tasks]
        return plain(vars(self) | {"models": [vars(model) for model in self.models], "tasks": tasks})
