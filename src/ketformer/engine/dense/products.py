"""The CPU kernel for a small matrix times many rows. The lanes run along a row of the result."""

import jax.numpy as jnp
from jaxtyping import Array

from ketformer.engine.native.launch import launch, share_out
from ketformer.engine.native.memory import Pointer, floats, kernel, skip
from ketformer.engine.native.simd import LANES, clear, lanes_of, splat, vectors
from ketformer.engine.native.tiles import multiplier
from ketformer.engine.native.transposes import padded, to_lanes

_SMALL = 2**16  # multiply-adds
_BLOCK = 64  # rows at a time, which stay in the cache while each group takes its turn
_multiply = multiplier("floats", "vectors")


@kernel
def forward_kernel(sizes: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes rows, matrices and biases."""
    stop, n_groups, n_in, n_out = min((chunk + 1) * sizes[1], sizes[0]), sizes[2], sizes[3], sizes[4] // LANES
    for first in range(chunk * sizes[1], stop, _BLOCK):
        for group in range(n_groups):
            at = first * n_groups + group
            x = skip(floats(buffers[0]), at * n_in), n_groups * n_in, 1
            weights = skip(vectors(buffers[1]), group * n_in * n_out), n_out, 1
            bias, result = skip(vectors(buffers[2]), group * n_out), skip(vectors(buffers[3]), at * n_out)
            _multiply((result, n_groups * n_out), (bias, 0), x, weights, min(_BLOCK, stop - first), n_out, n_in)


@kernel
def backward_kernel(sizes: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes rows, matrices and the result's gradient. Gives the rows' gradient, padded to whole vectors, or for each
    chunk a part of the matrices' gradient and of the biases', or both.
    """
    first, n_groups, n_in, width = chunk * sizes[1], sizes[2], sizes[3], sizes[4]
    n_rows, n_strips, n_out = min(sizes[1], sizes[0] - first), (n_in + LANES - 1) // LANES, width // LANES
    one, spare, zeros = scratch, skip(scratch, 1), (skip(scratch, 1 + LANES), 0)
    transposed, step = skip(zeros[0], n_strips + n_out), padded(width)
    one[0] = splat(1.0)
    clear(zeros[0], n_strips + n_out)
    for group in range(n_groups):
        at, part = first * n_groups + group, chunk * n_groups + group
        if sizes[5]:
            for row in range(0, n_in, LANES):
                weights = skip(floats(buffers[1]), (group * n_in + row) * width)
                to_lanes(skip(transposed, row // LANES * step), weights, min(LANES, n_in - row), 1, width, spare)
            d_x = skip(vectors(buffers[3]), at * n_strips), n_groups * n_strips
            d_result = skip(floats(buffers[2]), at * width), n_groups * width, 1
            _multiply(d_x, zeros, d_result, (transposed, 1, step), n_rows, n_strips, width)
        if sizes[6]:
            x = skip(floats(buffers[0]), at * n_in), 1, n_groups * n_in
            d_rows = skip(vectors(buffers[2]), at * n_out), n_groups * n_out, 1
            _multiply((skip(vectors(buffers[4]), part * n_in * n_out), n_out), zeros, x, d_rows, n_in, n_out, n_rows)
            _multiply(
                (skip(vectors(buffers[5]), part * n_out), 0), zeros, (lanes_of(one), 0, 0), d_rows, 1, n_out, n_rows
            )


def _whole_vectors(*arrays: Array) -> list[Array]:
    return [jnp.pad(own, [(0, 0)] * (own.ndim - 1) + [(0, -own.shape[-1] % LANES)]) for own in arrays]


def forward(x: Array, weights: Array, bias: Array) -> list[Array]:
    wide = _whole_vectors(weights, bias)
    per_chunk, n_chunks = share_out(len(x), wide[0].size / LANES / 2)
    sizes, shape = [len(x), per_chunk, *wide[0].shape], (len(x), *wide[1].shape)
    (result,) = launch(forward_kernel, sizes, [x, *wide], [shape], n_chunks=n_chunks, scratch=0)
    return [result[..., : bias.shape[-1]]]


def backward(x: Array, weights: Array, bias: Array, _: Array, d_result: Array) -> tuple[Array, ...]:
    wide = _whole_vectors(weights, d_result)
    (n_groups, n_in, width), n_strips = wide[0].shape, -(-x.shape[-1] // LANES)
    # A chunk has enough rows to pay for transposing the matrix, and for its part of the gradient.
    per_chunk, n_chunks = share_out(-(-len(x) // _BLOCK), _BLOCK * wide[0].size / LANES)

    def gradients(of_rows: bool, of_weights: bool) -> list[Array]:
        n_rows, n_parts = len(x) * of_rows, n_chunks * of_weights
        return launch(
            backward_kernel,
            [len(x), per_chunk * _BLOCK, n_groups, n_in, width, of_rows, of_weights],
            [x, *wide],
            [(n_rows, n_groups, n_strips * LANES), (n_parts, n_groups, n_in, width), (n_parts, n_groups, width)],
            n_chunks=n_chunks,
            scratch=1 + LANES + width // LANES + n_strips * (width + 2),
        )

    if len(x) * wide[0].size <= _SMALL:
        d_x, *parts = gradients(True, True)
    else:  # XLA can run two calls at once, or drop one that is unused, as the gradient of a model's input is
        d_x, parts = gradients(True, False)[0], gradients(False, True)[1:]
    return d_x[..., :n_in], *(own.sum(0)[..., : bias.shape[-1]] for own in parts)
