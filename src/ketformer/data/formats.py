"""Readers for the files that the named data sets come in. None of them runs code from a file."""

import tarfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from ketformer.data.idx import read_idx_array
from ketformer.data.refusals import reading
from ketformer.data.splits import every_fifth

Splits = tuple[NDArray, NDArray, NDArray, NDArray]  # training images and labels, test images and labels


def read_idx(paths: Sequence[Path]) -> Splits:
    x_train, y_train, x_test, y_test = map(read_idx_array, paths)
    return x_train, y_train, x_test, y_test


def read_medmnist(paths: Sequence[Path]) -> Splits:
    with reading(paths[0]), paths[0].open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        labels = [arrays[f"{split}_labels"] for split in ("train", "test")]
        labels = [each[:, 0] if each.shape[1:] == (1,) else each for each in labels]
        return arrays["train_images"], labels[0], arrays["test_images"], labels[1]


def read_cifar(paths: Sequence[Path]) -> Splits:
    """Each record of the binary version is a label byte, then red, green and blue planes of 32 x 32."""
    with reading(paths[0]), tarfile.open(paths[0], "r|gz") as archive:
        batches = {PurePosixPath(m.name).name: file.read() for m in archive if (file := archive.extractfile(m))}

        def split(*names: str) -> tuple[NDArray, NDArray]:
            records = np.frombuffer(b"".join(batches[name] for name in names), np.uint8).reshape(-1, 1 + 3 * 32 * 32)
            return records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0]

        return *split(*(f"data_batch_{number}.bin" for number in range(1, 6))), *split("test_batch.bin")


def _every_fifth_for_testing(samples: NDArray, labels: NDArray, by_class: bool = True) -> Splits:
    """For data sets that come with no split."""
    is_test = every_fifth(samples, labels if by_class else None)
    return samples[~is_test], labels[~is_test], samples[is_test], labels[is_test]


def read_reviews(paths: Sequence[Path]) -> Splits:
    """Lines of a sentence, a tab and a label. Sentences hold stray quotes and Unicode's other line breaks."""
    with reading(paths[0]):
        lines = paths[0].read_text("utf-8").strip().split("\n")
        sentences, labels = zip(*(line.rsplit("\t", 1) for line in lines), strict=True)
        return _every_fifth_for_testing(np.array(sentences, object), np.array(labels).astype(int))


def read_digits(_: Sequence[Path]) -> Splits:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return _every_fifth_for_testing(digits.images.astype(np.uint8), digits.target)


def read_diabetes(_: Sequence[Path]) -> Splits:
    from sklearn.datasets import load_diabetes

    diabetes = load_diabetes(scaled=False)
    return _every_fifth_for_testing(diabetes.data, diabetes.target, by_class=False)
