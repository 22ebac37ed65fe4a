"""Readers for the files that the named data sets come in. None of them runs code from a file."""

import gzip
import math
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tokenize import TokenError

import numpy as np
from numpy.typing import NDArray

Splits = tuple[NDArray, NDArray, NDArray, NDArray]  # training images and labels, test images and labels

_IDX_UNSIGNED_BYTES = b"\0\0\x08"


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in whatever a damaged one raises."""
    try:
        yield
    except (
        ValueError,
        KeyError,
        EOFError,
        OverflowError,
        TokenError,
        gzip.BadGzipFile,
        struct.error,
        zlib.error,
    ) as error:
        raise ValueError(f"{path} is damaged, or is not the expected kind of file: {error}") from error
    except (tarfile.TarError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is damaged, or is not the expected kind of archive: {error}") from error


def _idx(path: Path) -> NDArray:
    with reading(path):
        content = gzip.decompress(path.read_bytes())
        if len(content) < 4 or content[:3] != _IDX_UNSIGNED_BYTES:
            raise ValueError("it does not start like an IDX file of bytes")
        shape = struct.unpack_from(f">{content[3]}I", content, 4)
        return np.frombuffer(content, np.uint8, math.prod(shape), 4 + 4 * len(shape)).reshape(shape)


def read_idx(paths: Sequence[Path]) -> Splits:
    x_train, y_train, x_test, y_test = map(_idx, paths)
    return x_train, y_train, x_test, y_test


def read_medmnist(paths: Sequence[Path]) -> Splits:
    with reading(paths[0]), paths[0].open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        labels = [arrays[f"{split}_labels"].squeeze(1) for split in ("train", "test")]
        return arrays["train_images"], labels[0], arrays["test_images"], labels[1]


def read_cifar(paths: Sequence[Path]) -> Splits:
    """Each record of the binary version is a label byte, then red, green and blue planes of 32 x 32."""
    with reading(paths[0]), tarfile.open(paths[0], "r|gz") as archive:
        batches = {PurePosixPath(m.name).name: file.read() for m in archive if (file := archive.extractfile(m))}

        def split(*names: str) -> tuple[NDArray, NDArray]:
            records = np.frombuffer(b"".join(batches[name] for name in names), np.uint8).reshape(-1, 1 + 3 * 32 * 32)
            return records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0]

        return *split(*(f"data_batch_{number}.bin" for number in range(1, 6))), *split("test_batch.bin")


def read_samples(path: Path) -> NDArray:
    """One NumPy array, mapped rather than read."""
    with reading(path):
        samples = np.lib.format.open_memmap(path, mode="r")
    if samples.dtype.kind not in "biuf":
        raise ValueError(f"{path} holds {samples.dtype}, but samples are real numbers.")
    return samples


def _every_fifth_for_testing(samples: NDArray, labels: NDArray) -> Splits:
    """For data sets that come with no split. It counts within each class."""
    is_test = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        is_test[np.flatnonzero(labels == label)[4::5]] = True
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
