"""HQViT's settings and defaults."""

from typing import Any

from ketformer import nn
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.nn.hqvit import Pooling
from ketformer.nn.own_circuits import AnyCircuit, as_ansatz
from ketformer.recipes.comparison import ComparisonRecipe
from ketformer.recipes.constraints import Count
from ketformer.recipes.recipe import Layers, SomeLayers, recipe
from ketformer.recipes.spec import Summary


@recipe
class HQViT(ComparisonRecipe):
    """A vision transformer that holds a whole image in one state, and attends by one SWAP test.

    By default an image becomes 16 patches of 4 x 4 pixels, and other samples have tokens of 4 features.

    Args:
        n_layers: the transformer's blocks.
        depth: the layers of the query, key and value circuits.
        ansatz: your own circuit in their place. On n qubits, it gives a token 2 ** n features.
        rescale: multiply scores by tokens ** 2 and values by tokens * width. False is the paper's form.
        pooling: the paper's "mean" of the tokens cannot see their order, and "flatten" can.
            By default texts get the first, and all else the second.
        uniform_attention: an ablation, in which all tokens weigh the same.
        classical_values: an ablation, in which a value is the tanh of a token's features, each with a trainable scale.
    """

    token_width: Count | None = None
    n_layers: SomeLayers
    depth: Layers
    ansatz: AnyCircuit
    rescale: bool
    pooling: Pooling | None = None
    uniform_attention: bool
    classical_values: bool

    module = nn.HQViT
    default_learning_rate = 0.009

    def tokens(self, data: Summary) -> TokenRequest:
        pixels = data.kind == "image" and min(data.shape[:2]) >= 16 and self.n_features is None
        size = 16 if pixels else 4
        choices = {"default_width": size, "default_tokens": size, "narrowest": 4, "pixels": pixels}
        width = self.token_width or (self.ansatz and 2 ** as_ansatz(self.ansatz).n_qubits)
        return self.request(width=width, width_name="token_width", **choices)

    def sizes(self, data: Summary, n_tokens: int, width: int) -> dict[str, Any]:
        return {"n_tokens": n_tokens, "token_width": width, "pooling": "mean" if data.kind == "text" else "flatten"}
