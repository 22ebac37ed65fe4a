"""Each layer as JAX computes it, and when its kernel takes over."""

import math
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from ketformer.engine.native import MAX_ROW, runs_kernels
from ketformer.engine.native.gradients import with_kernels

_NORM_EPSILON = 1e-5
_LARGEST_MATRIX = 256 * 256  # past this, XLA's matrix product is faster


def _products(x: Float[Array, "rows groups inputs"], weights: Array, bias: Array) -> tuple[Array]:
    return (jnp.einsum("rgi,gio->rgo", x, weights, precision="highest") + bias,)


def linear(
    x: Float[Array, "... inputs"],
    weights: Float[Array, "*groups inputs outputs"],
    bias: Float[ArrayLike, "... outputs"] = 0.0,
) -> Float[Array, "... outputs"]:
    """`x @ weights + bias`. With a stack of matrices, each index along x's last axis but one has its own."""
    if x.shape[1 - weights.ndim :] != weights.shape[:-1]:
        raise ValueError(f"Expected an array whose last axes are {weights.shape[:-1]}, but got shape {x.shape}.")
    if jnp.ndim(bias) >= weights.ndim:  # the kernel adds one row for each matrix
        return linear(x, weights) + bias
    stack = jnp.reshape(weights, (math.prod(weights.shape[:-2]), *weights.shape[-2:]))
    rows = jnp.reshape(x, (math.prod(x.shape[: 1 - weights.ndim]), *stack.shape[:2]))
    shifts = (jnp.zeros_like(weights, shape=weights.shape[:-2] + weights.shape[-1:]) + bias).reshape(stack.shape[::2])
    if runs_kernels(rows, stack, shifts) and rows.size and 0 < stack[0].size <= _LARGEST_MATRIX:
        from ketformer.engine.dense.products import backward, forward

        products = with_kernels(_products, forward, backward, rows, stack, shifts)
    else:
        (products,) = _products(rows, stack, shifts)
    return products.reshape(*x.shape[:-1], weights.shape[-1])


def product(x: Float[Array, "... rows inputs"], matrices: Float[Array, "... inputs outputs"]) -> Array:
    """`x @ matrices`, with leading axes that broadcast."""
    if math.prod(matrices.shape[:-2]) > 1 or matrices.ndim > x.ndim:
        return jnp.matmul(x, matrices, precision="highest")
    return linear(x, matrices.reshape(matrices.shape[-2:]))


def _standardised(rectified: bool, rows: Float[Array, "rows width"], *update: Array) -> tuple[Array, Array]:
    rows = sum(map(jax.nn.relu, update) if rectified else update, rows)
    centred = rows - rows.mean(1, keepdims=True)
    scales = lax.rsqrt((centred * centred).mean(1) + _NORM_EPSILON)
    return centred * scales[:, None], scales


def normalised(
    x: Float[Array, "... width"], update: Float[Array, "... width"] | None = None, *, rectified: bool = False
) -> Float[Array, "... width"]:
    """Layer normalisation, without a gain or a bias, of x, of `x + update`, or of `x + relu(update)` if `rectified`."""
    terms = jnp.broadcast_arrays(x, *([] if update is None else [update]))
    shape, rectified = terms[0].shape, rectified and update is not None
    rows, plain = [own.reshape(math.prod(shape[:-1]), shape[-1]) for own in terms], partial(_standardised, rectified)
    if runs_kernels(*rows) and rows[0].size and shape[-1] <= MAX_ROW:
        from ketformer.engine.dense.norms import backward, forward

        passes = partial(forward, _NORM_EPSILON, rectified), partial(backward, rectified)
        return with_kernels(plain, *passes, *rows).reshape(shape)
    return plain(*rows)[0].reshape(shape)
