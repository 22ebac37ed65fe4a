"""Intervals and tests that count both the draw of test samples and the luck of training.

The method is Obuchowski and Rockette's, with Hillis's degrees of freedom. It was made for several readers who
judge the same cases: here a seed is a reader, and a test sample is a case. docs/statistics.md has the formulas.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, chdtri, ndtri, stdtr, stdtrit

SIGNIFICANCE = 0.05
_UPPER = 1 - SIGNIFICANCE / 2
_BOUND_ON_SPREAD = 0.75  # its confidence


@dataclass(frozen=True, eq=False)
class Score:
    """One seed's value of a metric, and how it depends on the test samples.

    Attributes:
        influence: for each sample, how far it moves the value from what the other samples would give.
        samples: each sample's number, the same in every seed that tests on it. None if it was not stored.
        folds: each sample's fold, under cross-validation.
        weights: each sample's share of a metric that is a proportion, such as accuracy. None for other metrics.
    """

    value: float
    influence: NDArray
    samples: NDArray | None
    folds: NDArray | None = None
    weights: NDArray | None = None


class Estimate(NamedTuple):
    """A mean over seeds, with its 95 % interval."""

    value: float
    low: float
    high: float


class Difference(NamedTuple):
    """`p_value` is None where a single training of each model cannot show the luck of training."""

    value: float
    low: float
    high: float
    p_value: float | None


class _Variance(NamedTuple):
    """Of a mean over seeds."""

    total: float
    degrees_of_freedom: float = math.inf


class _Parts(NamedTuple):
    """The variance of one seed's score, by its source."""

    shared: float  # from test samples that every seed gets right or wrong together
    unshared: float  # from those that the seeds disagree on, or that only some of them see
    observed: float  # between the seeds' scores: `unshared`, and the luck of training


def _overlap_correction(folds: NDArray | None) -> float:
    """Nadeau and Bengio's factor. The folds train on each other's test samples, so their errors are correlated."""
    return 1.0 if folds is None else 2 + 1 / int(folds.max())


def _variance_of_one_seed(score: Score) -> _Variance:
    of_samples, correction = float(score.influence @ score.influence), _overlap_correction(score.folds)
    if score.folds is None:
        return _Variance(of_samples)
    by_fold = np.bincount(score.folds, score.influence)
    return _Variance(max(of_samples, len(by_fold) * float(by_fold.var(ddof=1))) * correction, len(by_fold) - 1)


def _parts(scores: Sequence[Score]) -> _Parts:
    shared = whole = float(np.mean([score.influence @ score.influence for score in scores]))
    if all(score.samples is not None for score in scores):  # otherwise assume the worst
        samples, influence = (np.concatenate([getattr(s, name) for s in scores]) for name in ("samples", "influence"))
        summed = np.bincount(samples, influence)
        shared = max(0.0, float(summed @ summed / len(scores) - whole) / (len(scores) - 1))
    return _Parts(shared, whole - shared, float(np.var([score.value for score in scores], ddof=1)))


def _variance(scores: Sequence[Score], *trained: Sequence[Score]) -> _Variance:
    """`trained` are the independent series of trainings whose luck is in `scores`; by default, `scores` itself."""
    if (n_seeds := len(scores)) == 1:
        return _variance_of_one_seed(scores[0])
    own, sources = _parts(scores), [_parts(series) for series in trained or [scores]]
    of_samples = own.shared * _overlap_correction(scores[0].folds) + own.unshared / n_seeds

    def total(scale: float) -> float:
        return of_samples + sum(max(0, scale * each.observed - each.unshared) for each in sources) / n_seeds

    # Seeds that happen to agree would claim too many degrees of freedom, so these use a bound on their spread.
    bound = (n_seeds - 1) / float(chdtri(n_seeds - 1, _BOUND_ON_SPREAD))
    estimated = math.hypot(*(max(bound * each.observed, each.unshared) / n_seeds for each in sources))
    return _Variance(total(1), (n_seeds - 1) * max(1, total(bound) / estimated) ** 2 if estimated else math.inf)


def _mean_weights(scores: Sequence[Score]) -> NDArray:
    """Each distinct sample's share of the mean over seeds."""
    if any(score.samples is None for score in scores):
        return np.asarray(scores[0].weights)
    samples, weights = (np.concatenate([getattr(each, name) for each in scores]) for name in ("samples", "weights"))
    return np.bincount(samples, weights) / len(scores)


def _proportion_interval(value: float, variance: _Variance, weights: NDArray) -> tuple[float, float]:
    """Korn and Graubard's: the Clopper-Pearson interval of a sample whose size gives the same variance."""
    size = 1 / float(weights @ weights)
    if variance.total > 0 and 0 < value < 1:
        for_few_seeds = (ndtri(_UPPER) / stdtrit(variance.degrees_of_freedom, _UPPER)) ** 2
        size = min(size, value * (1 - value) / variance.total * for_few_seeds)
    right, wrong = size * value, size * (1 - value)
    low = betaincinv(right, wrong + 1, 1 - _UPPER) if right > 0 else 0.0
    return float(low), float(betaincinv(right + 1, wrong, _UPPER) if wrong > 0 else 1.0)


def estimate(scores: Sequence[Score], perfect: float) -> Estimate:
    """`perfect` is the metric's best value. Errors are skewed, so their interval is taken on a log scale."""
    value, variance = float(np.mean([score.value for score in scores])), _variance(scores)
    if scores[0].weights is not None:
        return Estimate(value, *_proportion_interval(value, variance, _mean_weights(scores)))
    margin, error = float(stdtrit(variance.degrees_of_freedom, _UPPER)) * math.sqrt(variance.total), value - perfect
    factor = float(np.exp(min(margin / abs(error), 700))) if error else 1.0
    return Estimate(value, *sorted((perfect + error / factor, perfect + error * factor)))


def _minus(one: Score, other: Score) -> Score:
    if one.samples is None or other.samples is None:  # without the pairing, treat the two as independent
        influence = np.concatenate([one.influence, other.influence])
        return Score(one.value - other.value, influence, None, weights=one.weights)
    return replace(one, value=one.value - other.value, influence=one.influence - other.influence)


def difference(one: Mapping[int, Score], other: Mapping[int, Score]) -> Difference | None:
    """`one` minus `other`, paired by seed and by sample. Only seeds that both finished count."""
    if not (seeds := [seed for seed in one if seed in other]):
        return None
    gaps = [_minus(one[seed], other[seed]) for seed in seeds]
    # Where every seed has the same test samples, a seed pairs nothing, and each model's luck is its own.
    first = gaps[0].samples
    is_fixed = first is not None and all(gap.samples is not None and np.array_equal(gap.samples, first) for gap in gaps)
    variance = _variance(gaps, *([scores[seed] for seed in seeds] for scores in (one, other) if is_fixed))
    value, total, limit = float(np.mean([gap.value for gap in gaps])), variance.total, math.inf
    if gaps[0].weights is not None:  # Bonett and Price add one sample that each model alone gets right
        total, limit = total + 2 * float(_mean_weights(gaps).max()) ** 2, 1.0
    margin = float(stdtrit(variance.degrees_of_freedom, _UPPER)) * math.sqrt(total)
    p_value = 2 * float(stdtr(variance.degrees_of_freedom, -abs(value) / math.sqrt(total))) if total else 1.0
    low, high = max(value - margin, -limit), min(value + margin, limit)
    return Difference(value, low, high, p_value if len(gaps) > 1 or gaps[0].folds is not None else None)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjustment. Rejecting where the result is under a level keeps the risk of any false rejection under it."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()
