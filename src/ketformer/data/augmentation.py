"""Samples that change at random, afresh for each batch: images shift, and texts lose words."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ketformer.data.words import PADDING, UNKNOWN


def shifted(images: NDArray, offsets: NDArray) -> NDArray:
    """Move each image down and right by its pair of `offsets`. Its border pixels fill the gap."""
    offsets = offsets.clip(-np.array(images.shape[1:3]), images.shape[1:3])
    margin = int(np.abs(offsets).max())
    padded = np.pad(images, [(0, 0), (margin, margin), (margin, margin), (0, 0)][: images.ndim], mode="edge")
    windows = sliding_window_view(padded, images.shape[1:3], axis=(1, 2))
    return np.moveaxis(windows[np.arange(len(images)), *(margin - offsets).T], (-2, -1), (1, 2))


@dataclass(frozen=True, eq=False)
class RandomShifts:
    """An `augment` for `kf.training.train`, which moves images by whole pixels.

    Args:
        images: (samples, height, width), perhaps with channels last.
        spread: the standard deviation of the Gaussian that each shift is rounded from, in pixels.
        to_inputs: from a batch of images to what the model reads, such as a tokenizer's `transform`.
    """

    images: NDArray
    spread: float
    to_inputs: Callable[[NDArray], NDArray] = np.asarray

    def __call__(self, rows: NDArray, generator: np.random.Generator) -> NDArray:
        offsets = generator.normal(0, self.spread, (len(rows), 2)).round().astype(int)
        return self.to_inputs(shifted(self.images[rows], offsets))


@dataclass(frozen=True, eq=False)
class WordDropout:
    """An `augment` that makes each of `words`, rows of word numbers, unknown with the probability `share`."""

    words: NDArray
    share: float

    def __call__(self, rows: NDArray, generator: np.random.Generator) -> NDArray:
        words = self.words[rows]
        return np.where((words != PADDING) & (generator.random(words.shape) < self.share), UNKNOWN, words)
