"""Fixed linear maps from samples to tokens, fitted on training data and never shown a label."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA

_CHUNK_VALUES = 2**17  # converted to floats at a time, so that they stay in the cache
_MAX_FIT_VALUES = 2**24  # more samples than this holds would not move the leading components
_BELOW_ALL = -1e30

MinMax = Literal["each", "together", "amplitudes"]


@dataclass(frozen=True, eq=False)
class LinearTokenizer:
    """Cut a sample into a grid of patches, map each to a few features, and deal all features to tokens in order.

    Features are dealt again from the start if there are too few, so that no qubit or mode goes unused.
    """

    mean: NDArray  # shaped like a sample
    weights: NDArray  # a sample's shape, then the features of a patch
    grid: tuple[int, int]
    token_shape: tuple[int, int]
    bounds: NDArray | None = None  # for each entry of the tokens, the values that become 0 and 1; others are clipped

    def transform(self, samples: NDArray, dtype: type = np.float32) -> NDArray:
        patches = list(_patches(self.mean.shape, self.grid))
        maps = [(patch, self.mean[patch], self.weights[patch].reshape(-1, self.weights.shape[-1])) for patch in patches]
        dealt = np.arange(math.prod(self.token_shape)) % (len(patches) * self.weights.shape[-1])
        tokens: NDArray = np.empty((len(samples), len(dealt)), dtype)
        step = max(64, _CHUNK_VALUES // self.mean.size)
        for start in range(0, len(samples), step):
            chunk = samples[start : start + step]
            features = [(chunk[:, *patch] - mean).reshape(len(chunk), -1) @ weights for patch, mean, weights in maps]
            tokens[start : start + step] = np.hstack(features)[:, dealt]
        tokens = tokens.reshape(len(samples), *self.token_shape)
        if self.bounds is None:
            return tokens
        low, high = self.bounds.astype(dtype)
        return np.clip((tokens - low) / np.where(high > low, high - low, 1), 0, 1)

    def bounded(self, samples: NDArray, min_max: MinMax) -> "LinearTokenizer":
        """Scale "each" feature to [0, 1], or all "together", which keeps their spreads in proportion.

        "amplitudes" is "each", but a spare last place holds 1, so that normalising the token loses nothing.
        """
        tokens, axis = self.transform(_for_fitting(samples), np.float64), None if min_max == "together" else 0
        bounds = np.array([np.broadcast_to(bound, self.token_shape) for bound in (tokens.min(axis), tokens.max(axis))])
        n_varying = np.count_nonzero(self.weights.reshape(-1, self.weights.shape[-1]).any(0))
        if min_max == "amplitudes" and n_varying < tokens[0].size:
            bounds[:, -1, -1] = _BELOW_ALL
        return replace(self, bounds=bounds)


def _patches(shape: tuple[int, ...], grid: tuple[int, int]) -> Iterator[tuple[slice, ...]]:
    """Row by row. Where a side does not divide evenly, patches differ by one pixel."""
    edges = ([size * cut // count for cut in range(count + 1)] for size, count in zip(shape, grid, strict=False))
    return product(*([slice(*pair) for pair in pairwise(cuts)] for cuts in edges))


def patch_grid(shape: tuple[int, ...], n_patches: int) -> tuple[int, int]:
    """The rows and columns that make patches nearest to squares."""
    height, width = shape[:2]
    grids = [(rows, n_patches // rows) for rows in range(1, min(n_patches, height) + 1) if n_patches % rows == 0]
    if not (grids := [grid for grid in grids if grid[1] <= width]):
        raise ValueError(f"An image of {height} x {width} pixels cannot be cut into a grid of {n_patches} patches.")
    return min(grids, key=lambda grid: abs(math.log(height * grid[1] / (width * grid[0]))))


def _principal_axes(centred: NDArray, count: int) -> tuple[NDArray, float]:
    """Return the axes as columns, and the first one's spread. Axes along which nothing varies are zero."""
    axes, found = np.zeros((centred.shape[1], count)), min(count, *centred.shape)
    if len(centred) < 2 or not centred.any():
        return axes, 0.0
    solver = "covariance_eigh" if centred.shape[1] <= min(len(centred), 1000) else "auto"
    pca = PCA(found, svd_solver=solver, random_state=0).fit(centred)
    axes[:, :found] = pca.components_.T * (pca.explained_variance_ > 1e-10 * pca.explained_variance_[0])
    return axes, math.sqrt(pca.explained_variance_[0])


