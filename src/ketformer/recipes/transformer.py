"""PGKET's transformer, whatever the attention in its encoder."""

import math
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from ketformer import nn
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.recipes import defaults, images, sequences, texts
from ketformer.recipes.constraints import Between, Count
from ketformer.recipes.recipe import Recipe, SomeLayers, recipe
from ketformer.recipes.spec import Summary, Training

_PAPER = {
    "n_modes": 16,
    "decoder_sharpness": 1.0,
    "sinusoidal_positions": False,
    "patch_overlap": 0,
    "epochs": 200,
    "batch_size": 32,
    "learning_rate": 0.009,
    "weight_decay": 0.0,
    "input_noise": 0.0,
    "image_shift": 0.0,
    "word_dropout": 0.0,
    "word_vectors": "random",
    "calibrate": False,
    "schedule": "constant",
}
_PAPER_FEATURES = 16
_WIDEST_TOKEN = 96
_SEQUENCE_HEADS = 8


@recipe
class Transformer(Recipe):
    """A transformer with ordinary softmax attention. It is classical, and ignores the backend.

    Args:
        preset: "paper" gives the settings that you leave unset the values of PGKET's paper, as `reproduce` does.
        n_modes: the width inside the transformer. In PGKET, these are the optical modes.
        n_heads: in every attention layer.
        n_decoder_heads: the decoder's, if they differ. On sequences there are 8, so that some head finds a rare token.
        decoder_sharpness: a factor on the logits with which the decoder reads the tokens: 1, or more on sequences.
        n_layers, n_decoder_layers: the encoder's and the decoder's blocks.
        n_memories: let the encoder attend to this many trainable memories, in linear time, not to other tokens.
        token_width: the features of a token, before it is embedded.
        patch_overlap: the pixels by which an image's patches reach into their neighbours.
        sinusoidal_positions: in place of a learned vector for each place. Sequences have them by default.
        uniform_attention: an ablation, in which every attention layer weighs all tokens the same. With "encoder", the
            decoder keeps its softmax, which can stand in for the encoder's attention.
    """

    preset: Literal["paper"] | None = None
    n_modes: Annotated[int, Between(2, 1024)] | None = None
    n_heads: Annotated[int, Between(1, 64)]
    n_decoder_heads: Annotated[int, Between(1, 64)] | None
    decoder_sharpness: Annotated[float, Between(0, exclusive=True)] | None = None
    n_layers: SomeLayers
    n_decoder_layers: SomeLayers
    n_memories: Count | None
    token_width: Count | None = None
    patch_overlap: images.Pixels | None = None
    sinusoidal_positions: bool | None = None
    uniform_attention: bool | Literal["encoder"]

    module: ClassVar[Any] = nn.SoftmaxTransformer

    def presets(self, data: Summary) -> dict[str, dict[str, Any]]:
        paper = _PAPER | ({"n_decoder_heads": self.n_heads} if data.kind == "sequence" else {})
        if data.kind not in ("image", "table", "series", "sequence"):
            return {"paper": paper}
        return {"paper": paper | {"n_tokens": 4, "n_features": min(_PAPER_FEATURES, math.prod(data.shape))}}

    def tokens(self, data: Summary) -> TokenRequest:
        width = 8 if data.n_samples < defaults.SMALL else 32 if images.are_many(data) and not self.n_features else 16
        growth = {"narrowest": 1, "widest": _WIDEST_TOKEN, "most_tokens": 32 if data.kind == "series" else None}
        request = self.request(width=self.token_width, width_name="token_width", default_width=width, **growth)
        if data.kind == "sequence":
            return sequences.step_by_step(request, data, _WIDEST_TOKEN)
        return images.overlapping(request, data, self.patch_overlap)

    def sizes(self, data: Summary, n_tokens: int, width: int) -> dict[str, Any]:
        n_modes = 16 if data.n_samples < defaults.SMALL else 32 if data.n_samples < defaults.LARGE else 64
        if data.kind == "sequence":
            n_modes = 16 * -(-width // 16)
        elif images.are_many(data):
            n_modes = 96
        multiple = math.lcm(self.n_heads, self.n_decoder_heads or 1)
        n_modes = self.n_modes or multiple * -(-n_modes // multiple)
        sizes = {"n_tokens": n_tokens, "token_width": width, "n_modes": n_modes}
        if data.kind != "sequence":
            return sizes | {"shared_embedding": data.kind in ("text", "series")}
        return sizes | {
            "shared_embedding": True,
            "sinusoidal_positions": True,
            "n_decoder_heads": math.gcd(n_modes, _SEQUENCE_HEADS),
            "decoder_sharpness": math.sqrt(n_tokens) / 2,
        }

    def training(self, data: Summary) -> Training:
        """Noise and decay keep 150 samples from being learned by heart, and fade as there are more."""
        decay, noise = 0.5 * defaults.fading(data, past=150), 0.15 * defaults.fading(data, past=2000)
        training = replace(super().training(data), learning_rate=0.005, weight_decay=decay, input_noise=noise)
        if data.kind == "sequence":
            training = sequences.training(training, data)
        elif images.are_many(data):
            training = replace(images.training(training, data), learning_rate=0.004)
        elif data.kind == "text":
            training = texts.for_transformer(training, data)
        return defaults.calibrating(training, data, self.calibrate)


@recipe
class DistanceTransformer(Transformer):
    """A transformer whose encoder's scores fall with the distance from a query to a key.

    Args:
        query_map: send queries through a trainable matrix, so that a token need not be its own best match. The paper
            has none. Sequences and large sets of images have it by default.
    """

    query_map: bool | None = None

    def presets(self, data: Summary) -> dict[str, dict[str, Any]]:
        return {"paper": super().presets(data)["paper"] | {"query_map": False}}

    def sizes(self, data: Summary, n_tokens: int, width: int) -> dict[str, Any]:
        return super().sizes(data, n_tokens, width) | {"query_map": data.kind == "sequence" or images.are_many(data)}
