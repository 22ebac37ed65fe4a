"""Each layer as JAX computes it, and when its kernel takes over."""

import math
from functools import partial

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from ketformer.engine.native import MAX_ROW, runs_kernels
from ketformer.engine.native.gradients import with_kernels

_NORM_EPSILON = 1e-5
_LARGEST_MATRIX = 64 * 64  # past this, XLA's matrix product is faster


def _products(x: Float[Array, "rows groups inputs"], weights: Float[Array, "groups inputs outputs"]) -> tuple[Array]:
    return (jnp.einsum("rgi,gio->rgo", x, weights, precision="highest"),)


def linear(
    x: Float[Array, "... inputs"], weights: Float[Array, "*groups inputs outputs"]
) -> Float[Array, "... outputs"]:
    """`x @ weights`. With a stack of matrices, each index along x's last axis but one has its own."""
    if x.shape[1 - weights.ndim :] != weights.shape[:-1]:
        raise ValueError(f"Expected an array whose last axes are {weights.shape[:-1]}, but got shape {x.shape}.")
    stack = jnp.reshape(weights, (math.prod(weights.shape[:-2]), *weights.shape[-2:]))
    rows = jnp.reshape(x, (math.prod(x.shape[: 1 - weights.ndim]), *stack.shape[:2]))
    if runs_kernels(rows, stack) and rows.size and 0 < stack[0].size <= _LARGEST_MATRIX:
        from ketformer.engine.dense.products import backward, forward

        products = with_kernels(_products, forward, backward, rows, stack)
    else:
        (products,) = _products(rows, stack)
    return products.reshape(*x.shape[:-1], weights.shape[-1])


def product(x: Float[Array, "... rows inputs"], matrices: Float[Array, "... inputs outputs"]) -> Array:
    """`x @ matrices`, with leading axes that broadcast."""
    if math.prod(matrices.shape[:-2]) > 1 or matrices.ndim > x.ndim:
        return jnp.matmul(x, matrices, precision="highest")
    return linear(x, matrices.reshape(matrices.shape[-2:]))


def _standardised(rows: Float[Array, "rows width"]) -> tuple[Array, Array]:
    centred = rows - rows.mean(1, keepdims=True)
    scales = lax.rsqrt((centred * centred).mean(1) + _NORM_EPSILON)
    return centred * scales[:, None], scales


def normalised(x: Float[Array, "... width"]) -> Float[Array, "... width"]:
    """Layer normalisation, without a gain or a bias."""
    rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    if runs_kernels(rows) and rows.size and rows.shape[1] <= MAX_ROW:
        from ketformer.engine.dense.norms import backward, forward

        return with_kernels(_standardised, partial(forward, _NORM_EPSILON), backward, rows).reshape(x.shape)
    return _standardised(rows)[0].reshape(x.shape)
