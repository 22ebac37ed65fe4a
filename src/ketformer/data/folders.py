"""A folder of images, with one subfolder for each class."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ketformer.data import limits
from ketformer.data.notes import listed, tell
from ketformer.data.parts import Part, Parts
from ketformer.data.spelling import folded, natural_order, tidy

_SUFFIXES = re.compile(r"\.(png|jpe?g|jpe|jfif|bmp|gif|tiff?|webp|p[bgnp]m|avif)", re.I)
_TRAIN, _TEST = ("train", "training"), ("test", "testing", "val", "valid", "validation")
_LITTER = ("__macosx", "thumbs.db", "desktop.ini", "@eadir")


def is_image(path: Path) -> bool:
    return bool(_SUFFIXES.fullmatch(path.suffix))


def _entries(folder: Path) -> list[Path]:
    shown = (path for path in folder.iterdir() if not path.name.startswith(".") and path.name.lower() not in _LITTER)
    return sorted(shown, key=lambda path: (natural_order(path.name), path.name))


def _files(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    if (real := folder.resolve()) in above:  # a symbolic link that makes a loop
        return []
    nested = (_files(path, (*above, real)) if path.is_dir() else [path] for path in _entries(folder))
    return [file for files in nested for file in files]


def _splits(root: Path) -> tuple[Path | None, Path | None]:
    folders = {path.name.lower(): path for path in _entries(root) if path.is_dir()}
    train, test = (next((folders[name] for name in names if name in folders), None) for names in (_TRAIN, _TEST))
    if train and not any(path.is_dir() for path in _entries(train)):
        return None, None  # it is a class, beside "car" and "plane"
    return train, train and test


def _class_images(split: Path | None) -> dict[Path, str]:
    folders = [path for path in _entries(split) if path.is_dir()] if split else []
    return {file: tidy(folder.name) for folder in folders for file in _files(folder) if is_image(file)}


def _tell_unused(root: Path, used: set[Path], what: str) -> None:
    if unused := [str(file.relative_to(root)) for file in _files(root) if file not in used]:
        tell(f"leaving out {len(unused):,} files that are not {what}: {listed(unused, 5)}.")


def _labels(names: list[str]) -> NDArray:
    are_numbers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in set(names))
    return np.array(names).astype(int if are_numbers else str)


def read_class_folders(root: Path) -> Parts:
    from ketformer.data.images import choose_shape, read_images, without_unused_colour

    train_folder, test_folder = _splits(root)
    train, test = _class_images(train_folder or root), _class_images(test_folder)
    if not train:
        raise ValueError(
            "It holds no subfolders of images, one for each class, and no IDX files. Give texts as one table."
        )
    classes = set(train.values())
    limits.CLASSES.check(len(classes))
    spellings = {folded(name): name for name in classes}
    test = {file: name if name in classes else spellings.get(folded(name), name) for file, name in test.items()}
    _tell_unused(root, {*train, *test}, "images of a class for training or testing")
    images = without_unused_colour(read_images([*train, *test], choose_shape(list(train))))
    labels, cut = _labels([*train.values(), *test.values()]), len(train)
    return Part(images[:cut], labels[:cut]), Part(images[cut:], labels[cut:]) if test else None


def read_any_images(path: Path, shape: tuple[int, ...]) -> Part:
    """One image, or all under a folder or its test split. If each is in a subfolder, that is its label."""
    from ketformer.data.images import read_images

    if path.is_file():
        return Part(read_images([path], shape), files=[path.name])
    if test := _splits(path)[1]:
        tell(f"reading the test split, {test}.")
    root = test or path
    if not (files := list(filter(is_image, _files(root)))):
        raise ValueError("It holds no images.")
    _tell_unused(root, set(files), "images")
    classes = _class_images(root if test else _splits(root)[0] or root)
    labels = _labels([classes[file] for file in files]) if classes.keys() == set(files) else None
    return Part(read_images(files, shape), labels, [file.relative_to(path).as_posix() for file in files])
