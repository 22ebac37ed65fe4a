"""The CPU kernel for long softmax attention, with logits in base 2. Scores exist only a cached block at a time.

Forward, the lanes hold a tile of queries and the keys stream past. Backward, they hold a tile of keys.
"""

from typing import NamedTuple

from ketformer.engine.native.functions import exp2
from ketformer.engine.native.memory import Pointer, floats, inlined, kernel, skip
from ketformer.engine.native.products import WIDE, add_product, wide_product
from ketformer.engine.native.simd import LANES, clear, lane_numbers, lanes_of, splat, store, where_less
from ketformer.engine.native.strips import read_strip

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
    symmetric: int
    n_strips: int  # of LANES columns: the queries' gradient, if symmetric the values', and last the slopes' sums


def scratch_size(sizes: Sizes, backward: bool) -> int:
    tiles = WIDE * (2 * sizes.depth + 3 * sizes.width + 2 * BLOCK + 3)
    return tiles + backward * sizes.n_strips * (TILE + sizes.n_queries)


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
    logits: Pointer,
    slopes: Pointer,
    count: int,
    sums: Pointer,
    own: Pointer,
    peaks: Pointer,
    means: Pointer,
    share: float,
) -> None:
    """Turn logits into weights, and the weights' slopes into the logits'. `own` holds the tile's bias, means and
    the bias's gradient, and `sums` gathers each query's slopes.
    """
    for part in range(WIDE):
        bias, mean, added = own[part], own[WIDE + part], own[2 * WIDE + part]
        for query in range(count):
            at = WIDE * query + part
            weight = share * exp2(logits[at] + bias - peaks[query])
            slope = weight * (slopes[at] - means[query] - mean)
            logits[at], slopes[at], added = weight, slope, added + slope
            sums[query] += slope
        own[2 * WIDE + part] = added


@kernel
def _read_strips(strips: Pointer, rows: Pointer, count: int, width: int) -> None:
    for column in range(0, width, LANES):
        read_strip(skip(strips, column // LANES * TILE), skip(rows, column), count, width, width - column)


@kernel
def _add_to_queries(
    by_query: Pointer, n_queries: int, block: Pointer, count: int, strips: Pointer, n_lanes: int, width: int
) -> None:
    for strip in range((width + LANES - 1) // LANES):
        add_product(
            skip(by_query, strip * n_queries), lanes_of(block), TILE, 1, skip(strips, strip * TILE), count, n_lanes
        )


@kernel
def backward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes queries, keys, values, bias, peaks, the unnormalised mixes' gradient, and its product with the outputs.

    Gives `n_strips` strips of what each chunk adds by query, and then the gradients of keys, values and bias. All but
    the values' lack the factor ln 2. If the weights are `symmetric`, each pair is visited once, for both directions.
    """
    n_queries, n_keys, depth, width, causal, n_parts = header[0], header[1], header[2], header[3], header[4], header[5]
    symmetric, n_strips, n_key_strips = header[6], header[7], (depth + LANES - 1) // LANES
    at_query, at_key = chunk // n_parts * n_queries, chunk // n_parts * n_keys
    queries, d_mixed = skip(floats(buffers[0]), at_query * depth), skip(floats(buffers[5]), at_query * width)
    peaks, means = skip(floats(buffers[4]), at_query), skip(floats(buffers[6]), at_query)
    own, logits, slopes = scratch, skip(scratch, 3 * WIDE), skip(scratch, WIDE * (3 + BLOCK))
    keys, values = skip(slopes, WIDE * BLOCK), skip(slopes, WIDE * (BLOCK + depth))
    d_keys, d_values = skip(values, WIDE * width), skip(values, WIDE * (width + depth))
    tile_d_mixed, strips = skip(d_values, WIDE * width), skip(d_values, 2 * WIDE * width)
    by_query = skip(strips, n_strips * TILE)
    clear(by_query, n_strips * n_queries)
    for first in range(chunk % n_parts * TILE, n_keys, n_parts * TILE):
        n_lanes, at = min(TILE, n_keys - first), at_key + first
        _read_tile(keys, skip(floats(buffers[1]), at * depth), n_lanes, depth)
        _read_strips(strips, skip(floats(buffers[1]), at * depth), n_lanes, depth)
        _read_tile(values, skip(floats(buffers[2]), at * width), n_lanes, width)
        clear(own, 3 * WIDE)
        for lane in range(TILE):
            lanes_of(own)[lane] = floats(buffers[3])[at + lane] if lane < n_lanes else _MASKED
        if symmetric:
            _read_tile(skip(own, WIDE), skip(means, first), n_lanes, 1)
            _read_tile(tile_d_mixed, skip(d_mixed, first * width), n_lanes, width)
            _read_strips(skip(strips, n_key_strips * TILE), skip(d_mixed, first * width), n_lanes, width)
        clear(d_keys, WIDE * (depth + width))
        block = first if causal or symmetric else 0
        while block < n_queries:
            is_mirror = symmetric and block == first  # the tile against itself meets each pair twice
            count = n_lanes if is_mirror else min(BLOCK, n_queries - block)
            own_queries, own_d_mixed = skip(queries, block * depth), skip(d_mixed, block * width)
            wide_product(logits, own_queries, depth, 1, keys, count, depth, False)
            if causal and block < first + TILE:
                _hide_later(logits, count, first - block, -1.0)
            wide_product(slopes, own_d_mixed, width, 1, values, count, width, False)
            if symmetric:
                own_values = skip(floats(buffers[2]), (at_key + block) * width)
                wide_product(slopes, own_values, width, 1, tile_d_mixed, count, width, True)
            sums, share = skip(by_query, (n_strips - 1) * n_queries + block), 0.5 if is_mirror else 1.0
            _logit_slopes(logits, slopes, count, sums, own, skip(peaks, block), skip(means, block), share)
            wide_product(d_values, own_d_mixed, 1, width, logits, width, count, True)
            wide_product(d_keys, own_queries, 1, depth, slopes, depth, count, True)
            _add_to_queries(skip(by_query, block), n_queries, slopes, count, strips, n_lanes, depth)
            if symmetric:
                target = skip(by_query, n_key_strips * n_queries + block)
                _add_to_queries(target, n_queries, logits, count, skip(strips, n_key_strips * TILE), n_lanes, width)
            block += count
        _write_tile(skip(floats(buffers[8]), at * depth), d_keys, n_lanes, depth)
        _write_tile(skip(floats(buffers[9]), at * width), d_values, n_lanes, width)
        _write_tile(skip(floats(buffers[10]), at), skip(own, 2 * WIDE), n_lanes, 1)
    for row in range(n_strips * n_queries):
        store(floats(buffers[7]), (chunk * n_strips * n_queries + row) * LANES, by_query[row])
