"""Arithmetic on batches of state vectors.

They are real arrays, with each amplitude's two parts on the second axis and the batch last: that is what vector
units want, and it turns complex products into real matrix products.
"""

from collections.abc import Sequence
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Complex, Float, Inexact

Amplitudes = Float[Array, "amplitudes 2 *shape"]

FUSED_TERMS = 8  # up to here, XLA is faster with plain arithmetic that it can fuse than with a matrix product
_SMALL_PRODUCT = 2**11

contract = partial(jnp.einsum, precision="highest")  # a GPU's default, TF32, is too coarse for amplitudes


def from_complex(vectors: Inexact[Array, "*shape amplitudes"]) -> Amplitudes:
    return jnp.moveaxis(jnp.stack([vectors.real, vectors.imag]), -1, 0)


def to_complex(states: Amplitudes) -> Complex[Array, "*shape amplitudes"]:
    return jnp.moveaxis(lax.complex(states[:, 0], states[:, 1]), 0, -1)


def broadcast(states: Amplitudes, shape: tuple[int, ...]) -> Amplitudes:
    aligned = jnp.expand_dims(states, range(2, 4 + len(shape) - states.ndim))
    return jnp.broadcast_to(aligned, (*states.shape[:2], *shape))


def reverse_batch(states: Amplitudes) -> Amplitudes:
    """Kernels want a batch's first axis to run fastest, since that is the long one."""
    return states.transpose(0, 1, *range(states.ndim - 1, 1, -1))


def along(axis: int, values: Sequence[float], like: Array) -> np.ndarray:
    return np.asarray(values, like.dtype).reshape(-1, *[1] * (like.ndim - axis - 1))


def times_i(states: Amplitudes) -> Amplitudes:
    return jnp.flip(states, 1) * along(1, [-1, 1], states)


def times(states: Amplitudes, real: ArrayLike, imaginary: ArrayLike) -> Amplitudes:
    a, b = states[:, 0], states[:, 1]
    return jnp.stack([a * real - b * imaginary, a * imaginary + b * real], 1)


def inverse_root(square: Array) -> Array:
    """1 / sqrt(square), with a finite value and gradient at 0."""
    return lax.rsqrt(square + jnp.finfo(square.dtype).eps ** 3)


def normalise(states: Amplitudes) -> Amplitudes:
    """A zero vector stays zero."""
    return states * inverse_root(jnp.sum(states * states, (0, 1)))


def encode(vectors: Inexact[Array, "*shape amplitudes"]) -> Amplitudes:
    """Normalise vectors of any magnitude. A zero vector becomes |0...0>."""
    states = from_complex(vectors)
    largest = lax.stop_gradient(jnp.abs(states).max((0, 1)))
    return normalise((states / jnp.where(largest > 0, largest, 1)).at[0, 0].add(largest == 0))


def inner(kets: Amplitudes, bras: Amplitudes) -> list[Float[Array, "... kets bras"]]:
    """The real and imaginary parts of <bra|ket>, for all pairs along the last axes."""
    return [contract("ap...k,ap...b->...kb", kets, part) for part in (bras, times_i(bras))]


def real_inner(left: Float[Array, "... amplitudes 2 s"], right: Float[Array, "... amplitudes 2 t"]) -> Array:
    """Re <left_s|right_t>. XLA's matrix product takes microseconds to start, so small ones are plain sums."""
    left, right = (part.reshape(*part.shape[:-3], -1, part.shape[-1]).mT for part in (left, right))
    if left.size * right.shape[-2] > _SMALL_PRODUCT:
        return contract("...sa,...ta->...st", left, right)
    return jnp.sum(left[..., :, None, :] * right[..., None, :, :], -1)


def weighted_sums(terms: Amplitudes, weights: Inexact[Array, "... sums terms"]) -> Amplitudes:
    sums = contract("ap...t,...st->ap...s", terms, weights.real)
    return sums + times_i(weighted_sums(terms, weights.imag)) if jnp.iscomplexobj(weights) else sums
