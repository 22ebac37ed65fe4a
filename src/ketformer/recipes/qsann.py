"""QSANN's settings and defaults."""

from dataclasses import replace
from typing import Annotated

from ketformer import nn
from ketformer.data.tokenizers.request import ANGLE_SPREAD, TokenRequest
from ketformer.nn.own_circuits import AnyCircuit
from ketformer.recipes.comparison import ComparisonRecipe, blind_to_order, embedded_tokens
from ketformer.recipes.constraints import Between
from ketformer.recipes.recipe import Layers, Qubits, recipe
from ketformer.recipes.spec import Summary, Training


@recipe
class QSANN(ComparisonRecipe):
    """Quantum self-attention with Gaussian scores between measured queries and keys.

    It ignores the order of tokens, so an image's tokens are PCA features of the whole image.

    Args:
        n_encoder_layers: a token has n_qubits * (n_encoder_layers + 2) features.
        n_layers: of the query, key and value circuits.
        embedding, ansatz: your own circuits on `n_qubits` qubits, in place of the encoder and of those three.
        uniform_attention: an ablation, in which all tokens weigh the same.
        classical_values: an ablation, in which a value is the tanh of a token's features, each with a trainable scale.
    """

    n_qubits: Qubits
    n_encoder_layers: Annotated[int, Between(0, 4)]
    n_layers: Layers
    embedding: AnyCircuit
    ansatz: AnyCircuit
    uniform_attention: bool
    classical_values: bool

    module = nn.QSANN
    default_learning_rate = 0.008

    def training(self, data: Summary) -> Training:
        """The paper's rate finds the sign of a class's score, but is too slow to find the size of a target."""
        training = super().training(data)
        return replace(training, learning_rate=0.03) if data.n_targets and data.kind != "text" else training

    def tokens(self, data: Summary) -> TokenRequest:
        if self.embedding:
            return blind_to_order(embedded_tokens(self, self.embedding), data)
        width, name = self.n_qubits * (self.n_encoder_layers + 2), "n_qubits * (n_encoder_layers + 2)"
        return blind_to_order(
            self.request(width=width, width_name=name, default_width=width, spread=ANGLE_SPREAD), data
        )
