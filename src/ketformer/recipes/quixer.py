"""Quixer's settings and defaults."""

from typing import Annotated, Any

from ketformer import nn
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.engine.qubits.evolve import MAX_QUBITS
from ketformer.nn.own_circuits import AnyCircuit
from ketformer.recipes.comparison import ComparisonRecipe
from ketformer.recipes.constraints import Between, Count
from ketformer.recipes.recipe import SomeLayers, recipe
from ketformer.recipes.spec import Summary


@recipe
class Quixer(ComparisonRecipe):
    """A polynomial in a weighted sum of the tokens' circuits, with a classical head.

    Args:
        token_width: the features of a token, which a linear map turns into angles. 8 by default.
        n_layers: of each token's circuit.
        ansatz, feed_forward: your own circuits on `n_qubits` qubits, for each token and for the last layer.
        degree: the polynomial's.
        head_width: the hidden layer of the head.
    """

    token_width: Count | None = None
    n_qubits: Annotated[int, Between(2, MAX_QUBITS)]
    n_layers: SomeLayers
    ansatz: AnyCircuit
    feed_forward: AnyCircuit
    degree: Annotated[int, Between(1, 16)]
    head_width: Count

    module = nn.Quixer
    default_learning_rate = 0.009

    def tokens(self, data: Summary) -> TokenRequest:
        return self.request(width=self.token_width, width_name="token_width", default_width=8, narrowest=1)

    def sizes(self, data: Summary, n_tokens: int, width: int) -> dict[str, Any]:
        return {"n_tokens": n_tokens, "token_width": width}
