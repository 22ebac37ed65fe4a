"""Which keys a query may see."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int


class Mask(NamedTuple):
    """A query that may see no key attends to nothing: its weights and its output are 0."""

    allowed: Bool[Array, "... #queries keys"] | None = None
    causal: bool = False  # query i sees keys 0 to i

    @property
    def is_by_key(self) -> bool:
        return self.allowed is None or self.allowed.shape[-2] == 1

    def rows(self, positions: Int[Array, " rows"], n_keys: int) -> Bool[Array, "... #rows keys"] | None:
        """The whole mask for the queries at `positions`, or None if they see everything."""
        allowed = self.allowed if self.allowed is None or self.is_by_key else self.allowed[..., positions, :]
        if not self.causal:
            return allowed
        earlier = jnp.arange(n_keys) <= positions[:, None]
        return earlier if allowed is None else allowed & earlier
