"""Choose settings by cross-validation on training data, with the same budget and folds for every model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import loguniform
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, cross_val_score

from ketformer.studies.study import Settings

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


def best_settings(estimator: Any, options: list[Settings], samples: NDArray, labels: NDArray, seed: int) -> Settings:
    """The option with the highest mean accuracy over the folds, and of equals the first."""
    folds = StratifiedKFold(N_FOLDS, shuffle=True, random_state=seed)

    def accuracy(settings: Settings) -> float:
        candidate = clone(estimator).set_params(**settings)
        try:
            return cross_val_score(candidate, samples, labels, cv=folds, error_score="raise").mean()
        except FloatingPointError:
            return -1.0

    return max(options, key=accuracy)
