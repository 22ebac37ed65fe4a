"""Choose the reader for a user's file or folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ketformer.data import limits
from ketformer.data.arrays import read_idx_set, read_npy, read_npz
from ketformer.data.folders import is_image, read_any_images, read_class_folders
from ketformer.data.idx import is_idx
from ketformer.data.notes import listed, tell
from ketformer.data.parts import Part, Parts
from ketformer.data.splits import held_out
from ketformer.data.suffixes import RECORDS, WORKBOOKS
from ketformer.data.targets import CLASSIFICATION, as_targets, decide_task

if TYPE_CHECKING:
    from ketformer.data.tables.encoding import Column

_TABLES = (".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ".asc", "", *WORKBOOKS, *RECORDS)
_ARCHIVES = (".gz", ".bz2", ".xz", ".zst", ".zip", ".7z", ".tar", ".tgz")
_BRIGHTER = 4  # times the brightest training value, which must be another scale


class Expected(NamedTuple):
    """What a trained model takes."""

    shape: tuple[int, ...]  # of a sample; () for text
    columns: "Sequence[Column] | None"
    label_column: str | None
    brightest: float | None  # of the training images' values
    text_column: str | None = None
    task: str = CLASSIFICATION


class Labelled(NamedTuple):
    train: Part
    test: Part
    task: str
    held_out: bool  # whether we made the test split


def _read_arrays(path: Path) -> Parts | None:
    """None for other kinds of file."""
    if not path.is_file() and not path.is_dir():
        raise ValueError("It is not an ordinary file or a folder.")
    if any(map(is_idx, path.iterdir() if path.is_dir() else [path])):
        return read_idx_set(path)
    read = {".npy": read_npy, ".npz": read_npz}.get(path.suffix.lower())
    return read(path) if read and path.is_file() else None


def _is_table(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in _TABLES


def _unreadable(path: Path) -> ValueError:
    if path.suffix.lower() in _ARCHIVES:
        return ValueError("It is compressed. Unpack it, and give the file or folder that it holds.")
    return ValueError("It is not a CSV, TSV, text, Excel, Parquet, ARFF, JSON Lines, .npz or IDX file, or a folder.")


def _check_classes(labels: NDArray, test_labels: NDArray | None) -> None:
    classes, counts = np.unique(labels, return_counts=True)
    limits.CLASSES.check(len(classes))
    if len(classes) < 2 or counts.max() < 2:
        found = listed(classes.tolist())
        raise ValueError(f"Training needs two classes and more than one sample of some, but it has {found}.")
    if (counts == 1).any():
        tell(f"these classes have a single sample: {listed(classes[counts == 1].tolist())}.")
    if test_labels is not None and (unseen := set(test_labels.tolist()) - set(classes.tolist())):
        raise ValueError(f"Its test split has classes that its training split lacks: {listed(sorted(unseen))}.")


def _split(train: Part, test: Part | None, wanted: str | None) -> Labelled:
    if train.labels is None:
        raise ValueError("It holds no labels. A .npz file can hold x and y; IDX images need their labels beside them.")
    task = decide_task(train.labels, wanted)
    train = train._replace(labels=(labels := as_targets(train.labels, task)))
    test = None if test is None or test.labels is None else test._replace(labels=as_targets(test.labels, task))
    if task == CLASSIFICATION:
        _check_classes(labels, test.labels if test else None)
    elif wanted is None:
        tell(f"judging by the labels, the task is {task}.")
    if test is None:
        is_test = held_out(train.samples, labels if task == CLASSIFICATION else None)
        tell(
            f"found no labelled test split, so {is_test.sum():,} samples are held out: a fifth"
            f"{' of each class' * (task == CLASSIFICATION)}, with duplicates kept on the same side."
        )
        return Labelled(train.rows(np.flatnonzero(~is_test)), train.rows(np.flatnonzero(is_test)), task, True)
    if train.samples.shape[1:] != test.samples.shape[1:]:
        raise ValueError(f"Its samples differ in shape: {train.samples.shape[1:]} and {test.samples.shape[1:]}.")
    return Labelled(train, test, task, False)


def read_labelled(
    path: Path, label: str | None, ignore: Sequence[str], categorical: Sequence[str], task: str | None
) -> Labelled:
    if _is_table(path) and not is_idx(path):
        from ketformer.data.tables.reading import read_for_training

        return _split(read_for_training(path, label, ignore, categorical, task), None, task)
    if label is not None or ignore or categorical:
        raise ValueError("It is not a table, so it has no columns to name.")
    if parts := _read_arrays(path):
        return _split(*parts, task)
    if path.is_dir():
        return _split(*read_class_folders(path), task or CLASSIFICATION)
    raise _unreadable(path)


def _read_images(path: Path, expected: Expected) -> Part:
    if len(expected.shape) < 2 or expected.shape[2:] not in ((), (1,), (3,)):
        raise ValueError("The model was not trained on grey or colour images.")
    part = read_any_images(path, expected.shape)
    if expected.brightest is not None and part.samples.max() > _BRIGHTER * expected.brightest:
        raise ValueError(
            f"The model was trained on values up to {expected.brightest:.3g}, but these images reach "
            f"{part.samples.max():.3g}. Scale them like the training images, and save them as a .npy file."
        )
    return part


def read_for_model(path: Path, expected: Expected) -> Part:
    """All samples, or the test split where there is one, in the form that the model takes."""
    if parts := _read_arrays(path):
        return parts[1] or parts[0]
    if path.is_dir() or is_image(path):
        return _read_images(path, expected)
    if not _is_table(path):
        raise _unreadable(path)
    if len(expected.shape) > 1:
        raise ValueError(f"It is a table, but the model takes samples of shape {expected.shape}.")
    from ketformer.data.tables import reading

    if not expected.shape:
        return reading.read_sentences(path, expected.label_column, expected.text_column, expected.task)
    if expected.columns is None:
        return reading.read_unnamed_columns(path, expected.shape[0], expected.label_column, expected.task)
    return reading.read_columns(path, expected.columns, expected.label_column, expected.task)