def _for_fitting(samples: NDArray) -> NDArray:
    limit = max(1000, _MAX_FIT_VALUES // samples[0].size)
    if len(samples) > limit:
        samples = samples[np.sort(np.random.default_rng(0).choice(len(samples), limit, replace=False))]
    return samples.astype(np.float64)


def fit_patches(images: NDArray, token_shape: tuple[int, int], spread: float) -> LinearTokenizer:
    """One token a patch, each with its own PCA. The widest feature gets the standard deviation `spread`."""
    centred, grid = _for_fitting(images), patch_grid(images.shape[1:], token_shape[0])
    mean, weights, widest = centred.mean(0), np.zeros((*images.shape[1:], token_shape[1])), 0.0
    centred -= mean
    centred[:, np.ptp(centred, axis=0) == 0] = 0  # the mean's rounding is no signal
    for patch in _patches(mean.shape, grid):
        axes, width = _principal_axes(centred[:, *patch].reshape(len(centred), -1), token_shape[1])
        weights[patch], widest = axes.reshape(weights[patch].shape), max(widest, width)
    return LinearTokenizer(mean, weights * spread / (widest or 1), grid, token_shape)


def _area_weights(n_pixels: int, n_cells: int) -> NDArray:
    """Each pixel's share in the mean of each of `n_cells` equal parts of a line."""
    pixels, edges = np.arange(n_pixels)[:, None], np.linspace(0, n_pixels, n_cells + 1)
    return np.maximum(np.minimum(pixels + 1, edges[1:]) - np.maximum(pixels, edges[:-1]), 0) * n_cells / n_pixels


def fit_pixels(images: NDArray, token_shape: tuple[int, int], spread: float) -> LinearTokenizer:
    """One token a patch, which is made grey and resized to the token's width. The brightest value becomes `spread`."""
    shape, width = images.shape[1:], token_shape[1]
    grid, cells = patch_grid(shape, token_shape[0]), patch_grid((width, width), width)
    weights = np.zeros((*shape, width))
    for patch in _patches(shape, grid):
        own = np.kron(*map(_area_weights, weights[patch].shape[:2], cells))
        weights[patch] = own.reshape(*weights[patch].shape[:2], *[1] * (len(shape) - 2), width) / math.prod(shape[2:])
    brightest = max(abs(float(images.max())), abs(float(images.min())))
    return LinearTokenizer(np.zeros(shape), weights * spread / (brightest or 1), grid, token_shape)


def fit_whole(samples: NDArray, token_shape: tuple[int, int], spread: float, n_features: int | None) -> LinearTokenizer:
    """`n_features` PCA features of the whole sample, or with None, a table's own columns.

    A table's columns are standardised first, since their units differ; an image's pixels are not.
    """
    centred = _for_fitting(samples).reshape(-1, samples[0].size)
    mean, varies = centred.mean(0), np.ptp(centred, axis=0) > 0
    centred -= mean
    scale = varies / np.where(varies, centred.std(0) if samples.ndim == 2 else 1, 1)
    axes, widest = (np.eye(len(mean)), 1.0) if n_features is None else _principal_axes(centred * scale, n_features)
    weights, shape = scale[:, None] * axes * spread / (widest or 1), samples.shape[1:]
    return LinearTokenizer(mean.reshape(shape), weights.reshape(*shape, -1), (1, 1), token_shape)
