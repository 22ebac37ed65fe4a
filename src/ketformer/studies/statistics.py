"""Means over seeds, with Student's t intervals."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    n: int
    mean: float
    deviation: float | None  # None from one value

    @property
    def margin(self) -> float | None:
        """Half of the interval for the mean."""
        if self.deviation is None:
            return None
        return float(stdtrit(self.n - 1, (1 + CONFIDENCE) / 2)) * self.deviation / math.sqrt(self.n)


def estimate(values: Iterable[float]) -> Estimate | None:
    if not (values := list(values)):
        return None
    return Estimate(len(values), float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else None)


def paired_differences(one: Mapping[int, float], other: Mapping[int, float]) -> list[float]:
    """Seed by seed, which cancels the luck of the split. Only seeds that both finished count."""
    return [one[seed] - other[seed] for seed in one if seed in other]
