"""The steps of `tables` in plain JAX, for any device and precision."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float
from numpy.typing import NDArray

from ketformer.engine.density.tables import HIGH_SHIFT, IS_CNOT, LOW_SHIFT, PARTNERS, SIGNS, segment_length

_VALUES_AT_ONCE = 2**20


def width(size: int) -> int:
    """How many circuits run together."""
    return max(1, _VALUES_AT_ONCE // size)


def sweep(
    size: int, steps: NDArray, picks: NDArray, shrinks: Float[Array, " 2"], angles: Float[Array, "steps batch"]
) -> Float[Array, "picks batch"]:
    strings, length = jnp.arange(size, dtype=jnp.int32), segment_length(len(steps))
    n_whole = len(steps) // length * length

    def apply(state: Array, work: tuple[Array, Array]) -> tuple[Array, None]:
        step, angle = work
        pairs = (strings >> step[HIGH_SHIFT] & 3) << 2 | strings >> step[LOW_SHIFT] & 3
        signs, partners = step[SIGNS + pairs], state[strings ^ step[PARTNERS + pairs]]
        turned = jnp.where(signs == 0, state, jnp.cos(angle) * state + signs * jnp.sin(angle) * partners)
        return jnp.where(pairs == 0, turned, shrinks[step[IS_CNOT]] * turned), None

    @jax.checkpoint
    def segment(state: Array, work: tuple[Array, Array]) -> tuple[Array, None]:
        return lax.scan(jax.checkpoint(apply), state, work)

    @jax.checkpoint
    def run(angles: Array) -> Array:
        state = ((strings ^ strings >> 1) & np.int32(0x55555555) == 0).astype(angles.dtype)  # strings of I and Z only
        whole = tuple(part[:n_whole].reshape(n_whole // length, length, *part.shape[1:]) for part in (steps, angles))
        return segment(lax.scan(segment, state, whole)[0], (steps[n_whole:], angles[n_whole:]))[0][picks]

    return lax.map(run, angles.T, batch_size=width(size)).T
