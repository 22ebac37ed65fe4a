"""Time series and embeddings, of shape (steps, channels), as tokens."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ketformer.data.tokenizers.features import in_row_chunks, principal_axes, split_among_tokens
from ketformer.data.tokenizers.reduction import telling_axes
from ketformer.data.tokenizers.scaling import LIMIT, ColumnScaling


def _windows(series: NDArray, n_windows: int) -> NDArray:
    """Equally long runs of steps, each as one row. They overlap where the steps do not divide evenly."""
    length = -(-series.shape[1] // n_windows)
    starts = np.linspace(0, series.shape[1] - length, n_windows).round().astype(int)
    return series[:, starts[:, None] + np.arange(length)].reshape(len(series), n_windows, -1)


@dataclass(frozen=True, eq=False)
class SeriesTokenizer:
    """Each channel is scaled, and each window of steps becomes a token, through the same `axes` if it is too wide."""

    scaling: ColumnScaling
    axes: NDArray | None
    spread: float
    token_shape: tuple[int, int]
    n_windows: int  # as many as tokens, or 1, whose features are split among them

    def transform(self, samples: NDArray, dtype: type = np.float32) -> NDArray:
        def tokens(chunk: NDArray) -> NDArray:
            windows = _windows(self.scaling(chunk.reshape(*chunk.shape[:2], -1)), self.n_windows)
            features = windows if self.axes is None else (windows @ self.axes).clip(-LIMIT, LIMIT)
            shape = self.token_shape[0] // self.n_windows, self.token_shape[1]
            return split_among_tokens(self.spread * features, shape).reshape(-1, *self.token_shape)

        return in_row_chunks(tokens, samples, self.token_shape, dtype)


def fit_series(
    series: NDArray, targets: NDArray, token_shape: tuple[int, int], spread: float, n_features: int | None
) -> SeriesTokenizer:
    """Wide windows keep the directions in which their mean predicts the targets, and PCA of the rest.

    With `n_features`, the whole series is one window, which keeps that many PCA features.
    """
    scaling = ColumnScaling.fit(series.reshape(-1, series.shape[-1]))
    n_windows, width = (1, n_features) if n_features else token_shape
    windows, axes = _windows(scaling(series), n_windows), None
    if n_features or windows.shape[-1] > width:
        telling = telling_axes(windows.mean(1), targets, 0 if n_features else max(1, width - 1))
        rows = windows.reshape(-1, windows.shape[-1])
        rows = rows - rows.mean(0)
        along = rows @ telling
        others, widest = principal_axes(rows - along @ telling.T, width - telling.shape[1])
        axes = np.hstack([telling / along.std(0), others / (widest or 1)])
    return SeriesTokenizer(scaling, axes, spread, token_shape, n_windows)
