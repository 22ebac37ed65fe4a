"""Load a named data set, or a part of one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ketformer.data.download import DataFile, data_folder, fetch
from ketformer.data.sources import SOURCES


@dataclass(frozen=True, eq=False)
class Dataset:
    """Images are bytes, with colour channels last, and texts are strings. Labels keep the data set's own numbers."""

    name: str
    x_train: NDArray
    y_train: NDArray
    x_test: NDArray
    y_test: NDArray
    files: tuple[DataFile, ...] = ()

    def __post_init__(self) -> None:
        for name in ("x_train", "y_train", "x_test", "y_test"):
            object.__setattr__(self, name, np.asarray(getattr(self, name)))
        if self.y_train.shape != self.x_train.shape[:1] or self.y_test.shape != self.x_test.shape[:1]:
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
        without `train_per_class`, a fifth of each class.
        """
        known = np.unique(self.y_train).tolist()
        if classes is not None and (np.ndim(classes) != 1 or len(classes) == 0 or not set(classes) <= set(known)):
            raise ValueError(f"The classes of {self.name} are {known}, but got classes={classes}.")
        classes = known if classes is None else sorted(set(classes))
        if isinstance(random_state, np.random.RandomState):
            random_state = random_state.randint(2**31)
        for_train, for_test = np.random.default_rng(random_state).spawn(2)
        train = _choose(self.y_train, classes, train_per_class, "train", for_train)
        x_test, y_test = self.x_test, self.y_test
        if validation:
            if train_per_class is None:
                members = (for_train.permutation(np.flatnonzero(self.y_train == label)) for label in classes)
                train = np.sort(np.concatenate([own[len(own) // 5 :] for own in members]))
            x_test, y_test = np.delete(self.x_train, train, 0), np.delete(self.y_train, train)
        test = _choose(y_test, classes, test_per_class, "test", for_test)
        return replace(
            self, x_train=self.x_train[train], y_train=self.y_train[train], x_test=x_test[test], y_test=y_test[test]
        )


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


def load_dataset(
    name: str,
    *,
    classes: Sequence[int] | None = None,
    train_per_class: int | None = None,
    test_per_class: int | None = None,
    random_state: int | None = 0,
) -> Dataset:
    """Read a data set from `KETFORMER_DATA`, or else the user's cache folder, downloading it first if need be.

    Args:
        classes: keep these labels only.
        train_per_class, test_per_class: draw this many samples of each class from that official split.
        random_state: seeds the draws. Those from one split do not depend on the size of the other.
    """
    name = str(name).lower()
    if name == "chestmnist":
        raise ValueError("chestmnist gives each image several labels, and ketformer's models predict one.")
    if name not in SOURCES:
        raise ValueError(f"Unknown data set {name!r}. The data sets are: {', '.join(SOURCES)}.")
    source, folder = SOURCES[name], data_folder() / (SOURCES[name].folder or name)
    files = tuple(DataFile(folder / file, checksum) for file, checksum in source.files.items())
    paths = [fetch(file.path, source.url.format(file.path.name), file.published_checksum) for file in files]
    x_train, y_train, x_test, y_test = source.read(paths)
    if len(x_train) != len(y_train) or len(x_test) != len(y_test):
        raise ValueError(f"The files in {folder} do not hold one label for each image.")
    return Dataset(name, x_train, y_train.astype(int), x_test, y_test.astype(int), files).draw(
        classes=classes, train_per_class=train_per_class, test_per_class=test_per_class, random_state=random_state
    )
