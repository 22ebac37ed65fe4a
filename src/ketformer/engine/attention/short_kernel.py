"""The CPU kernel for softmax attention with few queries or few keys. The lanes run along a token's features."""

import math

import numpy as np
from jaxtyping import Array

from ketformer.engine.native.functions import exp2
from ketformer.engine.native.launch import launch, share_out
from ketformer.engine.native.memory import Pointer, floats, kernel, skip
from ketformer.engine.native.rows import dot, mix
from ketformer.engine.native.simd import LANES, lanes_of, splat

_LOWEST = np.float32(-3e38)  # finite, so that a row of masked keys gives 0 and not NaN
_LOG2_E = 1 / math.log(2)


@kernel
def forward_kernel(sizes: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes queries, keys, values and a bias for each pair. Gives the output and the weights."""
    n_queries, n_keys, depth, width = sizes[2], sizes[3], sizes[4], sizes[5]
    first, stop, logits = chunk * sizes[1], min((chunk + 1) * sizes[1], sizes[0]), lanes_of(scratch)
    n_vectors = (stop - first) * n_queries * n_keys // LANES + 1
    scratch[n_vectors - 1] = splat(0.0)
    for sequence in range(first, stop):
        keys = skip(floats(buffers[1]), sequence * n_keys * depth)
        for row in range(sequence * n_queries, (sequence + 1) * n_queries):
            query, bias = skip(floats(buffers[0]), row * depth), skip(floats(buffers[3]), row * n_keys)
            own, peak = skip(logits, (row - first * n_queries) * n_keys), _LOWEST
            for key in range(n_keys):
                own[key] = dot(query, skip(keys, key * depth), depth) + bias[key]
                peak = max(peak, own[key])
            for key in range(n_keys):
                own[key] -= peak
    for index in range(n_vectors):
        scratch[index] = exp2(scratch[index] * _LOG2_E)
    for sequence in range(first, stop):
        values = skip(floats(buffers[2]), sequence * n_keys * width)
        for row in range(sequence * n_queries, (sequence + 1) * n_queries):
            own, weights = skip(logits, (row - first * n_queries) * n_keys), skip(floats(buffers[5]), row * n_keys)
            added = 1e-30  # in float64, since there may be many keys
            for key in range(n_keys):
                added += own[key]
            for key in range(n_keys):
                weights[key] = own[key] / np.float32(added)
            mix(skip(floats(buffers[4]), row * width), weights, 1, values, n_keys, width)


@kernel
def backward_kernel(sizes: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes queries, keys, values, weights and the output's gradient. Gives the forward inputs' gradients."""
    n_queries, n_keys, depth, width = sizes[2], sizes[3], sizes[4], sizes[5]
    for sequence in range(chunk * sizes[1], min((chunk + 1) * sizes[1], sizes[0])):
        at_query, at_key = sequence * n_queries, sequence * n_keys
        queries, d_output = skip(floats(buffers[0]), at_query * depth), skip(floats(buffers[4]), at_query * width)
        keys, values = skip(floats(buffers[1]), at_key * depth), skip(floats(buffers[2]), at_key * width)
        weights, gradients = skip(floats(buffers[3]), at_query * n_keys), skip(floats(buffers[8]), at_query * n_keys)
        for query in range(n_queries):
            own_weights, own, mean = skip(weights, query * n_keys), skip(gradients, query * n_keys), 0.0
            for key in range(n_keys):
                own[key] = dot(skip(d_output, query * width), skip(values, key * width), width)
                mean += own[key] * own_weights[key]
            for key in range(n_keys):
                own[key] = (own[key] - np.float32(mean)) * own_weights[key]
        for query in range(n_queries):
            mix(
                skip(floats(buffers[5]), (at_query + query) * depth),
                skip(gradients, query * n_keys),
                1,
                keys,
                n_keys,
                depth,
            )
        for key in range(n_keys):
            mix(
                skip(floats(buffers[6]), (at_key + key) * depth),
                skip(gradients, key),
                n_keys,
                queries,
                n_queries,
                depth,
            )
            mix(
                skip(floats(buffers[7]), (at_key + key) * width), skip(weights, key), n_keys, d_output, n_queries, width
            )


def _launch(queries: Array, keys: Array, values: Array, by_pair: Array, *d_output: Array) -> list[Array]:
    (batch, n_queries, depth), (_, n_keys, width) = queries.shape, values.shape
    per_chunk, n_chunks = share_out(batch, n_queries * n_keys * (12 + (depth + width) // 4))
    inputs = queries, keys, values, by_pair
    return launch(
        backward_kernel if d_output else forward_kernel,
        [batch, per_chunk, n_queries, n_keys, depth, width],
        [*inputs, *d_output],
        [array.shape for array in inputs] if d_output else [(batch, n_queries, width), by_pair.shape],
        n_chunks=n_chunks,
        scratch=0 if d_output else per_chunk * n_queries * n_keys // LANES + 1,
    )


def forward(queries: Array, keys: Array, values: Array, bias: Array) -> list[Array]:
    return _launch(queries, keys, values, bias)


def backward(
    queries: Array, keys: Array, values: Array, _: Array, __: Array, weights: Array, d_output: Array
) -> list[Array]:
    return _launch(queries, keys, values, weights, d_output)
