"""PGKET's transformer, whatever the attention in its encoder."""

import math
from dataclasses import replace
from typing import Annotated, Any, Literal

from ketformer import nn
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.recipes import defaults
from ketformer.recipes.constraints import Between, Count
from ketformer.recipes.recipe import Recipe, SomeLayers, recipe
from ketformer.recipes.spec import Summary, Training

_PAPER = {
    "n_modes": 16,
    "epochs": 200,
    "batch_size": 32,
    "learning_rate": 0.009,
    "weight_decay": 0.0,
    "input_noise": 0.0,
    "calibrate": False,
    "schedule": "constant",
}
_PAPER_FEATURES = 16


@recipe
class Transformer(Recipe):
    """A transformer with ordinary softmax attention. It is classical, and ignores the backend.

    Args:
        preset: "paper" gives the settings that you leave unset the values of PGKET's paper, as `reproduce` does.
        n_modes: the width inside the transformer. In PGKET, these are the optical modes.
        n_heads: in every attention layer.
        n_layers, n_decoder_layers: the encoder's and the decoder's blocks.
        n_memories: let the encoder attend to this many trainable memories, in linear time, not to other tokens.
        token_width: the features of a token, before it is embedded.
        uniform_attention: an ablation, in which every attention layer weighs all tokens the same. With "encoder", the
            decoder keeps its softmax, which can stand in for the encoder's attention.
    """

    preset: Literal["paper"] | None = None
    n_modes: Annotated[int, Between(2, 1024)] | None = None
    n_heads: Annotated[int, Between(1, 64)]
    n_layers: SomeLayers
    n_decoder_layers: SomeLayers
    n_memories: Count | None
    token_width: Count | None = None
    uniform_attention: bool | Literal["encoder"]

    module = nn.SoftmaxTransformer

    def presets(self, data: Summary) -> dict[str, dict[str, Any]]:
        if data.kind not in ("image", "table", "series"):
            return {"paper": _PAPER}
        return {"paper": _PAPER | {"n_tokens": 4, "n_features": min(_PAPER_FEATURES, math.prod(data.shape))}}

    def tokens(self, data: Summary) -> TokenRequest:
        width = 8 if data.n_samples < defaults.SMALL else 16
        growth = {"narrowest": 1, "widest": 96, "most_tokens": 32 if data.kind == "series" else None}
        return self.request(width=self.token_width, width_name="token_width", default_width=width, **growth)

    def sizes(self, data: Summary, n_tokens: int, width: int) -> dict[str, Any]:
        n_modes = 16 if data.n_samples < defaults.SMALL else 32 if data.n_samples < defaults.LARGE else 64
        return {
            "n_tokens": n_tokens,
            "token_width": width,
            "n_modes": self.n_heads * -(-n_modes // self.n_heads),
            "shared_embedding": data.kind in ("text", "series"),
        }

    def training(self, data: Summary) -> Training:
        """Noise and decay keep 150 samples from being learned by heart, and fade as there are more."""
        decay, noise = 0.5 * defaults.fading(data, past=150), 0.15 * defaults.fading(data, past=2000)
        if data.kind == "text":  # words take no noise, so decay works alone: as much over the run, however long that is
            decay, noise = 5 * min(1, 800 / data.n_samples), 0.0
        training = replace(super().training(data), learning_rate=0.005, weight_decay=decay, input_noise=noise)
        return defaults.calibrating(training, data, self.calibrate)
