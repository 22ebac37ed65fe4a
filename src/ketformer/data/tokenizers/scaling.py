"""Bring columns in any units to one bounded scale. Angles wrap around, so no value may lie far out."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

LIMIT = 3.0  # standard deviations
_NORMAL_DECILES = 2.563  # the standard deviations between a normal distribution's first and last decile
_LINEAR_RANGE = 3.0  # of those standard deviations around the median. Further out, a tail is logarithmic.


@dataclass(frozen=True, eq=False)
class ColumnScaling:
    """Compress each column's tails with an inverse hyperbolic sine, standardise it, and clip it."""

    median: NDArray
    unit: NDArray
    mean: NDArray
    gain: NDArray  # 0 for a column that never varied
    bounds: NDArray  # the training range, within `LIMIT`

    @classmethod
    def fit(cls, rows: NDArray) -> Self:
        low, median, high = np.quantile(rows, [0.1, 0.5, 0.9], axis=0)
        extent = np.ptp(rows, axis=0)
        unit = _LINEAR_RANGE * np.where(high > low, (high - low) / _NORMAL_DECILES, np.where(extent > 0, extent, 1))
        compressed = np.arcsinh((rows - median) / unit)
        mean, gain = compressed.mean(0), (extent > 0) / np.where(extent > 0, compressed.std(0), 1)
        bounds = (np.array([compressed.min(0), compressed.max(0)]) - mean) * gain
        return cls(median, unit, mean, gain, bounds.clip(-LIMIT, LIMIT))

    def times(self, factors: NDArray) -> Self:
        return replace(self, gain=self.gain * factors, bounds=self.bounds * factors)

    def __call__(self, rows: NDArray) -> NDArray:
        return ((np.arcsinh((rows - self.median) / self.unit) - self.mean) * self.gain).clip(*self.bounds)
