"""Stratified splits that keep the copies of a sample on one side, so that no model is scored on what it trained on.

`classes` is each sample's class. With None, or the targets of another task, a split is not stratified.
"""

import numpy as np
from numpy.typing import NDArray

from ketformer.data.frames import Samples, is_frame
from ketformer.data.targets import CLASSIFICATION, task_of

_PARTS = 5  # a test split is one of this many


def _fingerprints(samples: Samples) -> NDArray:
    if is_frame(samples):
        from pandas.util import hash_pandas_object

        as_text = {name: str for name, dtype in samples.dtypes.items() if dtype == np.object_}  # lists have no hash
        return hash_pandas_object(samples.astype(as_text) if as_text else samples, index=False).to_numpy()
    if samples.dtype.kind in "OU":  # letter case and spacing do not make a text another one
        return np.array([hash(tuple(" ".join(map(str, np.ravel(each))).casefold().split())) for each in samples])
    return np.array([hash((each + 0).tobytes()) for each in samples])  # adding zero turns -0.0 into 0.0


def _strata(classes: NDArray | None, n_samples: int) -> NDArray:
    if classes is None or task_of(classes) != CLASSIFICATION:
        return np.zeros(n_samples, int)
    return np.unique(classes, return_inverse=True)[1]


def first_copies(samples: Samples, classes: NDArray | None = None) -> NDArray:
    """For each sample, the index of its first copy. These serve as scikit-learn's `groups`.

    A sample that makes up over a fifth of its class, five times or more, is a common value rather than a copy, as
    in a table of a few yes-or-no answers. No split could keep its rows together and stay representative.
    """
    _, firsts, inverse = np.unique(_fingerprints(samples), return_index=True, return_inverse=True)
    copies, strata = firsts[inverse], _strata(classes, len(samples))
    _, pairs, counts = np.unique(strata * len(samples) + copies, return_inverse=True, return_counts=True)
    is_common = (counts[pairs] >= _PARTS) & (counts[pairs] * _PARTS > np.bincount(strata)[strata])
    return np.where(np.isin(copies, copies[is_common]), np.arange(len(samples)), copies)


def _ranks(strata: NDArray, order: NDArray) -> tuple[NDArray, NDArray]:
    """Each sample's rank in its class when all are taken in `order`, and the size of that class."""
    sizes, by_class = np.bincount(strata), order[np.argsort(strata[order], kind="stable")]
    return np.argsort(by_class) - (np.cumsum(sizes) - sizes)[strata], sizes[strata]


def _shuffled_groups(samples: Samples, classes: NDArray | None, seed: int) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Each sample's group of copies, and each group's class, random rank in that class and the class's size."""
    strata = _strata(classes, len(samples))
    firsts, groups = np.unique(first_copies(samples, classes), return_inverse=True)
    if len(firsts) == len(np.unique(strata[firsts])):  # no class has two different samples to separate
        firsts = groups = np.arange(len(samples))
    order = np.random.RandomState(seed).permutation(len(firsts))  # this generator's stream is frozen
    return groups, strata[firsts], *_ranks(strata[firsts], order)


def held_out(samples: Samples, classes: NDArray | None, share: float = 1 / _PARTS, seed: int = 0) -> NDArray:
    """A mask of `share` of each class's distinct samples: at least one of two, and never all."""
    groups, _, ranks, sizes = _shuffled_groups(samples, classes, seed)
    return (ranks < np.clip(np.round(sizes * share), 1, sizes - 1))[groups]


def fold_numbers(samples: Samples, classes: NDArray | None, n_folds: int, seed: int = 0) -> NDArray:
    """Each sample's fold, as scikit-learn's `PredefinedSplit` takes them."""
    groups, strata, ranks, _ = _shuffled_groups(samples, classes, seed)
    if not 2 <= n_folds <= len(strata):
        raise ValueError(f"{len(strata):,} different samples cannot be split into {n_folds} folds.")
    return (np.argsort(np.lexsort((ranks, -np.bincount(groups), strata))) % n_folds)[groups]


def every_fifth(samples: Samples, classes: NDArray | None) -> NDArray:
    """A mask of every fifth sample of each class. One that has copies is replaced by the first that has none."""
    strata, copies = _strata(classes, len(samples)), first_copies(samples, classes)
    is_fifth = _ranks(strata, np.arange(len(samples)))[0] % _PARTS == _PARTS - 1
    ranks, sizes = _ranks(strata, np.lexsort((~is_fifth, np.bincount(copies)[copies] > 1)))
    return ranks < sizes // _PARTS
