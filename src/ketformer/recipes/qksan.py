"""QKSAN's settings and defaults."""

from typing import Annotated

from ketformer import nn
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.engine.qubits.evolve import MAX_QUBITS
from ketformer.nn.own_circuits import AnyCircuit
from ketformer.nn.qksan import Ansatz, Encoding
from ketformer.recipes.comparison import ComparisonRecipe, one_token
from ketformer.recipes.constraints import Between
from ketformer.recipes.recipe import recipe
from ketformer.recipes.spec import Summary


@recipe
class QKSAN(ComparisonRecipe):
    """A quantum kernel decides whether a gate acts on the value. A reconstruction.

    Args:
        n_qubits: of each of two registers.
        encoding: "amplitude" takes 2 ** n_qubits features, and "angle" takes n_qubits.
        ansatz: "hardware-efficient", "qaoa", or your own circuit on `n_qubits` qubits.
    """

    n_qubits: Annotated[int, Between(1, MAX_QUBITS // 2)]
    encoding: Encoding
    ansatz: Ansatz | AnyCircuit

    module = nn.QKSAN

    def tokens(self, data: Summary) -> TokenRequest:
        if self.encoding == "angle":
            return one_token(self, self.n_qubits, "n_qubits")
        return one_token(self, 2**self.n_qubits, "2 ** n_qubits", min_max="amplitudes")
