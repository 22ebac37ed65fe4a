"""QCSAM's settings and defaults."""

from typing import Annotated, Any

from ketformer import nn
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.nn.own_circuits import AnyCircuit
from ketformer.recipes.comparison import ComparisonRecipe, angle_tokens
from ketformer.recipes.constraints import Between
from ketformer.recipes.recipe import Layers, Qubits, recipe
from ketformer.recipes.spec import Summary


@recipe
class QCSAM(ComparisonRecipe):
    """Self-attention with complex weights, by Hadamard tests and sums of states. A reconstruction.

    Args:
        n_qubits: also the features of a token. By default 4, or more for many classes.
        n_layers, n_ffn_layers: of each embedding, and of the feed-forward circuit.
        embedding, feed_forward: your own circuits in their place, as for EQSAM.
        uniform_attention: an ablation, in which all tokens weigh the same.
    """

    n_qubits: Qubits | None = None
    n_layers: Layers
    n_heads: Annotated[int, Between(1, 16)]
    n_ffn_layers: Layers
    embedding: AnyCircuit
    feed_forward: AnyCircuit
    uniform_attention: bool

    module = nn.QCSAM
    default_learning_rate = 0.01

    def tokens(self, data: Summary) -> TokenRequest:
        return angle_tokens(self, self.n_qubits, data)

    def sizes(self, data: Summary, n_tokens: int, width: int) -> dict[str, Any]:
        return {"n_tokens": n_tokens, "n_qubits": width}
