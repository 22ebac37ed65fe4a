"""Samples that are tokens already, or become tokens through the user's transformer."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from ketformer.data.tokenizers.features import split_among_tokens


@runtime_checkable
class Transformer(Protocol):
    """a scikit-learn transformer"""

    def fit(self, X: Any) -> Any: ...

    def transform(self, X: Any) -> Any: ...


@dataclass(frozen=True, eq=False)
class ReadyTokens:
    token_shape: tuple[int, int]
    transformer: Transformer | None = None

    def transform(self, samples: Any, dtype: type = np.float32) -> NDArray:
        tokens = samples if self.transformer is None else self.transformer.transform(samples)
        tokens = np.asarray(tokens.toarray() if issparse(tokens) else tokens, dtype)
        return split_among_tokens(tokens, self.token_shape) if tokens.ndim == 2 else tokens
