"""Draw a study's splits and folds once, and record exactly which data they are."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ketformer.data import Dataset, load_dataset
from ketformer.data.frames import Samples, is_frame, take
from ketformer.data.notes import tell
from ketformer.data.splits import fold_numbers
from ketformer.data.targets import CLASSIFICATION, MULTI_LABEL, REGRESSION
from ketformer.studies.entries import Task
from ketformer.studies.study import Study
from ketformer.tasks import TASKS

DEFAULT_FOLDS, MOST_SAMPLES_FOR_DEFAULT_FOLDS = 5, 5000

_UNBALANCED = 1.5  # the largest class over the smallest
_DIGESTED_ROWS = 256
_WITHOUT_OFFICIAL_SPLIT = ("digits", "diabetes", "yelp", "imdb", "amazon")


@dataclass(frozen=True, eq=False)
class Split:
    """`train` and `test` are rows of the training part of `data`, so that folds share one copy of the samples.

    None stands for the whole training part, or for the test part.
    """

    data: Dataset
    train: NDArray | None = None
    test: NDArray | None = None

    def dataset(self) -> Dataset:
        data, parts = self.data, dict[str, Any]()
        for name, rows in (("train", self.train), ("test", self.test)):
            if rows is not None:
                parts |= {f"x_{name}": take(data.x_train, rows), f"y_{name}": data.y_train[rows]}
                parts[f"{name}_rows"] = data.train_rows[rows]
        return replace(data, **parts)


Splits = dict[tuple[str, int, int], Split]  # by a case's label, a seed and a fold


@dataclass
class DataRecord:
    """A task's data, as the study folder records it. The defaults are those of format version 1."""

    dataset: str
    classes: list[Any]  # or the numbers of the columns of labels or targets
    n_train: int  # in one run
    n_test: int  # in one seed, over its folds
    sha256: str  # of every seed's samples, labels and folds
    files: list[dict[str, Any]]  # each with its name, its sha256 and whether it is the official file
    task: str = CLASSIFICATION
    metric: str = "accuracy"
    n_folds: int = 1
    class_names: list[str] = field(default_factory=list)
    class_counts: list[int] = field(default_factory=list)  # among the training samples of one run

    def __post_init__(self) -> None:
        self.class_names = self.class_names or list(map(str, self.classes))

    @property
    def is_unbalanced(self) -> bool:
        return bool(self.class_counts) and max(self.class_counts) > _UNBALANCED * min(self.class_counts)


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


def strata_of(data: Dataset) -> NDArray | None:
    return data.y_train if data.task == CLASSIFICATION else None


def _n_folds(study: Study, task: Task, whole: Dataset) -> int:
    if study.folds is None:
        is_small = len(whole.y_train) + len(whole.y_test) <= MOST_SAMPLES_FOR_DEFAULT_FOLDS
        is_our_split = whole.held_out or (isinstance(task.data, str) and whole.name in _WITHOUT_OFFICIAL_SPLIT)
        return DEFAULT_FOLDS if is_our_split and is_small and not (task.train_per_class or task.test_per_class) else 1
    if study.folds > 1 and task.test_per_class:
        raise ValueError("folds test on every sample, so they cannot go with test_per_class.")
    return study.folds


def _pooled(data: Dataset) -> Dataset:
    """All samples as training samples: in the order of their one file, or else with the test split last."""
    if is_frame(data.x_train):
        import pandas as pd

        samples = pd.concat([data.x_train, data.x_test], ignore_index=True)
    else:
        samples = np.concatenate([data.x_train, data.x_test])
    rows = np.concatenate([data.train_rows, data.test_rows + (0 if data.held_out else data.train_rows.max() + 1)])
    joined = replace(data, x_train=samples, y_train=np.concatenate([data.y_train, data.y_test]), train_rows=rows)
    return Split(joined, np.argsort(rows), np.arange(0)).dataset()


def _fewer(data: Dataset, rows: NDArray, per_class: int | None, size: int | None, seed: int) -> NDArray:
    """Of `rows`, so many of each class, and so many in all. With one seed, a smaller draw is part of a larger one."""
    rows = np.random.default_rng(seed).permutation(rows)
    classes = np.zeros(len(rows)) if (strata := strata_of(data)) is None else strata[rows]
    _, classes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    if per_class and (strata is None or per_class > sizes.min()):
        raise ValueError(f"a fold does not have train_per_class={per_class} training samples of each class.")
    ranks = np.argsort(np.argsort(classes, kind="stable")) - (np.cumsum(sizes) - sizes)[classes]
    shares = ranks / (per_class or sizes[classes])
    rows = rows[np.argsort(shares, kind="stable")][: (shares < 1).sum()]
    if size and not len(sizes) <= size <= len(rows):
        raise ValueError(f"train_size must be from {len(sizes)} to {len(rows):,}, but got {size}.")
    return np.sort(rows[:size])


