"""The kernel for a batch of short sequences as a JAX function with a gradient, and the sizes that suit it."""

import math
from functools import partial
from itertools import accumulate

import jax
import jax.numpy as jnp
from jaxtyping import Array

from ketformer.engine.attention import batch_kernel as kernel
from ketformer.engine.attention.blocks import matmul
from ketformer.engine.attention.expansion import centre_shares, expanded
from ketformer.engine.attention.masks import Mask
from ketformer.engine.native.gradients import with_kernels
from ketformer.engine.native.launch import launch, share_out
from ketformer.engine.native.simd import LANES

_FEW = 12  # with fewer queries or keys, most of the long kernel's lanes would be empty
_FILLED = 8  # sequences that are enough to fill the lanes
_CACHED, _LARGEST = 2**13, 2**16  # numbers in one of a sequence's arrays
_MOST_QUERIES = 4096  # the gradients of more would lose digits


def _scratch(s: kernel.Sizes, backward: bool) -> kernel.Parts:
    """The length of each part, with a vector to spare in each row."""
    tokens = s.n_queries * (s.query_row + 1), s.n_keys * (s.key_row + 1), s.n_keys * (s.value_row + 1)
    mapped, block = bool(s.n_metrics) * max(s.n_keys * (s.depth + 1), s.key_row), kernel.BLOCK * (s.n_keys + 1)
    outputs, mask = s.n_queries * (s.n_heads * s.width + 1), s.mask_rows * (s.n_keys + 1)
    gradients = (backward * own for own in (block, *tokens, mapped, s.n_keys, LANES * s.depth))
    zeros = max(s.n_keys, s.depth, s.width)
    return kernel.Parts(zeros, LANES, *tokens, outputs, mask, mapped, s.n_keys, block, *gradients)


