"""The settings and defaults of compact EQSAM."""

import math
from dataclasses import replace
from typing import Annotated, Any

from ketformer import nn
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.recipes import defaults, texts
from ketformer.recipes.constraints import Between, Count
from ketformer.recipes.recipe import CircuitRecipe, Layers, recipe
from ketformer.recipes.spec import Summary, Training

_WIDTH, _GRID = 12, 5  # with 5 x 5 tokens, 500 images fit in ten minutes of a large device
_FEWEST_EPOCHS = 18


@recipe
class CompactEQSAM(CircuitRecipe):
    """EQSAM with orthonormal memories, for today's devices: one small circuit for each token, and one for the output.

    For a device, fit it with `backend=Noisy.from_device(device, shots=...)`. It must be trained under that noise.

    Args:
        width: the features of a token.
        n_qubits: of every circuit. There are 2 ** n_qubits memories. By default 4, or what the readout needs.
        n_layers: the layers of the query circuit. By default 12, or 18 from 10,000 samples.
        n_ffn_layers: the layers of the feed-forward circuit.
        entangle: False is an ablation, without CNOTs in the query and feed-forward circuits.
        uniform_attention: an ablation, in which all keys weigh the same. The model then cannot see its input.
    """

    width: Count | None = None
    n_qubits: Annotated[int, Between(1, 12)] | None = None
    n_layers: Layers | None = None
    n_ffn_layers: Layers
    entangle: bool
    uniform_attention: bool

    module = nn.CompactEQSAM

    def tokens(self, data: Summary) -> TokenRequest:
        request = self.request(width=self.width, width_name="width", default_width=_WIDTH, most_tokens=_GRID**2)
        if data.kind != "image" or self.n_features:
            return request
        side = min(data.shape[:2])
        n_tokens = self.n_tokens or min(_GRID, math.ceil(side / 3)) ** 2
        return replace(request, default_tokens=n_tokens, overlap=round(side / math.sqrt(n_tokens) / 3))

    def sizes(self, data: Summary, n_tokens: int, width: int) -> dict[str, Any]:
        sizes = {"n_tokens": n_tokens, "width": width, "n_qubits": max(4, data.readout_wires)}
        return sizes if data.n_samples < defaults.LARGE else sizes | {"n_layers": 18}

    def training(self, data: Summary) -> Training:
        # With small batches, the higher rate makes some seeds diverge.
        is_large = data.n_samples >= defaults.LARGE and data.kind != "text"
        training = replace(super().training(data), learning_rate=0.04 if is_large else 0.01)
        if data.kind == "text":
            return texts.for_circuit(training, data)
        noise = 0.2 * defaults.fading(data, 2000)
        return replace(training, epochs=max(training.epochs, _FEWEST_EPOCHS), input_noise=noise)
