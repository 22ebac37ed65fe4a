"""Samples and labels from NumPy and IDX files. Pickled arrays are refused."""

import zipfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ketformer.data import limits
from ketformer.data.idx import idx_files, read_idx_array
from ketformer.data.notes import listed, tell
from ketformer.data.parts import Part, Parts
from ketformer.data.refusals import reading

_SAMPLES = ("x", "images", "data", "features", "samples", "texts", "arr_0")
_LABELS = ("y", "labels", "label", "target", "targets", "arr_1")


def _samples(array: NDArray) -> NDArray:
    if array.ndim == 1 and array.dtype.kind == "U" and array.size:
        return array.astype(object)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"It holds {array.dtype}, but samples are real numbers or texts.")
    if array.ndim < 2 or array.size == 0:
        raise ValueError(f"Its samples have the shape {array.shape}, but a table or a stack of images was expected.")
    if array.dtype.kind == "f" and not np.isfinite([array.min(), array.max()]).all():
        raise ValueError("Its samples hold NaN or infinity. A table with missing values can be a CSV file.")
    return array


def _labels(array: NDArray, n_samples: int) -> NDArray:
    if array.ndim not in (1, 2) or len(array) != n_samples or array.size == 0:
        raise ValueError(f"It has {n_samples:,} samples, but labels of shape {array.shape}.")
    labels = array[:, 0] if array.shape[1:] == (1,) else array
    if labels.dtype.kind in "SU" and labels.ndim == 1:
        return labels.astype(str)
    if labels.dtype.kind not in "biuf" or not np.isfinite(labels).all():
        raise ValueError("Its labels are neither finite numbers nor one text for each sample.")
    return labels


def _without_one_hot(parts: list[Part]) -> Parts:
    """Decode one-hot labels only if every split has them, as a small multi-label split may look one-hot."""
    matrices = [part.labels for part in parts if part.labels is not None and part.labels.ndim == 2]
    if all(np.isin(each, (0, 1)).all() and (each.sum(1) == 1).all() for each in matrices):
        parts = [p if p.labels is None or p.labels.ndim == 1 else p._replace(labels=p.labels.argmax(1)) for p in parts]
    if len({part.labels.shape[1:] for part in parts if part.labels is not None}) > 1:
        raise ValueError("Its splits have different numbers of labels for each sample.")
    return parts[0], next(iter(parts[1:]), None)


def _part(samples: NDArray, labels: NDArray | None) -> Part:
    samples = _samples(samples)
    return Part(samples, None if labels is None else _labels(labels, len(samples)))


def read_npy(path: Path) -> Parts:
    """The file is memory-mapped, not read."""
    with reading(path):
        samples = np.lib.format.open_memmap(path, mode="r")
    return _part(samples, None), None


def _array_named(names: list[str], stems: tuple[str, ...], splits: tuple[str, ...]) -> str | None:
    keys = {name.lower().replace("_", ""): name for name in names}
    spellings = (key for split in splits for stem in stems for key in (stem + split, split + stem))
    return next((keys[key] for spelling in spellings if (key := spelling.replace("_", "")) in keys), None)


def read_npz(path: Path) -> Parts:
    with reading(path), zipfile.ZipFile(path) as archive:
        sizes = {member.filename.removesuffix(".npy"): member.file_size for member in archive.infolist()}
    names = list(sizes)
    splits = [
        (samples, _array_named(names, _LABELS, split))
        for split in (("train", ""), ("test", "val", "valid"))
        if (samples := _array_named(names, _SAMPLES, split))
    ] or [(name, None) for name in names if len(names) == 1]
    if not splits:
        raise ValueError(f"Its arrays are {listed(names)}. Name them x and y, or x_train, y_train, x_test and y_test.")
    used = [name for split in splits for name in split if name]
    limits.ARRAY_BYTES.check(sum(sizes[name] for name in used))
    with reading(path), path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        arrays: dict[str | None, NDArray] = {name: np.asarray(stored[name]) for name in used}
    if unused := [name for name in names if name not in used]:
        tell(f"not using the arrays {listed(unused)}.")
    return _without_one_hot([_part(arrays[samples], arrays.get(labels)) for samples, labels in splits])


def read_idx_set(path: Path) -> Parts:
    return _without_one_hot([_part(read_idx_array(x), read_idx_array(y) if y else None) for x, y in idx_files(path)])
