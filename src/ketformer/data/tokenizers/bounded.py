"""Scale tokens to [0, 1], for models whose papers do."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ketformer.data.tokenizers.features import Tokenizer

MinMax = Literal["each", "together", "amplitudes"]

_BELOW_ALL = -1e30


@dataclass(frozen=True, eq=False)
class BoundedTokenizer:
    unbounded: Tokenizer
    bounds: NDArray  # for each entry of the tokens, the values that become 0 and 1; others are clipped

    @property
    def token_shape(self) -> tuple[int, int]:
        return self.unbounded.token_shape

    def transform(self, samples: NDArray, dtype: type = np.float32) -> NDArray:
        low, high = self.bounds.astype(dtype)
        return np.clip((self.unbounded.transform(samples, dtype) - low) / np.where(high > low, high - low, 1), 0, 1)


def fit_bounds(tokenizer: Tokenizer, samples: NDArray, min_max: MinMax) -> BoundedTokenizer:
    """Scale "each" feature to [0, 1], or all "together", which keeps their spreads in proportion.

    "amplitudes" is "each", but where features repeat or are constant, the last amplitude is 1. Normalising the token
    then loses nothing.
    """
    tokens, axis = tokenizer.transform(samples, np.float64), None if min_max == "together" else 0
    bounds = np.array([np.broadcast_to(bound, tokens.shape[1:]) for bound in (tokens.min(axis), tokens.max(axis))])
    *others, last = tokens.reshape(len(tokens), -1).T
    if min_max == "amplitudes" and (np.ptp(last) == 0 or any(np.array_equal(last, other) for other in others)):
        bounds[:, -1, -1] = _BELOW_ALL
    return BoundedTokenizer(tokenizer, bounds)
