"""The CPU kernel for long softmax attention, with logits in base 2. Scores exist only a cached block at a time.

Forward, the lanes hold a tile of queries and the keys stream past. Backward, they hold a tile of keys.
"""

from typing import NamedTuple

from ketformer.engine.native.memory import Pointer, floats, inlined, kernel, skip
from ketformer.engine.native.products import WIDE, add_product, wide_product
from ketformer.engine.native.simd import LANES, clear, exp2, lane_numbers, lanes_of, splat, store, where_less

TILE, BLOCK = WIDE * LANES, 64  # tokens in the lanes, and tokens that stream past between two passes
_LOWEST = -3e38  # finite, so that a row of masked keys gives 0 and not NaN
_MASKED = float("-inf")


class Sizes(NamedTuple):
    n_queries: int
    n_keys: int
    depth: int
    width: int
    causal: int
    n_parts: int  # chunks for each sequence, which take its tiles in turn


def scratch_size(sizes: Sizes, backward: bool) -> int:
    tiles = WIDE * (2 * sizes.depth + 2 * sizes.width + 2 * BLOCK + 2)
    return tiles + backward * -(-sizes.depth // LANES) * (TILE + sizes.n_queries)


@kernel
def _read_tile(tile: Pointer, rows: Pointer, count: int, width: int) -> None:
    """Put each of `count` rows in a lane."""
    clear(tile, WIDE * width)
    for row in range(count):
        for column in range(width):
            lanes_of(tile)[column * TILE + row] = rows[row * width + column]


@kernel
def _write_tile(rows: Pointer, tile: Pointer, count: int, width: int) -> None:
    for row in range(count):
        for column in range(width):
            rows[row * width + column] = lanes_of(tile)[column * TILE + row]


@inlined
def _hide_later(logits: Pointer, count: int, lead: int, sign: float) -> None:
    """Mask the entries where sign * (lead + lane - row) is negative."""
    for row in range(count):
        for part in range(WIDE):
            distance = (lane_numbers() + (lead + part * LANES - row)) * sign
            logits[WIDE * row + part] = where_less(distance, 0.0, _MASKED, logits[WIDE * row + part])


@inlined
def _exponentiate(
    logits: Pointer, bias: Pointer, count: int, peaks: Pointer, sums: Pointer, mixed: Pointer, width: int
) -> None:
    """Turn a block's logits into weights relative to the highest so far, and rescale what came before to match."""
    for part in range(WIDE):
        own, peak = skip(logits, part), peaks[part]
        for key in range(count):
            logit = own[WIDE * key] + bias[key]
            own[WIDE * key], peak = logit, where_less(logit, peak, peak, logit)
        shrink, added = exp2(peaks[part] - peak), splat(0.0)
        for key in range(count):
            weight = exp2(own[WIDE * key] - peak)
            own[WIDE * key], added = weight, added + weight
        peaks[part], sums[part] = peak, sums[part] * shrink + added
        for column in range(width):
            mixed[WIDE * column + part] *= shrink


@kernel
def forward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes queries, keys, values and bias. Gives each query's unnormalised mix, peak logit and sum of weights."""
    n_queries, n_keys, depth, width, causal, n_parts = header[0], header[1], header[2], header[3], header[4], header[5]
    at_query, at_key = chunk // n_parts * n_queries, chunk // n_parts * n_keys
    keys, values = skip(floats(buffers[1]), at_key * depth), skip(floats(buffers[2]), at_key * width)
    bias = skip(floats(buffers[3]), at_key)
    peaks, sums, logits = scratch, skip(scratch, WIDE), skip(scratch, 2 * WIDE)
    queries, mixed = skip(logits, WIDE * BLOCK), skip(logits, WIDE * (BLOCK + depth))
    for first in range(chunk % n_parts * TILE, n_queries, n_parts * TILE):
        n_lanes, at = min(TILE, n_queries - first), at_query + first
        _read_tile(queries, skip(floats(buffers[0]), at * depth), n_lanes, depth)
        clear(mixed, WIDE * width)
        for part in range(WIDE):
            peaks[part], sums[part] = splat(_LOWEST), splat(0.0)
        end = min(n_keys, first + TILE) if causal else n_keys
        for block in range(0, end, BLOCK):
            count = min(BLOCK, end - block)
            wide_product(logits, skip(keys, block * depth), depth, 1, queries, count, depth, False)
            if causal and block + count > first:
                _hide_later(logits, count, first - block, 1.0)
            _exponentiate(logits, skip(bias, block), count, peaks, sums, mixed, width)
            wide_product(mixed, skip(values, block * width), 1, width, logits, width, count, True)
        _write_tile(skip(floats(buffers[4]), at * width), mixed, n_lanes, width)
        _write_tile(skip(floats(buffers[5]), at), peaks, n_lanes, 1)
        _write_tile(skip(floats(buffers[6]), at), sums, n_lanes, 1)


@inlined
def _logit_slopes(
    logits: Pointer, slopes: Pointer, count: int, bias: Pointer, d_bias: Pointer, peaks: Pointer, means: Pointer
) -> None:
    """Turn logits into weights, and the weights' slopes into the logits'."""
    for part in range(WIDE):
        own_bias, added = bias[part], d_bias[part]
        for query in range(count):
            at = WIDE * query + part
            weight = exp2(logits[at] + own_bias - peaks[query])
            slope = weight * (slopes[at] - means[query])
            logits[at], slopes[at], added = weight, slope, added + slope
        d_bias[part] = added


@kernel
def backward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes queries, keys, values, bias, peaks, the unnormalised mixes' gradient, and its product with the outputs.

    Gives the gradients of the queries (a part for each chunk, laid out (depth / LANES, queries, LANES)), keys,
    values and bias, all short of the factor ln 2 but the values'.
    """
    n_queries, n_keys, depth, width, causal, n_parts = header[0], header[1], header[2], header[3], header[4], header[5]
    at_query, at_key, n_strips = chunk // n_parts * n_queries, chunk // n_parts * n_keys, (depth + LANES - 1) // LANES
    queries, d_mixed = skip(floats(buffers[0]), at_query * depth), skip(floats(buffers[5]), at_query * width)
    peaks, means = skip(floats(buffers[4]), at_query), skip(floats(buffers[6]), at_query)
    bias, d_bias, logits, slopes = (
        scratch,
        skip(scratch, WIDE),
        skip(scratch, 2 * WIDE),
        skip(scratch, WIDE * (2 + BLOCK)),
    )
    keys, values = skip(slopes, WIDE * BLOCK), skip(slopes, WIDE * (BLOCK + depth))
    d_keys, d_values = skip(values, WIDE * width), skip(values, WIDE * (width + depth))
    key_strips, d_queries = skip(d_values, WIDE * width), skip(d_values, WIDE * width + n_strips * TILE)
    clear(d_queries, n_strips * n_queries)
    for first in range(chunk % n_parts * TILE, n_keys, n_parts * TILE):
        n_lanes, at = min(TILE, n_keys - first), at_key + first
        key_rows = skip(floats(buffers[1]), at * depth)
        _read_tile(keys, key_rows, n_lanes, depth)
        _read_tile(values, skip(floats(buffers[2]), at * width), n_lanes, width)
        clear(key_strips, n_strips * TILE)
        for lane in range(TILE):
            lanes_of(bias)[lane] = floats(buffers[3])[at + lane] if lane < n_lanes else _MASKED
            for column in range(depth if lane < n_lanes else 0):
                strip = lanes_of(skip(key_strips, column // LANES * TILE + lane))
                strip[column % LANES] = key_rows[lane * depth + column]
        clear(d_keys, WIDE * (depth + width))
        clear(d_bias, WIDE)
        for block in range(first if causal else 0, n_queries, BLOCK):
            count = min(BLOCK, n_queries - block)
            own_queries, own_d_mixed = skip(queries, block * depth), skip(d_mixed, block * width)
            wide_product(logits, own_queries, depth, 1, keys, count, depth, False)
            if causal and block < first + TILE:
                _hide_later(logits, count, first - block, -1.0)
            wide_product(slopes, own_d_mixed, width, 1, values, count, width, False)
            _logit_slopes(logits, slopes, count, bias, d_bias, skip(peaks, block), skip(means, block))
            wide_product(d_values, own_d_mixed, 1, width, logits, width, count, True)
            wide_product(d_keys, own_queries, 1, depth, slopes, depth, count, True)
            for strip_number in range(n_strips):
                target, columns = (
                    skip(d_queries, strip_number * n_queries + block),
                    skip(key_strips, strip_number * TILE),
                )
                add_product(target, lanes_of(slopes), TILE, 1, columns, count, n_lanes)
        _write_tile(skip(floats(buffers[8]), at * depth), d_keys, n_lanes, depth)
        _write_tile(skip(floats(buffers[9]), at * width), d_values, n_lanes, width)
        _write_tile(skip(floats(buffers[10]), at), d_bias, n_lanes, 1)
    for row in range(n_strips * n_queries):
        store(floats(buffers[7]), (chunk * n_strips * n_queries + row) * LANES, d_queries[row])
