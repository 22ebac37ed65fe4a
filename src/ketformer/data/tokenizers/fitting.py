"""Fit the tokenizer that suits the samples and meets a model's request."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ketformer.data.frames import Samples, take
from ketformer.data.tokenizers.bounded import fit_bounds
from ketformer.data.tokenizers.columns import FrameTokenizer, fit_columns
from ketformer.data.tokenizers.features import Tokenizer, rows_for_fitting
from ketformer.data.tokenizers.linear import fit_patches, fit_pixels, fit_whole
from ketformer.data.tokenizers.reading import Reading
from ketformer.data.tokenizers.ready import ReadyTokens
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.data.tokenizers.series import fit_series


def fit_tokenizer(reading: Reading, request: TokenRequest, samples: Samples, targets: NDArray) -> Tokenizer:
    """`targets` holds class indices or columns of values. They matter only where features must be reduced."""
    if reading.kind in ("features", "tokens") or _takes_steps_as_they_are(reading, request, samples):
        return ReadyTokens(request.shape, reading.first_step)
    if reading.kind == "text":
        return replace(reading.first_step, token_shape=request.shape)
    rows = rows_for_fitting(len(samples), math.prod(reading.shape))
    encoder, samples, targets = reading.first_step, take(samples, rows), targets[rows]
    samples = samples if encoder is None else encoder.transform(samples)
    tokenizer = _fit_numbers(reading, request, samples, targets)
    tokenizer = fit_bounds(tokenizer, samples, request.min_max) if request.min_max else tokenizer
    return tokenizer if encoder is None else FrameTokenizer(encoder, tokenizer)


def _takes_steps_as_they_are(reading: Reading, request: TokenRequest, samples: Samples) -> bool:
    """One-hot steps need no scaling. Any other sequence is tokenized as a series is."""
    is_plain = not (request.n_features or request.min_max)
    return reading.kind == "sequence" and samples.dtype == bool and request.shape == samples.shape[1:] and is_plain


def _fit_numbers(reading: Reading, request: TokenRequest, samples: NDArray, targets: NDArray) -> Tokenizer:
    shape, spread = request.shape, request.spread
    if reading.kind == "image":
        if request.n_features:
            return fit_whole(samples, shape, spread, request.n_features)
        if request.pixels:
            return fit_pixels(samples, shape, spread)
        return fit_patches(samples, shape, spread, request.overlap)
    columns = (targets[:, None] == np.unique(targets) if targets.ndim == 1 else targets).astype(float)
    if reading.kind in ("series", "sequence"):
        return fit_series(samples.astype(float).reshape(-1, *reading.shape), columns, shape, spread, request.n_features)
    return fit_columns(samples.astype(float), columns, shape, spread, request.n_features)


def _are_grey_levels(samples: NDArray) -> bool:
    return samples.dtype.kind in "biu" and 0 <= samples.min() <= samples.max() <= 255


def explanation(reading: Reading, request: TokenRequest, samples: Samples) -> str | None:
    """What the user should know about the choices that made their samples into tokens."""
    (n_tokens, width), shape = request.shape, reading.shape
    if reading.kind == "series":
        return f'reading each sample as {shape[0]:,} steps of {shape[1]:,} channels. For images, set tokenizer="image".'
    if reading.kind == "image" and len(shape) == 2 and not _are_grey_levels(samples):
        return f'reading each sample as a grey image of {shape[0]} x {shape[1]}. For series, set tokenizer="series".'
    if reading.kind == "table" and request.n_features is None and shape[0] > n_tokens * width:
        return (
            f"reducing {shape[0]:,} columns to {n_tokens * width} features: the columns that tell most about the "
            "training labels, and PCA of the rest."
        )
    return None
