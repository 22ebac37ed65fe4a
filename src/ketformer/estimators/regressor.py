"""Every model as a scikit-learn regressor."""

from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from ketformer.estimators.estimator import Estimator
from ketformer.estimators.inputs import converted, plain_labels
from ketformer.tasks import Regression


class Regressor(RegressorMixin, Estimator):
    """`y` holds a number for each sample, or a row of them, in any units. Predictions have the same shape."""

    def _task_of(self, y: NDArray) -> Regression:
        return Regression.of(y)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        return super().score(X, plain_labels(y), converted(sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
