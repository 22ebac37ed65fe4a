"""SQNN's settings and defaults."""

from typing import Annotated, Any, Literal

from ketformer import nn
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.engine.qubits.evolve import MAX_QUBITS
from ketformer.recipes.comparison import ComparisonRecipe
from ketformer.recipes.constraints import Between
from ketformer.recipes.recipe import recipe
from ketformer.recipes.spec import Summary

DataQubits = Annotated[int, Between(2, MAX_QUBITS - 1)]  # a block with one gives the same output for every input


@recipe
class SQNN(ComparisonRecipe):
    """A small circuit for each of `n_tokens` resized patches, and one more that reads their results.

    Args:
        n_qubits: an extractor's data qubits, and so the pixels of a resized patch. 4 by default.
        couplings: an extractor's layers. The authors' code labels them "XYZ", but runs "XYY".
    """

    n_tokens: DataQubits | None = None
    n_qubits: DataQubits | None = None
    couplings: Literal["XYZ", "XYY"]

    module = nn.SQNN
    default_learning_rate = 0.02

    def tokens(self, data: Summary) -> TokenRequest:
        return self.request(width=self.n_qubits, width_name="n_qubits", default_width=4, pixels=True, min_max="each")

    def sizes(self, data: Summary, n_tokens: int, width: int) -> dict[str, Any]:
        return {"n_tokens": n_tokens, "n_qubits": width}
