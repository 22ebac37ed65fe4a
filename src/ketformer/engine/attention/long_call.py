"""The kernel for long sequences as a JAX function with a gradient."""

import math
from functools import partial, reduce

import jax
import jax.numpy as jnp
from jaxtyping import Array

from ketformer.engine.attention import long_kernel as kernel
from ketformer.engine.attention.blocks import attend_in_blocks, matmul
from ketformer.engine.attention.masks import Mask
from ketformer.engine.native.gradients import with_backward
from ketformer.engine.native.launch import launch
from ketformer.engine.native.simd import LANES

_MIN_CHUNKS = 64, 16  # forward, and backward, where each needs its own copy of the queries' gradient


def _launch(backward: bool, causal: bool, symmetric: bool, *arrays: Array) -> list[Array]:
    (batch, n_queries, depth), (_, n_keys, width) = arrays[0].shape, arrays[2].shape
    n_parts = min(-(-_MIN_CHUNKS[backward] // batch), -(-(n_keys if backward else n_queries) // (4 * kernel.TILE)))
    n_strips = -(-depth // LANES) + symmetric * -(-width // LANES) + 1
    sizes = kernel.Sizes(n_queries, n_keys, depth, width, causal, n_parts, symmetric, n_strips)
    gradients = [(batch, n_parts, n_strips, n_queries, LANES), *(array.shape for array in arrays[1:4])]
    return launch(
        kernel.backward if backward else kernel.forward,
        sizes,
        arrays,
        gradients if backward else [(batch, n_queries, width), (batch, n_queries), (batch, n_queries)],
        n_chunks=batch * n_parts,
        scratch=kernel.scratch_size(sizes, backward),
    )


def _plain(causal: bool, queries: Array, keys: Array, values: Array, bias: Array) -> Array:
    def weigh(queries: Array, _: Array | int, allowed: Array | None) -> Array:
        return jax.nn.softmax(math.log(2) * (matmul(queries, keys.mT) + bias[:, None]), where=allowed)

    return attend_in_blocks(weigh, queries, keys, values, Mask(bias[:, None] > -jnp.inf, causal))


def _forward(causal: bool, symmetric: bool, *arrays: Array) -> tuple[Array, ...]:
    mixed, peaks, sums = _launch(False, causal, symmetric, *arrays)
    sums = jnp.where(sums == 0, 1, sums)[..., None]
    return mixed / sums, peaks, sums


def _backward(causal: bool, symmetric: bool, *saved: Array) -> tuple[Array, ...]:
    *inputs, output, peaks, sums, d_output = saved
    arrays = *inputs, peaks
    d_mixed = d_output / sums
    parts, d_keys, d_values, d_bias = _launch(True, causal, symmetric, *arrays, d_mixed, jnp.sum(d_mixed * output, -1))
    by_query, depth = (
        reduce(jnp.add, jnp.unstack(parts, axis=1)).swapaxes(1, 2).reshape(*output.shape[:2], -1),
        d_keys.shape[-1],
    )
    if symmetric:
        d_values += by_query[..., depth + -depth % LANES :][..., : output.shape[-1]]
        d_bias += by_query[..., -LANES:].sum(-1)
    return math.log(2) * by_query[..., :depth], math.log(2) * d_keys, d_values, math.log(2) * d_bias


def attend(causal: bool, symmetric: bool, queries: Array, keys: Array, values: Array, bias: Array) -> Array:
    """Arrays are (batch, tokens, features), and the bias is (batch, 1, keys)."""
    return with_backward(
        partial(_forward, causal, symmetric),
        partial(_backward, causal, symmetric),
        *(queries, keys / math.log(2), values, bias[:, 0] / math.log(2)),
        plain=partial(_plain, causal),
    )
