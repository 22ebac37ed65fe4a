"""The rows and columns of a study: its models and its tasks."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from ketformer.data import DATASET_NAMES, Dataset
from ketformer.studies.description import given_parameters, shown

T = TypeVar("T")
Settings = dict[str, Any]


def require(holds: bool, name: str, expected: str, value: Any) -> None:
    if not holds:
        raise ValueError(f"{name} must be {expected}, but got {value!r}.")


def is_count(value: Any, lowest: int, highest: float = math.inf) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and lowest <= int(value) <= highest


def is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | Mapping)


def is_named(data: str | os.PathLike) -> bool:
    return os.fspath(data).lower() in DATASET_NAMES


def _is_estimator(value: Any) -> bool:
    return not isinstance(value, type) and all(hasattr(value, name) for name in ("get_params", "fit"))


def without_numpy(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return list(map(without_numpy, value)) if isinstance(value, list | tuple | range) else value


def as_table(name: str, value: Any) -> Settings:
    require(isinstance(value, Mapping), name, "a table of names and values", value)
    return {str(key): each if isinstance(each, tuple) else without_numpy(each) for key, each in value.items()}


def as_choices(name: str, value: Any) -> dict[str, list]:
    for key, values in (table := as_table(name, value)).items():
        require(isinstance(values, list | tuple) and bool(values), f"{name}.{key}", "a list of values", values)
    return {key: list(values) for key, values in table.items()}


def built(kind: type[T], value: Any) -> T:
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


def all_built(kind: Any, values: Any) -> list[Any]:
    is_several = is_list(values) and not _is_estimator(values)  # a forest can be iterated over
    entries = [built(kind, value) for value in (values if is_several else [values])]
    require(bool(entries), f"{kind.__name__.lower()}s", "at least one", values)
    require_distinct(each.label for each in entries)
    return entries


def require_distinct(labels: Iterable[str]) -> None:
    if repeated := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(f"Two entries of the study have the label {repeated[0]!r}. Drop one, or give it a label.")


def _name_and_details(estimator: Any) -> tuple[str, Settings]:
    """A module's or a pipeline's last step's name says more than that of the estimator around it."""
    details = {k: v for k, v in given_parameters(estimator).items() if k not in ("random_state", "verbose", "n_jobs")}
    if steps := details.pop("steps", None):
        name, inner = _name_and_details(steps[-1][1])
        return " + ".join([*(type(step).__name__ for _, step in steps[:-1]), name]), inner
    return (shown(details.pop("module")) if "module" in details else type(estimator).__name__), details


@dataclass
class Model:
    """A row of the table.

    Args:
        name: a name from `ketformer models`, or any scikit-learn estimator, which is cloned for each run.
        settings: the estimator's settings.
        noise: arguments of `Noisy`, to train and test under shots or noise.
        search: for each setting to tune, the values to try, in place of the default search.
        label: its name in tables.
        estimator: the estimator, if `name` was one. In a study that was read from a folder, its description.
    """

    name: Any
    settings: Settings = field(default_factory=dict)
    noise: Settings = field(default_factory=dict)
    search: dict[str, list] = field(default_factory=dict)
    label: str = ""
    estimator: Any = None

    def __post_init__(self) -> None:
        self.settings, self.noise = as_table("settings", self.settings), as_table("noise", self.noise)
        self.search, details = as_choices("search", self.search), self.settings | self.noise
        if _is_estimator(self.name):
            self.estimator, self.name = self.name, type(self.name).__name__
            title, own = _name_and_details(self.estimator)
            details = own | details
        else:
            expected = "a name from `ketformer models`, or an instance of a scikit-learn estimator"
            require(isinstance(self.name, str), "A model", expected, self.name)
            title = self.name = self.name.lower() if self.estimator is None else self.name
        listed = ", ".join(f"{name}={shown(value)}" for name, value in details.items())
        self.label = str(self.label or (f"{title} ({listed})" if listed else title))


@dataclass
class Task:
    """What to predict. Each seed draws one split of it, or one set of folds, which every model sees.

    Args:
        data: what `load_dataset` takes, or a `Dataset` of your own.
        classes, train_per_class, test_per_class: as for `load_dataset`.
        pixel_noise: the standard deviation of Gaussian noise on every sample, with bytes first scaled to [0, 1].
        settings: by a model's label, the settings that it takes on this task alone.
        label: its name in tables.
        label_column, ignore, categorical, task: `load_dataset`'s `label`, `ignore`, `categorical` and `task`.
        train_size: train on this many samples, with the classes in their proportions.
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
    task: str | None = None
    train_size: int | None = None

    def __post_init__(self) -> None:
        require(isinstance(self.data, str | os.PathLike | Dataset), "data", "a name, a path or a Dataset", self.data)
        if isinstance(self.data, os.PathLike) and is_named(self.data) and os.path.exists(self.data):
            self.data = os.path.join(os.curdir, self.data)
        for name in ("ignore", "categorical"):
            value = getattr(self, name)
            require(value is None or is_list(value), name, "a list of columns", value)
            setattr(self, name, None if value is None else list(map(str, value)))
        self.data = self.data if isinstance(self.data, Dataset) else os.fspath(self.data)
        if self.classes is not None:
            is_flat = is_list(self.classes) and all(map(np.isscalar, self.classes))
            require(is_flat, "classes", "a list of labels", self.classes)
            self.classes = without_numpy(list(self.classes))
        for name in ("train_per_class", "test_per_class", "train_size"):
            value = getattr(self, name)
            require(value is None or is_count(value, 1), name, "a whole number from 1", value)
        is_spread = isinstance(self.pixel_noise, Real) and 0 <= self.pixel_noise < math.inf
        require(is_spread, "pixel_noise", "a number from 0", self.pixel_noise)
        self.settings = {label: as_table(label, own) for label, own in as_table("settings", self.settings).items()}
        classes = "" if self.classes is None else f" ({', '.join(map(str, self.classes))})"
        noise = f", pixel noise {self.pixel_noise:g}" if self.pixel_noise else ""
        self.label = str(self.label or self.data_name + classes + noise)

    @property
    def data_name(self) -> str:
        return self.data.name if isinstance(self.data, Dataset) else self.data
