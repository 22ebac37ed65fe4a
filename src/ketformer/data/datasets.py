"""Load a named data set, or a part of one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ketformer.data.download import data_folder, fetch
from ketformer.data.sources import SOURCES


@dataclass(frozen=True, eq=False)
class Dataset:
    """Images are bytes, with colour channels last. Labels keep the data set's own numbers."""

    name: str
    x_train: NDArray
    y_train: NDArray
    x_test: NDArray
    y_test: NDArray

    def __repr__(self) -> str:
        return f"Dataset({self.name!r}, x_train: {self.x_train.shape}, x_test: {self.x_test.shape})"


def _choose(
    labels: NDArray, classes: Sequence[int], per_class: int | None, split: str, generator: np.random.Generator
) -> NDArray:
    if per_class is None:
        return np.flatnonzero(np.isin(labels, classes))
    chosen = []
    for label in classes:
        members = np.flatnonzero(labels == label)
        if not 1 <= per_class <= len(members):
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
    source, folder = SOURCES[name], data_folder() / name
    paths = [fetch(folder / file, source.url.format(file), checksum) for file, checksum in source.files.items()]
    x_train, y_train, x_test, y_test = source.read(paths)
    if len(x_train) != len(y_train) or len(x_test) != len(y_test):
        raise ValueError(f"The files in {folder} do not hold one label for each image.")
    known = np.unique(y_train).tolist()
    if classes is not None and (len(classes) == 0 or not set(classes) <= set(known)):
        raise ValueError(f"The classes of {name} are {known}, but got classes={list(classes)}.")
    classes = known if classes is None else sorted(set(classes))
    for_train, for_test = np.random.default_rng(random_state).spawn(2)
    train = _choose(y_train, classes, train_per_class, "train", for_train)
    test = _choose(y_test, classes, test_per_class, "test", for_test)
    return Dataset(name, x_train[train], y_train[train].astype(int), x_test[test], y_test[test].astype(int))
