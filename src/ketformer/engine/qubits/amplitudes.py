"""Arithmetic on batches of state vectors.

They are real arrays, with each amplitude's two parts on the second axis and the batch last: that is what vector
units want, and it turns complex products into real matrix products.
"""

from collections.abc import Sequence
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Complex, Float, Inexact

Amplitudes = Float[Array, "amplitudes 2 *shape"]

contract = partial(jnp.einsum, precision="highest")  # a GPU's default, TF32, is too coarse for amplitudes


def from_complex(vectors: Inexact[Array, "*shape amplitudes"]) -> Amplitudes:
    return jnp.moveaxis(jnp.stack([vectors.real, vectors.imag]), -1, 0)


def to_complex(states: Amplitudes) -> Complex[Array, "*shape amplitudes"]:
    return jnp.moveaxis(lax.complex(states[:, 0], states[:, 1]), 0, -1)


def broadcast(states: Amplitudes, shape: tuple[int, ...]) -> Amplitudes:
    aligned = jnp.expand_dims(states, range(2, 4 + len(shape) - states.ndim))
    return jnp.broadcast_to(aligned, (*states.shape[:2], *shape))


def _along(axis: int, values: Sequence[float], like: Array) -> np.ndarray:
    return np.asarray(values, like.dtype).reshape(-1, *[1] * (like.ndim - axis - 1))


def times_i(states: Amplitudes) -> Amplitudes:
    return jnp.flip(states, 1) * _along(1, [-1, 1], states)


def inverse_root(square: Array) -> Array:
    """1 / sqrt(square), with a finite value and slope at 0."""
    return lax.rsqrt(square + jnp.finfo(square.dtype).eps ** 3)


def normalise(states: Amplitudes) -> Amplitudes:
    """A zero vector stays zero."""
    return states * inverse_root(jnp.sum(states * states, (0, 1)))


def encode(vectors: Inexact[Array, "*shape amplitudes"]) -> Amplitudes:
    """Normalise vectors of any magnitude. A zero vector becomes |0...0>."""
    states = from_complex(vectors)
    largest = lax.stop_gradient(jnp.abs(states).max((0, 1)))
    return normalise((states / jnp.where(largest > 0, largest, 1)).at[0, 0].add(largest == 0))


def inner(kets: Amplitudes, bras: Amplitudes) -> tuple[Float[Array, "... kets bras"], Float[Array, "... kets bras"]]:
    """The real and imaginary parts of <bra|ket>, for all pairs along the last axes."""
    real, imaginary = contract("ap...k,cap...b->c...kb", kets, jnp.stack([bras, times_i(bras)]))
    return real, imaginary


def weighted_sums(terms: Amplitudes, weights: Inexact[Array, "... sums terms"]) -> Amplitudes:
    sums = contract("ap...t,...st->ap...s", terms, weights.real)
    return sums + times_i(weighted_sums(terms, weights.imag)) if jnp.iscomplexobj(weights) else sums


def apply_pauli(states: Amplitudes, pauli: str) -> Amplitudes:
    for wire, letter in enumerate(pauli):
        split = states.reshape(2**wire, 2, -1)
        if letter in "YZ":
            split = split * _along(1, [1, -1], split)
        if letter in "XY":
            split = jnp.flip(split, 1)
        states = split.reshape(states.shape)
        if letter == "Y":
            states = times_i(states)
    return states


def pauli_elements(bras: Amplitudes, kets: Amplitudes, paulis: Sequence[str]) -> Float[Array, "*shape paulis"]:
    """Re <bra|P|ket> for each Pauli string P."""
    return jnp.stack([jnp.sum(bras * apply_pauli(kets, pauli), (0, 1)) for pauli in paulis], -1)


def outcome_elements(bras: Amplitudes, kets: Amplitudes, wires: Sequence[int]) -> Float[Array, "*shape outcomes"]:
    """Re <bra|k><k|ket> for each outcome k of `wires`, the first of which is k's most significant bit."""
    products = jnp.sum(bras * kets, 1)
    n_qubits, shape = len(products).bit_length() - 1, products.shape[1:]
    by_wire = jnp.moveaxis(products.reshape(*[2] * n_qubits, *shape), wires, range(len(wires)))
    return jnp.moveaxis(by_wire.reshape(2 ** len(wires), 2 ** (n_qubits - len(wires)), *shape).sum(1), 0, -1)
