"""Load a named data set or the user's own, or a part of one."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ketformer.data.class_names import CLASS_NAMES
from ketformer.data.download import DataFile, data_folder, fetch
from ketformer.data.frames import Samples, as_pandas, is_frame, take
from ketformer.data.notes import tell
from ketformer.data.refusals import naming
from ketformer.data.sources import SOURCES
from ketformer.data.splits import first_copies, held_out
from ketformer.data.targets import CLASSIFICATION, MULTI_LABEL, REGRESSION, as_targets, decide_task, task_of


@dataclass(frozen=True, eq=False)
class Dataset:
    """Images have their colour channels last, texts are strings, and a table file is a pandas frame.

    Attributes:
        held_out: whether the test split was held out of files that had none.
        label_column, text_column: the columns that a table's labels and texts came from.
        task: "classification", "multi-label" or "regression". "auto" becomes the one that `y_train` poses.
        class_names: what each label of a named data set stands for, or with several labels, each column.
        train_rows, test_rows: each sample's place, from 0, among the rows of the file or split that it came from.
    """

    name: str
    x_train: Samples
    y_train: NDArray
    x_test: Samples
    y_test: NDArray
    files: tuple[DataFile, ...] = ()
    held_out: bool = False
    label_column: str | None = None
    text_column: str | None = None
    task: str = "auto"
    class_names: Mapping[int, str] = field(default_factory=dict)
    train_rows: NDArray = field(default_factory=lambda: np.empty(0, int))
    test_rows: NDArray = field(default_factory=lambda: np.empty(0, int))

    def __post_init__(self) -> None:
        for name in ("x_train", "y_train", "x_test", "y_test"):
            values = as_pandas(getattr(self, name))
            object.__setattr__(self, name, values if is_frame(values) and name[0] == "x" else np.asarray(values))
        for name, labels in (("train_rows", self.y_train), ("test_rows", self.y_test)):
            if np.shape(rows := getattr(self, name)) != labels.shape[:1]:
                rows = np.arange(labels.shape[0] if labels.ndim else 0)
            object.__setattr__(self, name, np.asarray(rows))
        if self.task == "auto":
            object.__setattr__(self, "task", task_of(self.y_train))
        if self.task not in (CLASSIFICATION, MULTI_LABEL, REGRESSION):
            raise ValueError(f"task is {CLASSIFICATION!r}, {MULTI_LABEL!r} or {REGRESSION!r}, but got {self.task!r}.")
        each = () if self.task == CLASSIFICATION else self.y_train.shape[1:2]
        if self.y_train.shape != (len(self.x_train), *each) or self.y_test.shape != (len(self.x_test), *each):
            raise ValueError(f"The data set {self.name!r} does not hold one label for each sample.")

    def __repr__(self) -> str:
        return f"Dataset({self.name!r}, x_train: {self.x_train.shape}, x_test: {self.x_test.shape})"

    def draw(
        self,
        *,
        classes: Sequence[Any] | None = None,
        train_per_class: int | None = None,
        test_per_class: int | None = None,
        random_state: int | None = 0,
        validation: bool = False,
    ) -> Self:
        """A part of the data set. `load_dataset` describes the arguments.

        With `validation`, training samples stand in for the test split: those that the training draw left, or
        without `train_per_class`, a fifth of each class. Copies of a training sample are not among them.
        """
        if self.task == CLASSIFICATION:
            known, strata, test_strata = np.unique(self.y_train).tolist(), self.y_train, self.y_test
        elif classes is None and train_per_class is None and test_per_class is None:
            known, strata, test_strata = [0], np.zeros(len(self.y_train), int), np.zeros(len(self.y_test), int)
        else:
            raise ValueError(f"The task of {self.name} is {self.task}, so it has no classes to choose or draw from.")
        classes = known if classes is None else self._among(known, classes)
        if isinstance(random_state, np.random.RandomState):
            random_state = random_state.randint(2**31)
        for_train, for_test = np.random.default_rng(random_state).spawn(2)
        train = _choose(strata, classes, train_per_class, "train", for_train)
        x_test, y_test, test_rows = self.x_test, self.y_test, self.test_rows
        if validation:
            if train_per_class is None:
                is_held = held_out(take(self.x_train, train), strata[train], seed=int(for_train.integers(2**31)))
                train, rest = train[~is_held], train[is_held]
            else:
                copies = first_copies(self.x_train, strata)
                rest = np.flatnonzero(~np.isin(copies, copies[train]))
            x_test, y_test, test_rows = take(self.x_train, rest), self.y_train[rest], self.train_rows[rest]
            test_strata = strata[rest]
        test = _choose(test_strata, classes, test_per_class, "test", for_test)
        return replace(
            self,
            x_train=take(self.x_train, train),
            y_train=self.y_train[train],
            train_rows=self.train_rows[train],
            x_test=take(x_test, test),
            y_test=y_test[test],
            test_rows=test_rows[test],
        )

    def _among(self, known: list[Any], classes: Sequence[Any]) -> list[Any]:
        """The command line cannot tell the class 1 from the class "1"."""
        spellings = {str(label): label for label in known} | {label: label for label in known}
        if np.ndim(classes) == 1 and len(classes):
            chosen = {spellings.get(label, spellings.get(str(label))) for label in classes}
            if None not in chosen:
                return [label for label in known if label in chosen]
        raise ValueError(f"The classes of {self.name} are {known}, but got classes={classes}.")


def _choose(
    labels: NDArray, classes: Sequence[Any], per_class: int | None, split: str, generator: np.random.Generator
) -> NDArray:
    if per_class is None:
        return np.flatnonzero(np.isin(labels, classes))
    chosen: list[NDArray] = []
    for label in classes:
        members = np.flatnonzero(labels == label)
        if not (isinstance(per_class, Integral) and 1 <= per_class <= len(members)):
            raise ValueError(f"{split}_per_class is {per_class}, but class {label} has {len(members)} {split} samples.")
        chosen.append(generator.choice(members, per_class, replace=False))
    return np.sort(np.concatenate(chosen))


def own_path(data: str | os.PathLike) -> Path | None:
    """None for a data set's name. A name comes before a folder that is called the same, which ./NAME reaches."""
    name, path = str(data).lower(), Path(os.path.expanduser(data if isinstance(data, os.PathLike) else str(data)))
    if name and path.exists() and (name not in SOURCES or isinstance(data, os.PathLike)):
        return path
    if name not in SOURCES:
        raise ValueError(
            f"Unknown data set {str(data)!r}. The data sets are: {', '.join(SOURCES)}. "
            "There is no file or folder at that path either."
        )
    return None


