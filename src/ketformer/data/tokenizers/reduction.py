"""Find what tells most about the training targets, where there are more features than a model can take.

Only the map is fitted with the targets. A sample's own label never enters its tokens.
`targets` has a column for each class, label or real value.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.linear_model import RidgeCV

_FALSE_DISCOVERIES = 0.1  # the expected share of kept columns that only seem to tell
_LEAST_RELEVANCE = 0.25


def _unit_columns(values: NDArray) -> NDArray:
    centred = values - values.mean(0)
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-9)


def telling_columns(scaled: NDArray, targets: NDArray, most: int) -> NDArray:
    """The columns whose value or size is significantly correlated with a target, the strongest first."""
    unit_targets = _unit_columns(targets)
    correlations = np.hstack([_unit_columns(values).T @ unit_targets for values in (scaled, np.abs(scaled))])
    strongest = np.abs(correlations).max(1)
    p_values = 2 * stats.norm.sf(strongest * np.sqrt(len(scaled))) * correlations.shape[1]
    n_telling = np.sum(stats.false_discovery_control(np.minimum(p_values, 1)) < _FALSE_DISCOVERIES)
    return np.argsort(-strongest, kind="stable")[: min(n_telling, most)]


def relevance(scaled: NDArray, targets: NDArray) -> NDArray:
    """A factor for each column: 1 if it tells. The rest are damped, not dropped, as they may tell in combination.

    The fewer columns tell, the less is to be expected of the others. If none does, there is nothing to prefer.
    """
    telling = telling_columns(scaled, targets, n_columns := scaled.shape[1])
    others = max(np.sqrt(len(telling) / n_columns), _LEAST_RELEVANCE) if len(telling) else 1.0
    return np.where(np.isin(np.arange(n_columns), telling), 1.0, others)


def telling_axes(features: NDArray, targets: NDArray, most: int) -> NDArray:
    """Orthonormal columns that span ridge regression's best predictions, if those beat the mean on left-out rows."""
    if not most or len(features) < 3 or not features.any():
        return np.zeros((features.shape[1], 0))
    penalties = features.var(0).sum() * len(features) * np.logspace(-6, 1, 15)
    ridge = RidgeCV(penalties).fit(features, targets)
    weights = ridge.coef_.reshape(-1, features.shape[1]).T
    _, sizes, mixtures = np.linalg.svd((features - features.mean(0)) @ weights, full_matrices=False)
    count = min(most, np.sum(sizes > 1e-6 * sizes[0])) if -ridge.best_score_ < targets.var(0).mean() else 0
    return np.linalg.qr(weights @ mixtures[:count].T)[0]
