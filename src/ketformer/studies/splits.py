"""Draw a study's splits once, and record exactly which data they are."""

import hashlib
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ketformer.data import Dataset, load_dataset
from ketformer.data.frames import Samples, is_frame
from ketformer.studies.study import Study

Splits = dict[tuple[str, int], Dataset]  # by a task's label and a seed

_DIGESTED_ROWS = 256


@dataclass
class DataRecord:
    """A task's data, as the study folder records it."""

    dataset: str
    classes: list[Any]
    n_train: int
    n_test: int
    sha256: str  # of every seed's samples and labels
    files: list[dict[str, Any]]  # each with its name, its sha256 and whether it is the official file


def _arrays_of(samples: Samples) -> list[NDArray]:
    """A frame of mixed types goes column by column, so that its numbers need not become text."""
    is_mixed = is_frame(samples) and any(dtype.kind not in "iuf" for dtype in samples.dtypes)
    return [np.asarray(cells) for _, cells in samples.items()] if is_mixed else [np.asarray(samples)]


def digest(*arrays: Samples) -> str:
    running = hashlib.sha256()
    for array in chain.from_iterable(map(_arrays_of, arrays)):
        # The bytes of objects would be addresses. As text, each is as long as the longest, so they go in chunks.
        is_objects = array.dtype == object
        dtype = np.dtype((str, max([1, *map(len, map(str, array.flat))]))) if is_objects else array.dtype
        running.update(f"{dtype.str}{array.shape}".encode())
        for start in range(0, len(array), _DIGESTED_ROWS):
            running.update(np.asarray(array[start : start + _DIGESTED_ROWS], dtype).tobytes())
    return running.hexdigest()


def draw_splits(study: Study) -> tuple[Splits, dict[str, DataRecord]]:
    """Equal splits are one object, so a data set that is used whole is held and sent once."""
    load, distinct = cache(load_dataset), dict[str, Dataset]()
    describe = cache(lambda file: {"name": file.path.name, "sha256": file.sha256(), "official": file.is_official()})
    splits, records = {}, {}
    for task in study.tasks:
        whole, checksums = task.data, []
        if not isinstance(whole, Dataset):
            ignore, categorical = tuple(task.ignore or ()), tuple(task.categorical or ())
            whole = load(whole, label=task.label_column, ignore=ignore, categorical=categorical)
        for seed in study.seeds:
            split = whole.draw(
                classes=task.classes,
                train_per_class=task.train_per_class,
                test_per_class=task.test_per_class,
                random_state=seed,
                validation=study.validation,
            )
            checksums.append(digest(split.x_train, split.y_train, split.x_test, split.y_test))
            splits[task.label, seed] = distinct.setdefault(checksums[-1], split)
        if task.classes is None and (unseen := set(whole.y_test.tolist()) - set(whole.y_train.tolist())):
            raise ValueError(f"{task.label} has test labels that no training sample has: {sorted(unseen, key=str)}.")
        if len(classes := np.unique(split.y_train).tolist()) < 2 or len(split.y_test) == 0:
            raise ValueError(f"{task.label} needs at least two classes, and samples to score on.")
        sizes, files = (len(split.y_train), len(split.y_test)), list(map(describe, whole.files))
        records[task.label] = DataRecord(whole.name, classes, *sizes, digest(np.array(checksums)), files)
    return splits, records


def with_pixel_noise(split: Dataset, spread: float, seed: int) -> Dataset:
    """The same noise for every model, drawn once for each sample and not clipped."""
    if not spread:
        return split

    def noisy(samples: NDArray, stream: int) -> NDArray:
        noise = np.random.default_rng([seed, stream]).standard_normal(samples.shape, np.float32)
        return samples / np.float32(255 if samples.dtype == np.uint8 else 1) + spread * noise

    return replace(split, x_train=noisy(np.asarray(split.x_train), 1), x_test=noisy(np.asarray(split.x_test), 2))
