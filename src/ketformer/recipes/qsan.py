"""QSAN's settings and defaults."""

from typing import Annotated

from ketformer import nn
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.engine.qubits.evolve import MAX_QUBITS
from ketformer.nn.own_circuits import AnyCircuit
from ketformer.recipes.comparison import ComparisonRecipe, one_token
from ketformer.recipes.constraints import Between
from ketformer.recipes.recipe import SomeLayers, recipe
from ketformer.recipes.spec import Summary


@recipe
class QSAN(ComparisonRecipe):
    """Self-attention by reversible logic, with no measurement until the end. A reconstruction.

    Args:
        n_qubits: of each of four registers, which hold 2 ** n_qubits features.
        ansatz: your own circuit on `n_qubits` qubits, for the query, key and value registers.
    """

    n_qubits: Annotated[int, Between(1, MAX_QUBITS // 4)]
    n_layers: SomeLayers
    ansatz: AnyCircuit

    module = nn.QSAN

    def tokens(self, data: Summary) -> TokenRequest:
        return one_token(self, 2**self.n_qubits, "2 ** n_qubits", min_max="amplitudes")