def _draw_folds(study: Study, task: Task, whole: Dataset, n_folds: int) -> list[tuple[str, list[Split]]]:
    """For each seed, a checksum and the folds."""
    data = whole.draw(classes=task.classes)
    pool, drawn = data if study.validation else _pooled(data), []
    of_pool = digest(pool.x_train, pool.y_train)
    if study.folds is None:
        tell(f"testing on {len(pool.y_train):,} samples by {n_folds}-fold cross-validation. --folds 1 keeps one split.")
    for seed in study.seeds:
        numbers = fold_numbers(pool.x_train, strata_of(pool), n_folds, seed)
        parts = [(np.flatnonzero(numbers != fold), np.flatnonzero(numbers == fold)) for fold in range(n_folds)]
        folds = [Split(pool, _fewer(pool, a, task.train_per_class, task.train_size, seed), b) for a, b in parts]
        drawn.append((of_pool + digest(numbers, *(fold.train for fold in folds)), folds))
    return drawn


def _draw_one_split(
    study: Study, task: Task, whole: Dataset, known: dict[str, Dataset]
) -> list[tuple[str, list[Split]]]:
    """Equal draws are one object in `known`, so a data set that is used whole is held and sent once."""
    counts, drawn = {"train_per_class": task.train_per_class, "test_per_class": task.test_per_class}, []
    for seed in study.seeds:
        data = whole.draw(classes=task.classes, **counts, random_state=seed, validation=study.validation)
        data = known.setdefault(checksum := digest(data.x_train, data.y_train, data.x_test, data.y_test), data)
        rows = _fewer(data, np.arange(len(data.y_train)), None, task.train_size, seed) if task.train_size else None
        drawn.append((checksum + ("" if rows is None else digest(rows)), [Split(data, rows)]))
    return drawn


def _record(study: Study, checksums: list[str], folds: list[Split], files: list[dict[str, Any]]) -> DataRecord:
    data, first = folds[0].data, folds[0].dataset()
    n_test = len(first.y_test) if len(folds) == 1 else len(data.y_train)
    classes, counts = list(range(data.y_train[0].size)), []
    if data.task == CLASSIFICATION:
        classes = np.unique(data.y_train).tolist()
        counts = [int(np.sum(first.y_train == label)) for label in classes]
    if n_test == 0 or (data.task == CLASSIFICATION and len(classes) < 2):
        raise ValueError("it needs at least two classes, and samples to score on.")
    names = [data.class_names.get(label, str(label)) for label in classes]
    sizes = len(first.y_train), n_test
    record = DataRecord(
        data.name, classes, *sizes, digest(np.array(checksums)), files, data.task, "", len(folds), names, counts
    )
    usual = {MULTI_LABEL: "auc", REGRESSION: "r2"}.get(
        data.task, "balanced_accuracy" if record.is_unbalanced else "accuracy"
    )
    if (metric := study.metric or usual) not in TASKS[data.task].metrics:
        raise ValueError(f"{metric} is not a metric of {data.task}.")
    return replace(record, metric=metric)


def _check_labels(task: Task, whole: Dataset) -> None:
    if task.task not in (None, whole.task):
        raise ValueError(f"its task is {whole.task}. Give the Dataset task={task.task!r}.")
    takes_every_class = whole.task == CLASSIFICATION and task.classes is None
    if takes_every_class and (unseen := set(whole.y_test.tolist()) - set(whole.y_train.tolist())):
        raise ValueError(f"it has test labels that no training sample has: {sorted(unseen, key=str)}.")


def draw_splits(study: Study) -> tuple[Splits, dict[str, DataRecord]]:
    load, known, by_task = cache(load_dataset), dict[int, dict[str, Dataset]](), dict[int, Any]()
    describe = cache(lambda file: {"name": file.path.name, "sha256": file.sha256(), "official": file.is_official()})
    splits, records, cases = Splits(), {}, study.cases()
    for case in cases:
        task, whole = case.task, case.task.data
        if not isinstance(whole, Dataset):
            ignore, categorical = tuple(task.ignore or ()), tuple(task.categorical or ())
            whole = load(whole, task=task.task, label=task.label_column, ignore=ignore, categorical=categorical)
        try:
            if id(task) not in by_task:  # a sweep of a setting shares its splits
                _check_labels(task, whole)
                if (n_folds := _n_folds(study, task, whole)) > 1:
                    by_task[id(task)] = _draw_folds(study, task, whole, n_folds)
                else:
                    by_task[id(task)] = _draw_one_split(study, task, whole, known.setdefault(id(whole), {}))
            checksums, by_seed = map(list, zip(*by_task[id(task)], strict=True))
            records[case.label] = _record(study, checksums, by_seed[-1], list(map(describe, whole.files)))
        except ValueError as error:
            raise ValueError(f"{case.label}: {error}") from error
        for seed, folds in zip(study.seeds, by_seed, strict=True):
            splits |= {(case.label, seed, number): fold for number, fold in enumerate(folds)}
    return splits, records


def with_pixel_noise(split: Dataset, spread: float, seed: int) -> Dataset:
    """The same noise for every model, drawn once for each sample and not clipped."""
    if not spread:
        return split

    def noisy(samples: NDArray, stream: int) -> NDArray:
        noise = np.random.default_rng([seed, stream]).standard_normal(samples.shape, np.float32)
        return samples / np.float32(255 if samples.dtype == np.uint8 else 1) + spread * noise

    return replace(split, x_train=noisy(np.asarray(split.x_train), 1), x_test=noisy(np.asarray(split.x_test), 2))
