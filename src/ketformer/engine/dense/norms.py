"""The CPU kernel for layer normalisation, of a row plus an update. It finds the statistics of LANES rows at once."""

import numpy as np
from jaxtyping import Array, ArrayLike

from ketformer.engine.native.launch import launch, share_out
from ketformer.engine.native.memory import Pointer, floats, kernel, skip
from ketformer.engine.native.simd import (
    LANES,
    clear,
    lane_numbers,
    lanes_of,
    load_some,
    square_root,
    store_some,
    where_less,
)
from ketformer.engine.native.transposes import totals

_SCRATCH = 2 * LANES + 2  # two sums for each row, and two vectors of statistics


@kernel
def forward_kernel(sizes: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes the rows, their updates if there are any, and epsilon. Gives the result, and each row's scale."""
    stop, width, has_update, is_rectified = min((chunk + 1) * sizes[1], sizes[0]), sizes[2], sizes[3], sizes[4]
    sums, squares, statistics = scratch, skip(scratch, LANES), skip(scratch, 2 * LANES)
    means, scales, share = lanes_of(statistics), lanes_of(skip(statistics, 1)), np.float32(1 / width)
    for first in range(chunk * sizes[1], stop, LANES):
        count, x = min(LANES, stop - first), skip(floats(buffers[0]), first * width)
        updates, y = skip(floats(buffers[1]), first * width), skip(floats(buffers[3]), first * width)
        clear(scratch, 2 * LANES)
        for at in range(0, width, LANES):
            for row in range(count):
                own = load_some(x, row * width + at, width - at)
                if has_update:
                    update = load_some(updates, row * width + at, width - at)
                    own += where_less(update, 0.0, 0.0, update) if is_rectified else update
                store_some(y, row * width + at, width - at, own)
                sums[row] += own
        statistics[0] = totals(sums) * share
        for at in range(0, width, LANES):
            for row in range(count):
                own = where_less(lane_numbers(), width - at, load_some(y, row * width + at, width - at) - means[row], 0)
                squares[row] += own * own
        statistics[1] = 1.0 / square_root(totals(squares) * share + floats(buffers[2])[0])
        store_some(floats(buffers[4]), first, count, statistics[1])
        for at in range(0, width, LANES):
            for row in range(count):
                own = load_some(y, row * width + at, width - at) - means[row]
                store_some(y, row * width + at, width - at, own * scales[row])


@kernel
def backward_kernel(sizes: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes the result, the scales, the result's gradient, and updates that were rectified. Gives the gradients of
    the rows and of such updates.
    """
    stop, width, is_rectified = min((chunk + 1) * sizes[1], sizes[0]), sizes[2], sizes[4]
    sums, products, statistics = scratch, skip(scratch, LANES), skip(scratch, 2 * LANES)
    means, alongs, share = lanes_of(statistics), lanes_of(skip(statistics, 1)), np.float32(1 / width)
    for first in range(chunk * sizes[1], stop, LANES):
        count, scales = min(LANES, stop - first), skip(floats(buffers[1]), first)
        y, d_y = skip(floats(buffers[0]), first * width), skip(floats(buffers[2]), first * width)
        updates, d_x = skip(floats(buffers[3]), first * width), skip(floats(buffers[4]), first * width)
        d_updates = skip(floats(buffers[5]), first * width)
        clear(scratch, 2 * LANES)
        for at in range(0, width, LANES):
            for row in range(count):
                own = load_some(d_y, row * width + at, width - at)
                sums[row] += own
                products[row] += own * load_some(y, row * width + at, width - at)
        statistics[0], statistics[1] = totals(sums) * share, totals(products) * share
        for at in range(0, width, LANES):
            for row in range(count):
                place, rest = row * width + at, width - at
                own = (load_some(d_y, place, rest) - means[row] - alongs[row] * load_some(y, place, rest)) * scales[row]
                store_some(d_x, place, rest, own)
                if is_rectified:
                    store_some(d_updates, place, rest, where_less(0.0, load_some(updates, place, rest), own, 0.0))


def _launch(is_backward: bool, has_update: bool, rectified: bool, rows: Array, *others: ArrayLike) -> list[Array]:
    n_rows, width = rows.shape
    per_chunk, n_chunks = share_out(-(-n_rows // LANES), 8 * (width + LANES))
    return launch(
        backward_kernel if is_backward else forward_kernel,
        [n_rows, per_chunk * LANES, width, has_update, rectified],
        [rows, *others],
        [rows.shape, (n_rows * rectified, width) if is_backward else (n_rows,)],
        n_chunks=n_chunks,
        scratch=_SCRATCH,
    )


def forward(epsilon: float, rectified: bool, rows: Array, *update: Array) -> list[Array]:
    added = update[0] if update else rows
    return _launch(False, bool(update), rectified, rows, added, np.array([epsilon], np.float32))


def backward(rectified: bool, *saved: Array) -> list[Array]:
    *inputs, result, scales, d_result = saved
    d_rows, d_update = _launch(True, False, rectified, result, scales, d_result, inputs[1] if rectified else result)
    return [d_rows, d_update if rectified else d_rows][: len(inputs)]
