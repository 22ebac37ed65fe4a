"""Infer the task from the labels."""

import numpy as np
from numpy.typing import NDArray

from ketformer.data import limits
from ketformer.data.notes import listed

CLASSIFICATION, MULTI_LABEL, REGRESSION = "classification", "multi-label", "regression"
FEW = 20  # distinct values, which may be classes or categories whatever they look like

_ASK_FOR_TASK = "Choose with --task regression or --task classification, or in Python with task=."


def has_fractions(values: NDArray) -> bool:
    return values.dtype.kind == "f" and bool((np.abs(np.modf(values)[0]) > 0).any())


def task_of(labels: NDArray) -> str:
    """Fractions are measurements, and a matrix of 0 and 1 gives each sample several labels."""
    if labels.ndim == 1:
        return REGRESSION if has_fractions(labels) else CLASSIFICATION
    return MULTI_LABEL if np.isin(labels, (0, 1)).all() else REGRESSION


def _could_be_counts(labels: NDArray) -> bool:
    """Whole numbers that measure something have many values, and rare ones in their tails."""
    counts = np.unique(labels, return_counts=True)[1]
    are_rare = np.median(counts) < 5 or (counts == 1).sum() > 2 or len(counts) > limits.CLASSES.most
    return bool(len(counts) > FEW and are_rare) or len(counts) == len(labels) > FEW / 2


def decide_task(labels: NDArray, wanted: str | None) -> str:
    """The task that the user `wanted`, if the labels allow it, or else the one that they leave no doubt about."""
    are_numbers, found = labels.dtype.kind in "biuf", task_of(labels)
    if wanted == REGRESSION and not are_numbers:
        raise ValueError(f"Regression needs numbers, but the labels are {listed(np.unique(labels).tolist())}.")
    if wanted == CLASSIFICATION and found == REGRESSION and labels.ndim > 1:
        raise ValueError("Each sample has several labels that are not all 0 or 1, so they are not classes.")
    if wanted is None and found == CLASSIFICATION and are_numbers and _could_be_counts(labels):
        raise ValueError(
            f"The labels of its {len(labels):,} samples are whole numbers, which could be a quantity or "
            f"{len(np.unique(labels)):,} classes. {_ASK_FOR_TASK}"
        )
    return found if wanted is None or (wanted, found) == (CLASSIFICATION, MULTI_LABEL) else wanted


def as_targets(labels: NDArray, task: str) -> NDArray:
    """Floats for regression. Classes are integers or text, so fractions that name classes become text."""
    if task == REGRESSION:
        return labels.astype(float)
    if has_fractions(labels):
        return labels.astype(str)
    return labels.astype(int) if labels.dtype.kind in "iuf" or task == MULTI_LABEL else labels
