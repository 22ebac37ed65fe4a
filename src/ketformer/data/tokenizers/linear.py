"""Fixed linear maps from images to tokens, fitted on training images."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from ketformer.data.tokenizers.features import for_fitting, in_row_chunks, principal_axes, split_among_tokens


@dataclass(frozen=True, eq=False)
class LinearTokenizer:
    """Cut a sample into a grid of patches, and map each to a few features."""

    mean: NDArray  # shaped like a sample
    weights: (
        NDArray  # a sample's shape, then the features of a patch. Patches that overlap need an axis for them first.
    )
    grid: tuple[int, int]
    token_shape: tuple[int, int]
    overlap: int = 0

    def transform(self, samples: NDArray, dtype: type = np.float32) -> NDArray:
        maps = [
            (patch, self.mean[patch], (self.weights[number] if self.overlap else self.weights)[patch])
            for number, patch in enumerate(_patches(self.mean.shape, self.grid, self.overlap))
        ]
        maps = [(patch, mean, weights.reshape(mean.size, -1)) for patch, mean, weights in maps]

        def tokens(chunk: NDArray) -> NDArray:
            features = [(chunk[:, *patch] - mean).reshape(len(chunk), -1) @ weights for patch, mean, weights in maps]
            return split_among_tokens(np.hstack(features), self.token_shape)

        return in_row_chunks(tokens, samples, self.token_shape, dtype)


def _patches(shape: tuple[int, ...], grid: tuple[int, int], overlap: int = 0) -> Iterator[tuple[slice, ...]]:
    """Row by row. Where a side does not divide evenly, patches differ by one pixel."""
    edges = ([size * cut // count for cut in range(count + 1)] for size, count in zip(shape, grid, strict=False))
    return product(*([slice(max(0, low - overlap), high + overlap) for low, high in pairwise(cuts)] for cuts in edges))


def patch_grid(shape: tuple[int, ...], n_patches: int) -> tuple[int, int]:
    """The rows and columns that make patches nearest to squares."""
    height, width = shape[:2]
    grids = [(rows, n_patches // rows) for rows in range(1, min(n_patches, height) + 1) if n_patches % rows == 0]
    if not (grids := [grid for grid in grids if grid[1] <= width]):
        raise ValueError(f"An image of {height} x {width} pixels cannot be cut into a grid of {n_patches} patches.")
    return min(grids, key=lambda grid: abs(math.log(height * grid[1] / (width * grid[0]))))


def _centred(images: NDArray) -> tuple[NDArray, NDArray]:
    centred = for_fitting(images)
    mean = centred.mean(0)
    centred -= mean
    centred[:, np.ptp(centred, axis=0) == 0] = 0  # the mean's rounding is no signal
    return centred, mean


def fit_patches(images: NDArray, token_shape: tuple[int, int], spread: float, overlap: int = 0) -> LinearTokenizer:
    """One token a patch, each with its own PCA. The widest feature gets the standard deviation `spread`."""
    (centred, mean), grid, widest = _centred(images), patch_grid(images.shape[1:], token_shape[0]), 0.0
    weights = np.zeros((*token_shape[: bool(overlap)], *mean.shape, token_shape[1]))
    for number, patch in enumerate(_patches(mean.shape, grid, overlap)):
        axes, width = principal_axes(centred[:, *patch].reshape(len(centred), -1), token_shape[1])
        own = (weights[number] if overlap else weights)[patch]
        own[...], widest = axes.reshape(own.shape), max(widest, width)
    return LinearTokenizer(mean, weights * spread / (widest or 1), grid, token_shape, overlap)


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


def fit_whole(images: NDArray, token_shape: tuple[int, int], spread: float, n_features: int) -> LinearTokenizer:
    """`n_features` PCA features of the whole image."""
    centred, mean = _centred(images)
    axes, widest = principal_axes(centred.reshape(len(centred), -1), n_features)
    return LinearTokenizer(mean, (axes * spread / (widest or 1)).reshape(*mean.shape, -1), (1, 1), token_shape)
