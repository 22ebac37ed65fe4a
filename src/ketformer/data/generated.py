"""Generated tasks that need attention. A token is two one-hot codes, side by side."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Generated = tuple[NDArray, NDArray]  # Boolean samples of shape (samples, tokens, width), and their labels

_RECALL_VALUES, _NEEDLE_SYMBOLS = 8, 4


def _one_hot(*codes: tuple[NDArray, int]) -> NDArray:
    return np.concatenate([symbols[..., None] == np.arange(n_symbols) for symbols, n_symbols in codes], -1)


def recall(n_samples: int, n_pairs: int = 8, random_state: int | None = None) -> Generated:
    """Key-value pairs, and then a query: one of their keys, with a blank value. The label is that key's value.

    A sample's keys are distinct, out of twice as many as there are pairs. Its values are drawn independently from 8.
    """
    if min(n_samples, n_pairs) < 1:
        raise ValueError(f"n_samples and n_pairs must be at least 1, but got {n_samples} and {n_pairs}.")
    generator, rows = np.random.default_rng(random_state), np.arange(n_samples)
    keys = generator.permuted(np.tile(np.arange(2 * n_pairs), (n_samples, 1)), axis=1)[:, : n_pairs + 1]
    values, asked = generator.integers(_RECALL_VALUES, size=keys.shape), generator.integers(n_pairs, size=n_samples)
    keys[:, -1], values[:, -1] = keys[rows, asked], _RECALL_VALUES
    return _one_hot((keys, 2 * n_pairs), (values, _RECALL_VALUES + 1)), values[rows, asked]


def needle(n_samples: int, length: int = 4096, random_state: int | None = None) -> Generated:
    """Symbols drawn independently from 4, of which one, anywhere, is marked. The label is the marked symbol."""
    if min(n_samples, length) < 1:
        raise ValueError(f"n_samples and length must be at least 1, but got {n_samples} and {length}.")
    generator = np.random.default_rng(random_state)
    symbols = generator.integers(_NEEDLE_SYMBOLS, size=(n_samples, length), dtype=np.uint8)
    is_marked = np.arange(length) == generator.integers(length, size=(n_samples, 1))
    return _one_hot((symbols, _NEEDLE_SYMBOLS), (is_marked, 2)), symbols[is_marked].astype(int)


def fixed_splits(generate: Callable[..., Generated], n_train: int, n_test: int) -> Callable[..., tuple]:
    """A reader for a named data set, which gives the same samples every time."""
    return lambda _: (*generate(n_train, random_state=0), *generate(n_test, random_state=1))
