"""Metrics of predicted probabilities, which classification and multi-label tasks share.

`truth` and `chosen` are boolean, with a column for each class or label. Means leave out columns with no true sample.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

SMALLEST_PROBABILITY = float(np.finfo(np.float32).tiny)
_CALIBRATION_BINS = 15


def _mean_ratio(numerators: NDArray, denominators: NDArray) -> float:
    defined = denominators > 0
    return float(np.mean(numerators[defined] / denominators[defined])) if defined.any() else np.nan


def mean_recall(truth: NDArray, chosen: NDArray) -> float:
    return _mean_ratio((truth & chosen).sum(0), truth.sum(0))


def mean_f1(truth: NDArray, chosen: NDArray) -> float:
    """A column that is chosen but never true counts as 0, as in scikit-learn."""
    return _mean_ratio(2 * (truth & chosen).sum(0), truth.sum(0) + chosen.sum(0))


def mean_auc(truth: NDArray, probabilities: NDArray) -> float:
    """Each column against the rest, by the Mann-Whitney statistic."""
    n_true = truth.sum(0)
    wins = (rankdata(probabilities, axis=0) * truth).sum(0) - n_true * (n_true + 1) / 2
    return _mean_ratio(wins, n_true * (len(truth) - n_true))


def log_loss(of_truth: NDArray) -> float:
    return float(-np.log(np.maximum(of_truth.astype(float), SMALLEST_PROBABILITY)).mean())


def calibration_error(is_right: NDArray, confidence: NDArray) -> float:
    """The expected calibration error, over equal bins of confidence."""
    bins = np.minimum(confidence.ravel() * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, (is_right - confidence).ravel())).sum() / bins.size)
