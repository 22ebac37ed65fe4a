"""Choose settings by cross-validation on training data, with the same budget and folds for every model."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.stats import loguniform

from ketformer.data import Dataset
from ketformer.data.splits import fold_numbers
from ketformer.studies.entries import Settings
from ketformer.studies.predictions import Predictions, predict
from ketformer.studies.splits import Split, strata_of
from ketformer.tasks import TASKS

N_FOLDS = 3

# None of these changes a model's shape or features, so every candidate shares one compiled program.
DEFAULT_SEARCH = {
    "learning_rate": loguniform(1e-3, 1e-1),
    "weight_decay": loguniform(1e-4, 1.0),
    "input_noise": loguniform(1e-2, 1.0),
}


def candidates(search: dict[str, Any], budget: int, seed: int) -> list[Settings]:
    """The model as it stands, and then random draws from lists of values or from distributions."""
    generator = np.random.default_rng(seed)

    def draw(values: Any) -> Any:
        if isinstance(values, list):
            return values[generator.integers(len(values))]
        return float(f"{values.rvs(random_state=generator):.3g}")

    drawn: list[Settings] = [{}]
    for _ in range(100 * budget):  # short lists may hold fewer candidates than the budget
        if len(drawn) < budget and (new := {name: draw(values) for name, values in search.items()}) not in drawn:
            drawn.append(new)
    return drawn


def best_settings(
    fit: Callable[[Settings, Dataset], Any], options: list[Settings], data: Dataset, metric: str, seed: int
) -> Settings:
    """The option whose predictions over the folds are best, and of equals the first.

    A model that cannot give the `metric`, as an SVM gives no log loss, is judged by its balanced accuracy.
    """
    numbers, task = fold_numbers(data.x_train, strata_of(data), N_FOLDS, seed), TASKS[data.task].of(data.y_train)
    folds = [Split(data, np.flatnonzero(numbers != fold), np.flatnonzero(numbers == fold)) for fold in range(N_FOLDS)]

    def merit(settings: Settings) -> float:
        parts = (fold.dataset() for fold in folds)
        try:
            found = Predictions.of_folds(
                [predict(fit(settings, part), part.x_test, part.y_test, task) for part in parts]
            )
        except FloatingPointError:
            return -math.inf
        if (value := found.measure(metric)) is None:
            return found.measure("balanced_accuracy") or 0.0
        return value if task.metrics[metric].higher_is_better else -value

    return max(options, key=merit) if len(options) > 1 else options[0]
