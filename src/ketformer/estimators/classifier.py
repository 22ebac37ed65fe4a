"""Every model as a scikit-learn classifier."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import column_or_1d

from ketformer.estimators.estimator import Estimator
from ketformer.estimators.inputs import converted, plain_labels
from ketformer.tasks import Classification, MultiLabel


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, Estimator):
    """`y` holds a class for each sample, or for several labels a sample, a matrix of 0 and 1.

    Args:
        class_weight: "balanced" weighs each class inversely to its size, and a dict gives each class's weight.
    """

    class_weight: Literal["balanced"] | dict[Any, float] | None = None

    @property
    def classes_(self) -> NDArray:
        """The labels, in the order of `predict_proba`'s columns."""
        return self.task_.classes

    def _task_of(self, y: NDArray) -> Classification | MultiLabel:
        if y.ndim == 2 and y.shape[1] > 1:
            return MultiLabel.of(y)
        return replace(Classification.of(column_or_1d(y, warn=True)), logits=self.recipe_class.gives_logits)

    def _weights(self, targets: NDArray, sample_weight: NDArray) -> NDArray:
        if self.class_weight is None:
            return sample_weight
        return (self.task_.class_weights(self.class_weight, targets, sample_weight).T * sample_weight).T

    def predict_proba(self, X: ArrayLike) -> NDArray:
        return self.answers(X)

    def predict_log_proba(self, X: ArrayLike) -> NDArray:
        outputs = self._outputs(X)
        return self.task_.log_probabilities(outputs)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        return super().score(X, plain_labels(y), converted(sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