def _load_named(name: str, task: str | None) -> Dataset:
    if Path(name).exists():
        tell(f"{name} is a named data set. To read your own {name} in this folder, write ./{name}.")
    source, folder = SOURCES[name], data_folder() / (SOURCES[name].folder or name)
    files = tuple(DataFile(folder / file, checksum) for file, checksum in source.files.items())
    paths = [fetch(file.path, source.url.format(file.path.name), file.published_checksum) for file in files]
    x_train, y_train, x_test, y_test = source.read(paths)
    if len(x_train) != len(y_train) or len(x_test) != len(y_test):
        raise ValueError(f"The files in {folder} do not hold one label for each image.")
    task = decide_task(y_train, task or source.task or CLASSIFICATION)
    splits = x_train, as_targets(y_train, task), x_test, as_targets(y_test, task)
    return Dataset(name, *splits, files, task=task, class_names={} if task == REGRESSION else CLASS_NAMES.get(name, {}))


def _load_own(
    path: Path, label: str | None, ignore: Sequence[str], categorical: Sequence[str], task: str | None
) -> Dataset:
    from ketformer.data.files import read_labelled

    ignore, categorical = (
        [names] if isinstance(names, str) else list(map(str, names)) for names in (ignore, categorical)
    )
    with naming(path):
        train, test, task, is_ours = read_labelled(
            path, None if label is None else str(label), ignore, categorical, task
        )
    splits = train.samples, np.asarray(train.labels), test.samples, np.asarray(test.labels)
    rows = np.asarray(train.places), np.asarray(test.places)
    return Dataset(str(path), *splits, (), is_ours, train.label_column, train.text_column, task, {}, *rows)


def load_dataset(
    name: str | os.PathLike,
    *,
    task: str | None = None,
    label: str | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    classes: Sequence[Any] | None = None,
    train_per_class: int | None = None,
    test_per_class: int | None = None,
    random_state: int | None = 0,
) -> Dataset:
    """Read a named data set, downloading it first if need be, or a file or folder of your own.

    Without a test split, a fifth of each class is held out. What is decided or left out is told on standard error.

    Args:
        name: a data set's name, or the path of a table, labelled text, a .npz or IDX file, or a folder of images.
        task: "classification" or "regression". By default fractional labels mean regression, and whole numbers
            that mostly differ are refused, as they could mean either.
        label: a table's column of labels. Without a header, columns are called by their number, from 1.
        ignore, categorical: a table's columns to leave out, and those to read as categories whatever they hold.
        classes: keep these labels only.
        train_per_class, test_per_class: draw this many samples of each class from that split.
        random_state: seeds the draws. Those from one split do not depend on the size of the other.
    """
    if task not in (None, CLASSIFICATION, REGRESSION):
        raise ValueError(f"task is {CLASSIFICATION!r}, {REGRESSION!r} or None, but got {task!r}.")
    if path := own_path(name):
        whole = _load_own(path, label, ignore, categorical, task)
    elif label is not None or ignore or categorical:
        raise ValueError(f"{name} is a named data set, so it has no columns to name.")
    else:
        whole = _load_named(str(name).lower(), task)
    with naming(whole.name):  # a draw is a copy, which may not fit in memory
        return whole.draw(
            classes=classes, train_per_class=train_per_class, test_per_class=test_per_class, random_state=random_state
        )
