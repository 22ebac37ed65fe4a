"""IDX, the format of MNIST's files."""

import gzip
import math
import re
import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ketformer.data import limits
from ketformer.data.refusals import naming, reading

_TYPES = {
    b"\0\0\x08": "u1",
    b"\0\0\x09": "i1",
    b"\0\0\x0b": "i2",
    b"\0\0\x0c": "i4",
    b"\0\0\x0d": "f4",
    b"\0\0\x0e": "f8",
}
_NAME = re.compile(r"(?:[-._]idx\d?(?:-\w+)?|-ubyte)(?:\.gz)?$", re.I)
_TEST = re.compile(r"t10k|test", re.I)


def is_idx(path: Path) -> bool:
    return bool(_NAME.search(path.name)) and not path.name.startswith(".") and path.is_file()


def read_idx_array(path: Path) -> NDArray:
    with naming(path), (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        with reading(path):
            start = file.read(4)
            if len(start) < 4 or start[:3] not in _TYPES:
                raise ValueError("it does not start like an IDX file")
            dtype, shape = np.dtype(_TYPES[start[:3]]), struct.unpack(f">{start[3]}I", file.read(4 * start[3]))
        limits.ARRAY_BYTES.check(n_bytes := math.prod(shape) * dtype.itemsize)
        with reading(path):
            if len(content := file.read(n_bytes + 1)) != n_bytes:
                raise ValueError(f"its length does not match the shape {shape} in its header")
            return np.frombuffer(content, dtype.newbyteorder(">")).reshape(shape).astype(dtype, copy=False)


def _role(path: Path) -> tuple[str, bool, bool]:
    """The data set that a file belongs to, whether it is for testing, and whether it holds labels."""
    name = _NAME.sub("", path.name).lower()
    return re.sub(r"train(ing)?|t10k|test|images?|labels?", "", name), bool(_TEST.search(name)), "label" in name


def idx_files(path: Path) -> list[tuple[Path, Path | None]]:
    """The images and labels for training, and then for testing, that are in a folder or go with a file."""
    files = {_role(file): file for file in sorted((path if path.is_dir() else path.parent).iterdir()) if is_idx(file)}
    if path.is_file():
        own = _role(path)
        files = {role: file for role, file in files.items() if role[0] == own[0] and role[1] >= own[1]} | {own: path}
    if len({role[0] for role in files}) > 1:
        raise ValueError("It holds the IDX files of several data sets. Name one file of training images.")
    pairs = [(file, files.get((*role[:2], True))) for role, file in sorted(files.items()) if not role[2]]
    if not pairs:
        raise ValueError("These are IDX labels, with no file of images beside them.")
    return pairs
