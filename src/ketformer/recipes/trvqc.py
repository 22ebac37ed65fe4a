"""TRVQC's settings and defaults."""

from dataclasses import replace
from typing import Annotated, Any

from ketformer import nn
from ketformer.circuit.templates.multiplexing import index_wires
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.recipes.comparison import ComparisonRecipe, one_token
from ketformer.recipes.constraints import Between, Count
from ketformer.recipes.recipe import QUBIT_NOISES, Recipe, SomeLayers, recipe
from ketformer.recipes.spec import Summary, Training


@recipe
class TRVQC(Recipe):
    """A variational circuit that is simulated as a tensor ring.

    Args:
        n_qubits: one for each feature. By default 4, or more for many classes.
        bond: the singular values kept between neighbours. From 2 ** n_layers on, nothing is lost.
    """

    n_qubits: Annotated[int, Between(1, 64)] | None = None
    n_layers: SomeLayers
    bond: Count

    module = nn.TRVQC
    noises = QUBIT_NOISES  # it is no `CircuitRecipe`, since frozen circuits would leave nothing to train

    def tokens(self, data: Summary) -> TokenRequest:
        n_states = data.n_classes or 2 * data.n_outputs
        return one_token(self, self.n_qubits, "n_qubits", default_width=max(4, 2 * index_wires(n_states)))

    def sizes(self, data: Summary, n_tokens: int, width: int) -> dict[str, Any]:
        return {"n_qubits": width}

    def training(self, data: Summary) -> Training:
        return replace(super().training(data), learning_rate=ComparisonRecipe.default_learning_rate)
