"""What the classifiers with attention weights add."""

from typing import Any, ClassVar

import jax
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from ketformer.backends import Backend
from ketformer.estimators.classifier import Classifier
from ketformer.estimators.settings import settings


def _attention(model: Any, tokens: jax.Array, backend: Backend) -> jax.Array:
    return model.attention(tokens, backend)


@settings
class AttendingClassifier(Classifier):
    """A classifier whose tokens weigh each other, or memories.

    Args:
        uniform_attention: a control, in which attention weighs everything alike.
    """

    uniform_attention: bool = False

    _parameter_constraints: ClassVar[dict[str, list]] = {"uniform_attention": ["boolean"]}

    def attention(self, X: ArrayLike) -> NDArray:
        """Attention weights of shape (samples, tokens, memories or tokens). Each row sums to 1."""
        check_is_fitted(self)
        return self._ask(_attention, self._tokens(self._checked(X)))
