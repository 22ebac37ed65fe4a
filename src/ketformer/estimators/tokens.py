"""Check samples, and choose and apply the tokenizer that suits them."""

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import clone

from ketformer.data import limits
from ketformer.data.frames import Samples, is_frame
from ketformer.data.tokenizers import LinearTokenizer, MinMax, fit_patches, fit_pixels, fit_whole
from ketformer.data.words import WordTokenizer, fit_words

if TYPE_CHECKING:
    from ketformer.data.tables.encoding import TableTokenizer

PASSTHROUGH = "passthrough"
ANGLE_SPREAD = 0.5  # radians, for tokens that are a circuit's angles
_DEFAULT_TOKENS = 4


@dataclass(frozen=True, eq=False)
class ReadyTokens:
    """Samples that are tokens already, or become tokens through the user's `transformer`."""

    token_shape: tuple[int, int]
    transformer: Any = None

    def transform(self, samples: Any, dtype: type = np.float32) -> NDArray:
        tokens = samples if self.transformer is None else self.transformer.transform(samples)
        tokens = np.asarray(tokens.toarray() if issparse(tokens) else tokens, dtype)
        if tokens.ndim == 2:  # features, dealt as `LinearTokenizer` deals them
            tokens = tokens[:, np.arange(math.prod(self.token_shape)) % tokens.shape[1]]
        return tokens.reshape(len(tokens), *self.token_shape)


Tokenizer: TypeAlias = "LinearTokenizer | TableTokenizer | WordTokenizer | ReadyTokens"


@dataclass(frozen=True)
class TokenRequest:
    """What the user asked for, and the model's choices for what the user left open."""

    n_tokens: int | None
    width: int | None
    width_name: str
    default_width: int
    narrowest: int  # tokens are at least this wide, even if features must repeat
    spread: float
    n_features: int | None
    default_tokens: int = _DEFAULT_TOKENS
    pixels: bool = False  # an image's tokens are its resized patches, not their PCA features
    min_max: MinMax | None = None  # scale the features to [0, 1], whatever the `spread`

    def __post_init__(self) -> None:
        for name in ("n_tokens", "width", "n_features"):  # a small NumPy integer would overflow
            object.__setattr__(self, name, getattr(self, name) and int(getattr(self, name)))

    def for_features(self, count: int) -> tuple[int, int]:
        """A shape that holds `count` features."""
        share = -(-count // (self.n_tokens or self.default_tokens))
        share = share if self.n_tokens else min(self.default_width, share)
        width = self.width or max(self.narrowest, share)
        shape = self.n_tokens or max(self.default_tokens, -(-count // width)), width
        if count > math.prod(shape):
            raise ValueError(f"{count} features do not fit in n_tokens={shape[0]} tokens of {self.width_name}={width}.")
        return shape

    def for_tokens(self, shape: tuple[int, ...]) -> tuple[int, int]:
        if len(shape) != 3:
            raise ValueError(f"Ready tokens have the shape (samples, tokens, width), but got {shape}.")
        for name, wanted, given in zip(
            ("n_tokens", self.width_name), (self.n_tokens, self.width), shape[1:], strict=True
        ):
            if wanted not in (None, given):
                raise ValueError(f"{name} is {wanted}, but the tokens have the shape {shape}.")
        limits.TOKENS.check(shape[1], "A sample")
        return shape[1], shape[2]


def fit_tokenizer(choice: Any, samples: Samples, request: TokenRequest) -> Tokenizer:
    limits.TOKENS.check(request.n_tokens or 0, "A sample")
    if choice is not None and request.n_features is not None:
        raise ValueError("n_features sets the built-in tokenizer's PCA, so it cannot go with another tokenizer.")
    if isinstance(choice, str):
        return ReadyTokens(request.for_tokens(samples.shape))
    if choice is not None:
        transformer = clone(choice).fit(samples)
        shape = (len(samples), *np.shape(transformer.transform(samples[:1]))[1:])
        return ReadyTokens(
            request.for_features(shape[1]) if len(shape) == 2 else request.for_tokens(shape), transformer
        )
    if samples.ndim == 1:
        if request.n_features is not None:
            raise ValueError("n_features counts PCA features, which texts do not have.")
        return fit_words(samples, request.n_tokens, request.width or request.default_width)
    if is_frame(samples):
        from ketformer.data.tables.encoding import fit_table

        return fit_table(samples, partial(_fit_scaled, request=request))
    return _fit_scaled(samples, request)


def _fit_scaled(samples: NDArray, request: TokenRequest) -> LinearTokenizer:
    tokenizer = _fit_linear(samples, request)
    return tokenizer.bounded(samples, request.min_max) if request.min_max else tokenizer


def _fit_linear(samples: NDArray, request: TokenRequest) -> LinearTokenizer:
    if samples.ndim > 4:
        raise ValueError(
            f"X is a table (2-D), grey images (3-D) or colour images (4-D), but got shape {samples.shape}."
        )
    if request.n_features is not None:
        if request.n_features > samples[0].size:
            raise ValueError(f"n_features is {request.n_features}, but a sample has only {samples[0].size} values.")
        return fit_whole(samples, request.for_features(request.n_features), request.spread, request.n_features)
    shape = request.n_tokens or request.default_tokens, request.width or request.default_width
    if samples.ndim > 2:
        return (fit_pixels if request.pixels else fit_patches)(samples, shape, request.spread)
    if samples.shape[1] > math.prod(shape):
        return fit_whole(samples, shape, request.spread, math.prod(shape))
    return fit_whole(samples, request.for_features(samples.shape[1]), request.spread, None)