def _launch(n_heads: int, causal: bool, *arrays: Array) -> list[Array]:
    queries, keys, values, mask, _, metrics, *d_output = arrays
    (batch, n_queries, _, depth), (_, n_keys, _, width), n_groups = queries.shape, values.shape, -(-len(keys) // LANES)
    rows = [math.prod(own.shape[2:]) for own in (queries, keys, values)]
    cycles = n_heads * n_keys * (n_queries * (depth + width + 20) + bool(len(metrics)) * depth**2) / 2
    per_chunk, n_chunks = share_out(n_groups, (cycles + 4 * n_keys * sum(rows)) * (3 if d_output else 1))
    counts = batch, per_chunk * LANES, n_heads, n_queries, n_keys, depth, width
    sizes = kernel.Sizes._make([*counts, *rows, len(metrics), mask.shape[1], causal])
    *starts, scratch = accumulate(_scratch(sizes, bool(d_output)), initial=0)
    d_metrics = n_groups * bool(len(metrics)), n_heads, depth + -depth % LANES, depth
    return launch(
        kernel.backward if d_output else kernel.forward,
        [*sizes, *starts],
        arrays,
        [queries.shape, keys.shape, values.shape, d_metrics] if d_output else [(batch, n_queries, n_heads, width)],
        n_chunks=n_chunks,
        scratch=scratch,
    )


def _backward(n_heads: int, causal: bool, *saved: Array) -> tuple[Array, ...]:
    *inputs, _, d_output = saved
    *gradients, parts = _launch(n_heads, causal, *inputs, d_output)
    mask, shares, metrics = inputs[3:]
    d_metrics = parts[:, :, : parts.shape[-1]].sum(0 if len(metrics) > 1 else (0, 1))
    return *gradients, jnp.zeros_like(mask), jnp.zeros_like(shares), jnp.broadcast_to(d_metrics, metrics.shape)


def _plain(n_heads: int, causal: bool, *arrays: Array) -> tuple[Array]:
    (queries, keys, values), (mask, shares, metrics) = (own.swapaxes(1, 2) for own in arrays[:3]), arrays[3:]
    bias = jnp.zeros_like(keys[..., 0])
    if len(metrics):
        queries, keys, bias = expanded(metrics, queries, keys, shares[:, None])
    limits = Mask(mask[:, None] == 0 if mask.size else None, causal)
    allowed = limits.rows(jnp.arange(queries.shape[2]), keys.shape[2])
    mixed = matmul(jax.nn.softmax(matmul(queries, keys.mT) + bias[:, :, None], where=allowed), values).swapaxes(1, 2)
    return (jnp.broadcast_to(mixed, (*mixed.shape[:2], n_heads, mixed.shape[3])),)


def _has_heads(array: Array) -> bool:
    return array.ndim > 2 and array.shape[-3] > 1


def _suits(batch: int, n_heads: int, queries: Array, keys: Array, values: Array, mask: Mask) -> bool:
    """Where the long kernel is good too, this one must fill its lanes and stay in the cache."""
    n_queries, n_keys = queries.shape[-2], keys.shape[-2]
    depths = (own.shape[-2] * own.shape[-1] * (n_heads if _has_heads(own) else 1) for own in (queries, keys, values))
    largest = max(*depths, n_queries * n_heads * values.shape[-1], 0 if mask.is_by_key else n_queries * n_keys)
    if min(n_queries, n_keys) < _FEW or not mask.is_by_key:
        return largest <= _LARGEST and n_queries <= _MOST_QUERIES
    return batch >= _FILLED and max(largest, n_queries * n_keys // 2) <= _CACHED


def attend(queries: Array, keys: Array, values: Array, mask: Mask, metric: Array | None = None) -> Array | None:
    """Softmax attention, or with a metric, Gaussian attention. The result is None if the kernel does not suit."""
    given = [own for own in (queries, keys, values, mask.allowed, metric) if own is not None]
    shape, depth = jnp.broadcast_shapes(*(own.shape[:-2] for own in given)), keys.shape[-1]
    # The last leading axis may stay apart as heads, which then share what is the same for all. Or it joins the batch.
    outer, n_heads = shape[:-1], math.prod(shape[-1:])
    can_stay = math.prod(outer) >= _FILLED and not (mask.allowed is not None and _has_heads(mask.allowed))
    if not (can_stay and _suits(math.prod(outer), n_heads, queries, keys, values, mask)):
        outer, n_heads = shape, 1
        if not _suits(math.prod(outer), n_heads, queries, keys, values, mask):
            return None
    if metric is not None and metric.size > (n_heads if _has_heads(metric) else 1) * depth**2:
        return None  # it varies within the batch

    def batched(array: Array, heads: int = 1) -> Array:
        """Of shape (batch, rows, heads, columns). XLA cancels the transposition against the one that split heads."""
        heads = n_heads if _has_heads(array) else heads
        array = jnp.broadcast_to(array, (*outer, *[heads][: len(shape) - len(outer)], *array.shape[-2:]))
        return array.reshape(math.prod(outer), heads, *array.shape[-2:]).swapaxes(1, 2)

    none = jnp.zeros((0, keys.shape[-2]), keys.dtype)
    hidden = none if mask.allowed is None else jnp.where(mask.allowed, 0, -jnp.inf).astype(keys.dtype)
    shares, metrics = (none, none.reshape(0, depth, depth)) if metric is None else (centre_shares(keys, mask), metric)
    heads = n_heads if metric is not None and (_has_heads(queries) or _has_heads(keys)) else 1  # for one centre each
    output = with_kernels(
        partial(_plain, n_heads, mask.causal),
        partial(_launch, n_heads, mask.causal),
        partial(_backward, n_heads, mask.causal),
        *(batched(queries, heads), batched(keys, heads), batched(values)),
        *(batched(hidden)[:, :, 0], batched(shares)[:, :, 0], metrics.reshape(metrics.size // depth**2, depth, depth)),
    )
    return output.swapaxes(1, 2).reshape(*shape, queries.shape[-2], values.shape[-1])
