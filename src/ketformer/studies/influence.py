"""How far each test sample moves a metric: the jackknife's values, from one pass over the samples.

Each function takes the truth and the outputs as matrices with a column for each class, label or target, and returns an
entry for each sample. Their sum of squares is the metric's variance over draws of the test samples.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ketformer.tasks.probabilities import SMALLEST_PROBABILITY


class Outcomes(NamedTuple):
    """Classes are one-hot in `truth` and `predicted`. A regression has its predictions in both of the last two."""

    truth: NDArray
    predicted: NDArray
    outputs: NDArray
    is_exclusive: bool  # each sample has exactly one class


def _of_mean(values: NDArray, among: NDArray | None = None) -> NDArray:
    """For each column's mean over the samples `among`."""
    among = np.ones(values.shape, bool) if among is None else among
    count = among.sum(0)
    return among * (values - (values * among).sum(0) / np.maximum(count, 1)) / np.sqrt(np.maximum(count**2 - count, 1))


def _has_both(truth: NDArray) -> NDArray:
    return (truth.sum(0) > 0) & (truth.sum(0) < len(truth))


def _averaged(by_column: NDArray, counted: NDArray) -> NDArray:
    return by_column[:, counted].sum(1) / max(counted.sum(), 1)


def _accuracy(found: Outcomes) -> NDArray:
    is_right = found.truth == found.predicted
    return _of_mean(is_right.all(1) if found.is_exclusive else is_right.mean(1))


def _balanced_accuracy(found: Outcomes) -> NDArray:
    recalls = _of_mean(found.predicted, found.truth)
    if found.is_exclusive:
        return _averaged(recalls, found.truth.sum(0) > 0)
    return _averaged(recalls + _of_mean(~found.predicted, ~found.truth), _has_both(found.truth)) / 2


def _macro_f1(found: Outcomes) -> NDArray:
    """F1 is a ratio of two sums, so leaving a sample out has a closed form."""
    hits, mentions = 2.0 * (found.truth & found.predicted), 1.0 * found.truth + found.predicted
    without = (hits.sum(0) - hits) / np.maximum(mentions.sum(0) - mentions, 1)
    return _averaged(without.mean(0) - without, mentions.any(0))


def _share_below(values: NDArray, others: NDArray) -> NDArray:
    ordered = np.sort(others)
    return (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) / (2 * len(others))


def _auc(found: Outcomes) -> NDArray:
    """DeLong's placements: the share of the other side that a sample is ranked rightly against."""
    if found.is_exclusive and found.truth.shape[1] == 2:  # the metric ranks two classes by their log-odds
        logs = np.log(np.maximum(found.outputs, np.finfo(float).tiny))
        found = found._replace(truth=found.truth[:, 1:], outputs=logs[:, 1:] - logs[:, :1])
    placements, counted = np.zeros(found.truth.shape), _has_both(found.truth)
    for column in np.flatnonzero(counted):
        scores, is_positive = found.outputs[:, column], found.truth[:, column]
        placements[is_positive, column] = _share_below(scores[is_positive], scores[~is_positive])
        placements[~is_positive, column] = 1 - _share_below(scores[~is_positive], scores[is_positive])
    return _averaged(_of_mean(placements, found.truth) + _of_mean(placements, ~found.truth), counted)


def _log_loss(found: Outcomes) -> NDArray:
    losses = -np.log(np.maximum(np.where(found.truth, found.outputs, 1 - found.outputs), SMALLEST_PROBABILITY))
    return _of_mean(losses[found.truth] if found.is_exclusive else losses.mean(1))


def _rmse(found: Outcomes) -> NDArray:
    errors = (found.truth - found.outputs) ** 2
    return (_of_mean(errors) / np.maximum(2 * np.sqrt(errors.mean(0)), 1e-300)).mean(1)


def _mae(found: Outcomes) -> NDArray:
    return _of_mean(np.abs(found.truth - found.outputs)).mean(1)


def _r2(found: Outcomes) -> NDArray:
    errors, spreads = (found.truth - found.outputs) ** 2, (found.truth - found.truth.mean(0)) ** 2
    varies = np.ptp(found.truth, axis=0) > 0
    spread = np.where(varies, spreads.mean(0), np.inf)
    return _averaged(_of_mean(spreads * errors.mean(0) / spread - errors) / spread, varies)


def _equal_weights(found: Outcomes) -> NDArray:
    return np.full(len(found.truth), 1 / len(found.truth))


def _balanced_weights(found: Outcomes) -> NDArray:
    sides = found.truth if found.is_exclusive else np.hstack([found.truth, ~found.truth])
    return _averaged(sides / np.maximum(sides.sum(0), 1), sides.sum(0) > 0)


class Sensitivity(NamedTuple):
    influence: Callable[[Outcomes], NDArray]
    perfect: float
    weights: Callable[[Outcomes], NDArray] | None = None  # for a proportion, each sample's share of it


# The metrics that have intervals, and so can decide a verdict.
SENSITIVITIES = {
    "accuracy": Sensitivity(_accuracy, 1, _equal_weights),
    "balanced_accuracy": Sensitivity(_balanced_accuracy, 1, _balanced_weights),
    "macro_f1": Sensitivity(_macro_f1, 1, _balanced_weights),
    "auc": Sensitivity(_auc, 1, _balanced_weights),
    "log_loss": Sensitivity(_log_loss, 0),
    "r2": Sensitivity(_r2, 1),
    "rmse": Sensitivity(_rmse, 0),
    "mae": Sensitivity(_mae, 0),
}
