"""QCNN's settings and defaults."""

from ketformer import nn
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.nn.own_circuits import AnyCircuit
from ketformer.nn.qcnn import N_FEATURES, Encoding
from ketformer.recipes.comparison import ComparisonRecipe, one_token
from ketformer.recipes.recipe import recipe
from ketformer.recipes.spec import Summary


@recipe
class QCNN(ComparisonRecipe):
    """A quantum convolutional network on 8 qubits.

    Args:
        encoding: "angle" takes 8 features and "dense" 16. "amplitude" takes an image resized to 16 x 16.
        ansatz: your own circuit on two qubits, as the convolution's gate.
    """

    encoding: Encoding
    ansatz: AnyCircuit

    module = nn.QCNN

    def tokens(self, data: Summary) -> TokenRequest:
        width, pixels = N_FEATURES[self.encoding], self.encoding == "amplitude"
        return one_token(self, width, "the encoding's width", pixels=pixels, min_max="together")
