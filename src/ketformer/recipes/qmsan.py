"""QMSAN's settings and defaults."""

from typing import Any

from ketformer import nn
from ketformer.circuit.templates.layers import Layout
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.nn.own_circuits import AnyCircuit
from ketformer.recipes.comparison import ComparisonRecipe, angle_tokens, blind_to_order
from ketformer.recipes.recipe import Layers, Qubits, recipe
from ketformer.recipes.spec import Summary


@recipe
class QMSAN(ComparisonRecipe):
    """Self-attention between mixed states, by SWAP tests. A reconstruction.

    It ends in a mean over tokens, so an image's tokens are PCA features of the whole image.

    Args:
        n_qubits: also the features of a token. By default 4, or more for many classes.
        layout: the pairs of qubits that the embedding couples: "all", "ring" or "chain".
        embedding: your own circuit in its place, with a feature for each qubit.
        positions: end each circuit with fixed rotations that encode a token's position.
        uniform_attention: an ablation, in which all tokens weigh the same.
        classical_values: an ablation, in which a value is the tanh of a token's features, each with a trainable scale.
    """

    n_qubits: Qubits | None = None
    n_layers: Layers
    layout: Layout
    embedding: AnyCircuit
    positions: bool
    uniform_attention: bool
    classical_values: bool

    module = nn.QMSAN
    default_learning_rate = 0.03

    def tokens(self, data: Summary) -> TokenRequest:
        return blind_to_order(angle_tokens(self, self.n_qubits, data), data)

    def sizes(self, data: Summary, n_tokens: int, width: int) -> dict[str, Any]:
        return {"n_qubits": width}
