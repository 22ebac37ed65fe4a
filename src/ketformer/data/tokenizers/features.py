"""Steps that all tokenizers share."""

import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA

_CHUNK_VALUES = 2**17  # converted to floats at a time, so that they stay in the cache
_MAX_FIT_VALUES = 2**24  # more samples than this holds would not move the leading components


class Tokenizer(Protocol):
    @property
    def token_shape(self) -> tuple[int, int]: ...

    def transform(self, samples: Any, dtype: type = np.float32, /) -> NDArray: ...


def rows_for_fitting(n_samples: int, sample_size: int) -> NDArray | slice:
    limit = max(1000, _MAX_FIT_VALUES // sample_size)
    return np.sort(np.random.default_rng(0).choice(n_samples, limit, replace=False)) if n_samples > limit else np.s_[:]


def for_fitting(samples: NDArray) -> NDArray:
    return samples[rows_for_fitting(len(samples), samples[0].size)].astype(np.float64)


def in_row_chunks(to_tokens: Callable, samples: NDArray, token_shape: tuple[int, int], dtype: type) -> NDArray:
    tokens: NDArray = np.empty((len(samples), *token_shape), dtype)
    step = max(64, _CHUNK_VALUES // math.prod(samples.shape[1:]))
    for start in range(0, len(samples), step):
        tokens[start : start + step] = to_tokens(samples[start : start + step])
    return tokens


def split_among_tokens(features: NDArray, token_shape: tuple[int, ...]) -> NDArray:
    """In order. Too few features repeat from the first, so that no qubit or mode goes unused."""
    chosen = np.arange(math.prod(token_shape)) % features.shape[-1]
    return features[..., chosen].reshape(*features.shape[:-1], *token_shape)


def principal_axes(centred: NDArray, count: int) -> tuple[NDArray, float]:
    """Return the axes as columns, and the first one's spread. Axes along which nothing varies are zero."""
    axes, found = np.zeros((centred.shape[1], count)), min(count, *centred.shape)
    if len(centred) < 2 or not found or not centred.any():
        return axes, 0.0
    solver = "covariance_eigh" if centred.shape[1] <= min(len(centred), 1000) else "auto"
    pca = PCA(found, svd_solver=solver, random_state=0).fit(centred)
    axes[:, :found] = pca.components_.T * (pca.explained_variance_ > 1e-10 * pca.explained_variance_[0])
    return axes, math.sqrt(pca.explained_variance_[0])
