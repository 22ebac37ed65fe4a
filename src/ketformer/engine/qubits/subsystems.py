"""Compare states on their first wires only, as a SWAP test of those wires does."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from ketformer.engine.qubits.amplitudes import Amplitudes, contract_amplitudes, inner, times_i


def _by_reading(states: Amplitudes, n_compared: int) -> Float[Array, "compared 2 *shape readings"]:
    """What the first wires are left in, unnormalised, after each reading of the rest."""
    return jnp.moveaxis(states.reshape(2**n_compared, -1, *states.shape[1:]), 1, -1)


def reading_probabilities(states: Amplitudes, n_compared: int) -> Float[Array, "*shape readings"]:
    return jnp.sum(_by_reading(states, n_compared) ** 2, (0, 1))


def resolved_overlaps(kets: Amplitudes, bras: Amplitudes, n_compared: int) -> Float[Array, "... kets bras i j"]:
    """|<bra_j|ket_i>|^2, for readings i and j of the wires that are not compared."""
    kets, bras = _by_reading(kets, n_compared), _by_reading(bras, n_compared)
    real, imaginary = inner(kets[..., None, :], bras[..., None, :, :])
    return real * real + imaginary * imaginary


def _density(states: Amplitudes, n_compared: int) -> Float[Array, "entries *shape"]:
    """A Hermitian matrix's real part is symmetric and its imaginary part is not, so their sum loses nothing."""
    parts = states.reshape(2**n_compared, -1, *states.shape[1:])
    mixed = (states + times_i(states)).reshape(parts.shape)
    return jnp.sum(parts[:, None] * mixed, (2, 3)).reshape(-1, *states.shape[2:])


def mixed_overlaps(kets: Amplitudes, bras: Amplitudes, n_compared: int) -> Float[Array, "... kets bras"]:
    """trace(rho sigma), with the other wires traced out."""
    if 4**n_compared > len(kets) * 4:  # then the density matrices are the larger objects
        return resolved_overlaps(kets, bras, n_compared).sum((-2, -1))
    return jnp.maximum(
        contract_amplitudes("a...k,a...b->...kb", _density(kets, n_compared), _density(bras, n_compared)), 0
    )
