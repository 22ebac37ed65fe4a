"""A table's columns as tokens."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ketformer.data.tokenizers.features import Tokenizer, in_row_chunks, principal_axes, split_among_tokens
from ketformer.data.tokenizers.reduction import relevance, telling_columns
from ketformer.data.tokenizers.scaling import LIMIT, ColumnScaling

_FEW_COLUMNS = 32  # among more, a model would learn the idle ones by heart


@dataclass(frozen=True, eq=False)
class ColumnTokenizer:
    """The features are the scaled columns that are `kept`, and then the components along `axes`."""

    scaling: ColumnScaling
    kept: NDArray
    axes: NDArray
    spread: float
    token_shape: tuple[int, int]

    def transform(self, samples: NDArray, dtype: type = np.float32) -> NDArray:
        def tokens(chunk: NDArray) -> NDArray:
            scaled = self.scaling(chunk)
            features = np.hstack([scaled[:, self.kept], (scaled @ self.axes).clip(-LIMIT, LIMIT)])
            return split_among_tokens(self.spread * features, self.token_shape)

        return in_row_chunks(tokens, samples, self.token_shape, dtype)


def fit_columns(
    rows: NDArray, targets: NDArray, token_shape: tuple[int, int], spread: float, n_features: int | None
) -> ColumnTokenizer:
    """`n_features` PCA features, or else every column if they fit, or else the telling ones and PCA of the rest."""
    scaling, n_columns, n_places = ColumnScaling.fit(rows), rows.shape[1], math.prod(token_shape)
    if n_features is None and n_columns <= n_places:
        if n_columns > _FEW_COLUMNS:
            scaling = scaling.times(relevance(scaling(rows), targets))
        return ColumnTokenizer(scaling, np.arange(n_columns), np.zeros((n_columns, 0)), spread, token_shape)
    scaled = scaling(rows)
    kept = np.zeros(0, int) if n_features else telling_columns(scaled, targets, -(-n_places // 2))
    scaled[:, kept] = 0
    axes, widest = principal_axes(scaled - scaled.mean(0), n_features or n_places - len(kept))
    return ColumnTokenizer(scaling, kept, axes / (widest or 1), spread, token_shape)


@dataclass(frozen=True, eq=False)
class FrameTokenizer:
    """A frame becomes numbers through `encoder`, a `TableEncoder`, and those become tokens."""

    encoder: Any
    numbers: Tokenizer

    @property
    def token_shape(self) -> tuple[int, int]:
        return self.numbers.token_shape

    @property
    def columns(self) -> Any:
        return self.encoder.columns

    def transform(self, samples: Any, dtype: type = np.float32) -> NDArray:
        return np.concatenate([self.numbers.transform(chunk, dtype) for chunk in self.encoder.chunks(samples)])
