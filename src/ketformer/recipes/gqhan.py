"""GQHAN's settings and defaults."""

from typing import Annotated

from ketformer import nn
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.recipes.comparison import ComparisonRecipe, one_token
from ketformer.recipes.constraints import Between
from ketformer.recipes.recipe import SomeLayers, recipe
from ketformer.recipes.spec import Summary


@recipe
class GQHAN(ComparisonRecipe):
    """Hard attention after Grover's search: an oracle selects features. A reconstruction.

    Args:
        n_qubits: the data qubits, which hold 2 ** n_qubits features.
        n_rounds: of oracle and diffusion, all with the same angles.
    """

    n_qubits: Annotated[int, Between(2, 8)]
    n_rounds: SomeLayers

    module = nn.GQHAN

    def tokens(self, data: Summary) -> TokenRequest:
        return one_token(self, 2**self.n_qubits, "2 ** n_qubits", min_max="amplitudes")
