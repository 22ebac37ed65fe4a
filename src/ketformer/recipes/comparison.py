"""What the recipes of the quantum models that the papers compare with share."""

import math
from dataclasses import replace
from typing import Any, ClassVar

from ketformer.circuit import ParametricCircuit
from ketformer.data.tokenizers.request import ANGLE_SPREAD, TokenRequest
from ketformer.recipes.recipe import CircuitRecipe, Recipe, recipe
from ketformer.recipes.spec import Summary, Training


@recipe
class ComparisonRecipe(CircuitRecipe):
    default_learning_rate: ClassVar[float] = 0.05

    def training(self, data: Summary) -> Training:
        training = super().training(data)
        epochs = training.epochs * (2 if data.kind == "text" else 1)  # most did better so, on held-out reviews
        return replace(training, epochs=epochs, learning_rate=self.default_learning_rate)


def one_token(own: Recipe, width: int | None, width_name: str, **choices: Any) -> TokenRequest:
    """A fixed set of features, scaled to [0, 1]."""
    if own.n_tokens not in (None, 1):
        raise ValueError(f"{own.module.__name__} reads one token, but got n_tokens={own.n_tokens}.")
    if width and (own.n_features or 0) > width:
        raise ValueError(f"n_features is {own.n_features}, but {width_name} is {width}.")
    choices = {"default_width": width, "min_max": "each"} | choices
    return own.request(n_tokens=1, width=width, width_name=width_name, **choices)


def embedded_tokens(own: Recipe, embedding: ParametricCircuit, **choices: Any) -> TokenRequest:
    """An angle for each feature of the user's embedding."""
    width, name = embedding.n_features, "the embedding's n_features"
    return own.request(width=width, width_name=name, default_width=width, spread=ANGLE_SPREAD, **choices)


def angle_tokens(own: Recipe, n_qubits: int | None, data: Summary, **choices: Any) -> TokenRequest:
    """An angle for each qubit, with enough qubits for the readout."""
    if embedding := getattr(own, "embedding", None):
        return embedded_tokens(own, embedding, **choices)
    width = max(4, data.readout_wires + 2)
    return own.request(width=n_qubits, width_name="n_qubits", default_width=width, spread=ANGLE_SPREAD, **choices)


def blind_to_order(request: TokenRequest, data: Summary) -> TokenRequest:
    """Patches that each have their own PCA cannot be told apart without their order, so take the whole image's."""
    if request.n_features is not None or data.kind != "image":
        return request
    return replace(request, n_features=min(math.prod(data.shape), math.prod(request.shape)))
