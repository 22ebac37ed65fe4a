"""The CPU kernel for a small matrix times many rows. The lanes hold a strip of the matrix's columns."""

from jaxtyping import Array

from ketformer.engine.native.launch import launch, share_out
from ketformer.engine.native.memory import Pointer, floats, kernel, skip
from ketformer.engine.native.products import add_product
from ketformer.engine.native.simd import LANES, clear, lanes_of
from ketformer.engine.native.strips import read_columns, read_strip, write_columns, write_strip
from ketformer.engine.native.sums import TERMS, add_all, carry_all

_BLOCK = 64  # rows at a time


@kernel
def _multiply(
    result: Pointer, x: Pointer, strips: Pointer, block: Pointer, n_rows: int, n_groups: int, n_in: int, n_out: int
) -> None:
    """One group's rows, times its matrix, which is given strip by strip."""
    for first in range(0, n_rows, _BLOCK):
        count = min(_BLOCK, n_rows - first)
        for column in range(0, n_out, LANES):
            clear(block, count)
            add_product(
                block,
                skip(x, first * n_groups * n_in),
                n_groups * n_in,
                1,
                skip(strips, column // LANES * n_in),
                count,
                n_in,
            )
            write_strip(skip(result, first * n_groups * n_out + column), block, count, n_groups * n_out, n_out - column)


@kernel
def forward_kernel(sizes: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    first, n_groups, n_in, n_out = chunk * sizes[1], sizes[2], sizes[3], sizes[4]
    n_rows, strips = min(sizes[1], sizes[0] - first), skip(scratch, _BLOCK)
    for group in range(n_groups):
        at, weights = first * n_groups + group, skip(floats(buffers[1]), group * n_in * n_out)
        for column in range(0, n_out, LANES):
            read_columns(skip(strips, column // LANES * n_in), weights, n_in, n_out, column)
        x, result = skip(floats(buffers[0]), at * n_in), skip(floats(buffers[2]), at * n_out)
        _multiply(result, x, strips, scratch, n_rows, n_groups, n_in, n_out)


@kernel
def backward_kernel(sizes: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """The matrices' gradient gets a part for each chunk."""
    first, n_groups, n_in, n_out = chunk * sizes[1], sizes[2], sizes[3], sizes[4]
    n_rows, strips = min(sizes[1], sizes[0] - first), skip(scratch, _BLOCK)
    n_wholes = n_in if n_rows > TERMS else 0
    for group in range(n_groups):
        at, weights = first * n_groups + group, skip(floats(buffers[1]), group * n_in * n_out)
        x, d_result = skip(floats(buffers[0]), at * n_in), skip(floats(buffers[2]), at * n_out)
        clear(strips, (n_in + LANES - 1) // LANES * n_out)
        for row in range(n_in):  # the transposed matrix
            strip = skip(lanes_of(skip(strips, row // LANES * n_out)), row % LANES)
            for column in range(n_out):
                strip[column * LANES] = weights[row * n_out + column]
        _multiply(skip(floats(buffers[3]), at * n_in), d_result, strips, scratch, n_rows, n_groups, n_out, n_in)
        for column in range(0, n_out, LANES):
            clear(strips, n_in + n_wholes)
            for block in range(0, n_rows, _BLOCK):
                count = min(_BLOCK, n_rows - block)
                read_strip(
                    scratch, skip(d_result, block * n_groups * n_out + column), count, n_groups * n_out, n_out - column
                )
                add_product(strips, skip(x, block * n_groups * n_in), 1, n_groups * n_in, scratch, n_in, count)
                if n_wholes and (block + _BLOCK) % TERMS == 0:
                    carry_all(skip(strips, n_in), strips, n_in)
            add_all(strips, skip(strips, n_in), n_wholes)
            d_weights = skip(floats(buffers[4]), (chunk * n_groups + group) * n_in * n_out)
            write_columns(d_weights, strips, n_in, n_out, column)


def _launch(x: Array, weights: Array, *d_result: Array) -> list[Array]:
    (n_groups, n_in, n_out), n_rows = weights.shape, len(x)
    per_chunk, n_chunks = share_out(n_rows, weights.size * (1 + len(d_result)) / LANES / 2)
    return launch(
        backward_kernel if d_result else forward_kernel,
        [n_rows, per_chunk, n_groups, n_in, n_out],
        [x, weights, *d_result],
        [x.shape, (n_chunks, *weights.shape)] if d_result else [(n_rows, n_groups, n_out)],
        n_chunks=n_chunks,
        scratch=_BLOCK + n_in + (n_in + LANES) * (n_out + LANES) // LANES,
    )


def forward(x: Array, weights: Array) -> list[Array]:
    return _launch(x, weights)


def backward(x: Array, weights: Array, _: Array, d_result: Array) -> tuple[Array, Array]:
    d_x, parts = _launch(x, weights, d_result)
    return d_x, parts.sum(0)
