"""The tokens that a model wants, and the shape that they take on given samples."""

import math
from dataclasses import dataclass, replace
from typing import Self

from ketformer.data import limits
from ketformer.data.tokenizers.bounded import MinMax
from ketformer.data.tokenizers.reading import Kind

ANGLE_SPREAD = 0.5  # radians, for tokens that are a circuit's angles
_REDUCED_SIZE = 16  # the most tokens, and the widest, of a table whose columns do not all fit


@dataclass(frozen=True, kw_only=True)
class TokenRequest:
    """What the user set, and the model's choices for what the user left open.

    Args:
        width_name: the setting that `width` comes from, for messages.
        narrowest: tokens are at least this wide, even if features must repeat. By default, `default_width`.
        most_tokens, widest: how far tokens grow to hold a table's columns or a series' steps.
        spread: the standard deviation of the widest feature.
        pixels: an image's tokens are its resized patches, not their PCA features.
        overlap: the pixels by which a patch reaches into its neighbours.
        min_max: scale the features to [0, 1], whatever the `spread`.
    """

    n_tokens: int | None
    width: int | None
    n_features: int | None
    width_name: str
    default_width: int
    default_tokens: int = 4
    narrowest: int | None = None
    most_tokens: int | None = None
    widest: int | None = None
    spread: float = 1.0
    pixels: bool = False
    overlap: int = 0
    min_max: MinMax | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_tokens or self.default_tokens, self.width or self.default_width

    def resolved(self, kind: Kind, sample_shape: tuple[int, ...]) -> Self:
        """With `n_tokens` and `width` filled in."""
        n_tokens, width = self._shape_for(kind, sample_shape)
        limits.TOKENS.check(n_tokens, "A sample")
        return replace(self, n_tokens=n_tokens, width=width)

    def _shape_for(self, kind: Kind, shape: tuple[int, ...]) -> tuple[int, int]:
        if self.n_features is not None:
            if kind in ("features", "tokens"):
                raise ValueError("n_features sets the built-in tokenizer's PCA, so it cannot go with another one.")
            if kind == "text":
                raise ValueError("n_features counts PCA features, which texts do not have.")
            if self.n_features > math.prod(shape):
                raise ValueError(f"n_features is {self.n_features}, but a sample has only {math.prod(shape)} values.")
            return self._holding(self.n_features, self.default_width)
        most_tokens, widest = self.most_tokens or self.default_tokens, self.widest or self.default_width
        match kind:
            case "tokens":
                return self._as_given(shape)
            case "features":
                return self._holding(shape[0], self.default_width)
            case "text":
                return self.n_tokens or shape[0], self.shape[1]
            case "series" | "sequence":
                width = self.width or max(self.default_width, min(widest, shape[1]))
                return self.n_tokens or min(-(-shape[0] // max(1, width // shape[1])), most_tokens), width
            case "table" if shape[0] <= (self.n_tokens or most_tokens) * (self.width or widest):
                return self._holding(shape[0], widest)
            case "table":
                width = self.width or max(self.default_width, min(widest, _REDUCED_SIZE))
                return self.n_tokens or min(most_tokens, _REDUCED_SIZE), width
        return self.shape

    def _holding(self, count: int, widest: int) -> tuple[int, int]:
        """Tokens first grow wider, and then more numerous."""
        share = -(-count // self.shape[0])
        width = self.width or max(self.narrowest or self.default_width, share if self.n_tokens else min(widest, share))
        n_tokens = self.n_tokens or max(self.default_tokens, -(-count // width))
        if count > n_tokens * width:
            raise ValueError(f"{count} features do not fit in n_tokens={n_tokens} tokens of {self.width_name}={width}.")
        return n_tokens, width

    def _as_given(self, shape: tuple[int, ...]) -> tuple[int, int]:
        if len(shape) != 2:
            raise ValueError(f"Ready tokens have the shape (samples, tokens, width), but a sample has {shape}.")
        for name, wanted, given in (("n_tokens", self.n_tokens, shape[0]), (self.width_name, self.width, shape[1])):
            if wanted not in (None, given):
                raise ValueError(f"{name} is {wanted}, but the tokens have the shape {shape}.")
        return shape[0], shape[1]
