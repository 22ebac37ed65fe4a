"""Many states as real combinations of a few shared ones, so that work on the amplitudes is done once for them all."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from ketformer.engine.qubits.amplitudes import FUSED_TERMS, Amplitudes, contract, contract_amplitudes, inverse_root


class Span(NamedTuple):
    """The sample axis is last, for vector units."""

    basis: Amplitudes
    gram: Float[Array, "basis basis"]
    weights: Float[Array, "basis *reversed_shape"]

    def amplitudes(self) -> Amplitudes:
        return contract_amplitudes("aps,...s->ap...", self.basis, self.weights.T)

    def expectations(self, matrices: Float[Array, "count basis basis"]) -> Float[Array, "count *reversed_shape"]:
        """w^T M w for each observable's matrix M in the basis."""
        weights = self.weights
        if len(weights) > FUSED_TERMS:
            return jnp.sum(contract("kst,t...->ks...", matrices, weights) * weights, 1)
        matrices = jnp.expand_dims(matrices, range(3, 2 + weights.ndim))
        return jnp.sum(jnp.sum(matrices * weights, 2) * weights, 1)

    def combined(self, outer: Float[Array, "terms sums *rest"]) -> "Span":
        """Weighted sums of these states, along their last axis."""
        if outer.shape[1] > FUSED_TERMS:
            return self._replace(weights=contract("...st,...tb->...sb", outer.T, self.weights.T).T)
        rank = max(self.weights.ndim, outer.ndim)
        inner, outer = (jnp.expand_dims(part, range(part.ndim, rank)) for part in (self.weights, outer))
        return self._replace(weights=jnp.sum(inner[:, :, None] * outer, 1))

    def normalised(self) -> "Span":
        weights = self.weights
        floor = jnp.finfo(weights.dtype).eps * jnp.sum(weights * weights, 0)  # below this, rounding hides the norm
        return self._replace(weights=weights * inverse_root(jnp.maximum(self.expectations(self.gram[None])[0], floor)))
