"""Decide what kind of samples there are, and fit the first step of their tokenizer, which no model has a say in."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from ketformer.data.frames import Samples, is_frame
from ketformer.data.tokenizers.ready import Transformer
from ketformer.data.words import fit_words

# The last two are the user's own.
Kind = Literal["table", "image", "series", "sequence", "text", "features", "tokens"]
Choice = Literal["passthrough", "image", "series", "sequence"] | Transformer | None

_JUDGED_SAMPLES, _JUDGED_PIXELS = 256, 2**22
_WIDEST_PLAIN_IMAGE = 64  # wider arrays may be embeddings
_NARROWEST_SMOOTH_IMAGE = 16
_SMOOTH_CORRELATION = 0.3


class Reading(NamedTuple):
    kind: Kind
    shape: tuple[int, ...]  # of a sample after `first_step`: columns, pixels, steps and channels, or words
    first_step: Any = None  # a table's encoder, a text's vocabulary or the user's transformer


def _judged(samples: NDArray, most: int = _JUDGED_SAMPLES) -> NDArray:
    return samples[:: -(-len(samples) // min(most, _JUDGED_SAMPLES))]


def _neighbours_are_alike(values: NDArray, axis: int) -> bool:
    centred = np.moveaxis(values - values.mean(0), axis, 0)
    return bool((centred[1:] * centred[:-1]).sum() > _SMOOTH_CORRELATION * (centred**2).sum())


def are_smooth(images: NDArray) -> bool:
    """Whether pixels resemble their neighbours along both axes, so that a small shift keeps what an image shows."""
    pixels = _judged(images, max(2, _JUDGED_PIXELS // images[0].size)).astype(float)
    return all(pixels.shape[axis] >= _NARROWEST_SMOOTH_IMAGE and _neighbours_are_alike(pixels, axis) for axis in (1, 2))


def _are_one_hot(samples: NDArray) -> bool:
    """Whether every step has equally many True values, as one or more one-hot codes do."""
    return samples.dtype == bool and (counts := _judged(samples).sum(-1)).min() == counts.max() > 0


def _looks_like_images(samples: NDArray) -> bool:
    """Pixels share one scale, and an image is nearly square, or else its neighbouring columns are alike."""
    height, width = samples.shape[1:]
    columns = _judged(samples).reshape(-1, width).astype(float)
    low, middle, high = np.quantile(columns, [0, 0.5, 1], axis=0)
    is_background = (middle == low) | (middle == high)  # as along an image's border
    if ((high - low < 0.1 * np.ptp(columns)) & ~is_background).any():
        return False
    if max(height, width) <= 2 * min(height, width) and width <= _WIDEST_PLAIN_IMAGE:
        return True
    return _neighbours_are_alike(columns, 1) and width >= _NARROWEST_SMOOTH_IMAGE


def read(samples: Samples, choice: Choice, kind: Kind | None = None) -> Reading:
    """`kind` is what a larger set of the same samples was read as."""
    if choice == "passthrough":
        return Reading("tokens", samples.shape[1:])
    if choice is not None and not isinstance(choice, str):
        transformer = clone(choice).fit(samples)
        shape = np.shape(transformer.transform(samples[:1]))[1:]
        return Reading("features" if len(shape) == 1 else "tokens", shape, transformer)
    if choice in ("series", "sequence") and samples.ndim in (2, 3) and not is_frame(samples):
        return Reading(choice, (*samples.shape[1:], 1)[:2])
    if choice is not None and (choice != "image" or samples.ndim < 3):
        axes = "height, width" if choice == "image" else "steps, channels"
        raise ValueError(f"tokenizer={choice!r} takes an array of (samples, {axes}), but got shape {samples.shape}.")
    if samples.ndim == 1:
        words = fit_words(samples, None, 1)
        return Reading("text", words.token_shape[:1], words)
    if is_frame(samples):
        from ketformer.data.tables.encoding import TableEncoder  # it needs pandas

        return Reading("table", (encoder := TableEncoder.fit(samples)).fill.shape, encoder)
    if samples.ndim > 4:
        raise ValueError(
            f"X is a table (2-D), grey images or series (3-D) or colour images (4-D), but got shape {samples.shape}."
        )
    if samples.ndim == 3 and choice is None:
        kind = kind or ("sequence" if _are_one_hot(samples) else "image" if _looks_like_images(samples) else "series")
        return Reading(kind, samples.shape[1:])
    return Reading("table" if samples.ndim == 2 else "image", samples.shape[1:])
