"""Errors on measured bits."""

from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float


def flip_bits(
    probabilities: Float[Array, "*shape"], rates: Sequence[ArrayLike | None], axis: int
) -> Float[Array, "*shape"]:
    """Flip each bit of the outcomes along `axis` at its own rate, most significant first. None spares a bit."""
    shape, axis = probabilities.shape, axis % probabilities.ndim
    for bit, rate in enumerate(rates):
        if rate is not None:
            split = probabilities.reshape(*shape[:axis], 2**bit, 2, shape[axis] >> bit + 1, *shape[axis + 1 :])
            probabilities = (split + jnp.asarray(rate, split.dtype) * (jnp.flip(split, axis + 1) - split)).reshape(
                shape
            )
    return probabilities
