"""The classical parents of EQSAM and PGKET, inside PGKET's transformer. They ignore the backend."""

from typing import Any

from ketformer import nn
from ketformer.estimators.pgket import EncoderDecoderClassifier
from ketformer.estimators.settings import settings


@settings
class TransformerClassifier(EncoderDecoderClassifier):
    """`PGKETClassifier` with ordinary softmax attention. `n_modes` is the width inside it."""

    _module = nn.SoftmaxTransformer


@settings
class ExternalClassifier(EncoderDecoderClassifier):
    """`PGKETClassifier` with external attention, to 64 memories unless `n_memories` says otherwise."""

    _module = nn.ExternalTransformer

    def _sizes(self, token_shape: tuple[int, int], n_samples: int) -> dict[str, Any]:
        return super()._sizes(token_shape, n_samples) | {"n_memories": self.n_memories or 64}
