"""What the quantum models that the papers compare with share as classifiers."""

import inspect
from typing import Any, ClassVar

from ketformer.estimators.classifier import QUBIT_NOISES, Classifier
from ketformer.estimators.defaults import text_epochs
from ketformer.estimators.settings import settings


@settings
class ComparisonClassifier(Classifier):
    """Hands its module every setting that is named like one of the module's arguments."""

    noises = QUBIT_NOISES
    _default_rate: ClassVar[float] = 0.01

    def _shape_sizes(self, n_tokens: int, width: int) -> dict[str, int]:
        """The module's arguments that follow from the tokens' shape."""
        return {}

    def _sizes(self, token_shape: tuple[int, int], n_samples: int) -> dict[str, Any]:
        arguments = inspect.signature(self._module.__init__).parameters
        chosen = {name: value for name, value in self.get_params(deep=False).items() if name in arguments}
        return chosen | self._shape_sizes(*token_shape) | {"n_classes": len(self.classes_)}

    def _training_defaults(self, n_samples: int) -> dict[str, Any]:
        defaults = super()._training_defaults(n_samples)
        if self._reads_text:  # on held-out reviews, most of these models did better with twice EQSAM's epochs
            defaults["epochs"] = 2 * text_epochs(n_samples, defaults["batch_size"])
        return defaults | {"learning_rate": self._default_rate}
