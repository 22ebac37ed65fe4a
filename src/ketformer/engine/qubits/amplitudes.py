"""Arithmetic on batches of state vectors.

They are real arrays, with each amplitude's two parts on the second axis and the batch last: that is what vector
units want, and it turns complex products into real matrix products.
"""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Complex, Float, Inexact

Amplitudes = Float[Array, "amplitudes 2 *shape"]

FUSED_TERMS = 8  # up to here, XLA is faster with plain arithmetic that it can fuse than with a matrix product
_SMALL_PRODUCT = 2**11
_SHORT_AXIS, _BLOCK = 2**10, 2**8  # amplitudes

contract = partial(jnp.einsum, precision="highest")  # a GPU's default, TF32, is too coarse for amplitudes


def contract_amplitudes(subscripts: str, *operands: Array) -> Array:
    """`contract`, where "a" is the axis of amplitudes. It comes first wherever it stands, and its length is 2 ** n.

    XLA's matrix product may add all its terms one by one, which loses digits. So a long axis is cut into blocks, whose
    results are added by a sum, which XLA does as a tree. That holds for the gradient's products too.
    """
    terms = subscripts.replace("->", ",").split(",")
    length = next(len(operand) for term, operand in zip(terms, operands, strict=False) if term[0] == "a")
    if length <= _SHORT_AXIS:
        return contract(subscripts, *operands)
    arrays = (*operands, jax.eval_shape(partial(contract, subscripts), *operands))
    long, short = (
        max(own.size for term, own in zip(terms, arrays, strict=True) if (term[0] == "a") == kind)
        for kind in (True, False)
    )
    n_blocks = min(length // _BLOCK, 1 << (long // max(short, 1) or 1).bit_length() - 1)  # memory at most doubles
    blocks = (
        own.reshape(n_blocks, length // n_blocks, *own.shape[1:])
        if term[0] == "a"
        else jnp.broadcast_to(own, (n_blocks, *own.shape))
        for term, own in zip(terms, operands, strict=False)
    )
    result = contract(f"z{',z'.join(terms[:-1])}->z{terms[-1]}", *blocks)
    return result.reshape(arrays[-1].shape) if terms[-1][0] == "a" else result.sum(0)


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
    return [contract_amplitudes("ap...k,ap...b->...kb", kets, part) for part in (bras, times_i(bras))]


def real_inner(left: Float[Array, "... amplitudes 2 s"], right: Float[Array, "... amplitudes 2 t"]) -> Array:
    """Re <left_s|right_t>. XLA's matrix product takes microseconds to start, so small ones are plain sums."""
    if left.shape[-3] > _SHORT_AXIS:
        return contract_amplitudes("a...ps,a...pt->...st", jnp.moveaxis(left, -3, 0), jnp.moveaxis(right, -3, 0))
    left, right = (part.reshape(*part.shape[:-3], -1, part.shape[-1]).mT for part in (left, right))
    if left.size * right.shape[-2] > _SMALL_PRODUCT:
        return contract("...sa,...ta->...st", left, right)
    return jnp.sum(left[..., :, None, :] * right[..., None, :, :], -1)


def weighted_sums(terms: Amplitudes, weights: Inexact[Array, "... sums terms"]) -> Amplitudes:
    sums = contract_amplitudes("ap...t,...st->ap...s", terms, weights.real)
    return sums + times_i(weighted_sums(terms, weights.imag)) if jnp.iscomplexobj(weights) else sums
