"""The CPU kernel for layer normalisation."""

import numpy as np
from jaxtyping import Array, ArrayLike

from ketformer.engine.native.launch import launch, share_out
from ketformer.engine.native.memory import Pointer, floats, inlined, kernel, skip
from ketformer.engine.native.rows import dot
from ketformer.engine.native.simd import LANES, lanes_of, load, splat, store


@inlined
def _averager(scratch: Pointer, width: int) -> Pointer:
    """A row whose product with another is that row's mean."""
    for index in range(width // LANES + 1):
        scratch[index] = splat(1.0 / width)
    return lanes_of(scratch)


@inlined
def _combine(
    target: Pointer, a: Pointer, a_factor: float, b: Pointer, b_factor: float, shift: float, width: int
) -> None:
    whole = width & -LANES
    for at in range(0, whole, LANES):
        store(target, at, a_factor * load(a, at) + b_factor * load(b, at) + shift)
    for at in range(whole, width):
        target[at] = a_factor * a[at] + b_factor * b[at] + shift


@kernel
def forward_kernel(sizes: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes the rows and epsilon. It makes three passes, so that no row waits for its own sums."""
    width, rows = sizes[2], range(chunk * sizes[1], min((chunk + 1) * sizes[1], sizes[0]))
    averager, scales, zero, one = _averager(scratch, width), floats(buffers[3]), np.float32(0), np.float32(1)
    for row in rows:
        x = skip(floats(buffers[0]), row * width)
        _combine(skip(floats(buffers[2]), row * width), x, one, x, zero, -dot(x, averager, width), width)
    for row in rows:
        y = skip(floats(buffers[2]), row * width)
        scales[row] = one / np.sqrt(dot(y, y, width) * averager[0] + floats(buffers[1])[0])
    for row in rows:
        y = skip(floats(buffers[2]), row * width)
        _combine(y, y, scales[row], y, zero, zero, width)


@kernel
def backward_kernel(sizes: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    width = sizes[2]
    averager = _averager(scratch, width)
    for row in range(chunk * sizes[1], min((chunk + 1) * sizes[1], sizes[0])):
        y, scale, d_y = (
            skip(floats(buffers[0]), row * width),
            floats(buffers[1])[row],
            skip(floats(buffers[2]), row * width),
        )
        along, mean = dot(d_y, y, width) * averager[0], dot(d_y, averager, width)
        _combine(skip(floats(buffers[3]), row * width), d_y, scale, y, -scale * along, -scale * mean, width)


def _launch(is_backward: bool, rows: Array, *others: ArrayLike) -> list[Array]:
    n_rows, width = rows.shape
    per_chunk, n_chunks = share_out(n_rows, 20 + width // 2)
    return launch(
        backward_kernel if is_backward else forward_kernel,
        [n_rows, per_chunk, width],
        [rows, *others],
        [(n_rows, width)] if is_backward else [(n_rows, width), (n_rows,)],
        n_chunks=n_chunks,
        scratch=width // LANES + 1,
    )


def forward(epsilon: float, rows: Array) -> list[Array]:
    return _launch(False, rows, np.array([epsilon], np.float32))


def backward(_: Array, result: Array, scales: Array, d_result: Array) -> list[Array]:
    return _launch(True, result, scales, d_result)
