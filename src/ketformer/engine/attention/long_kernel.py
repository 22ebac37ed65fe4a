"""The CPU kernel for long softmax attention, with logits in base 2. Scores exist only a cached block at a time.

Forward, the lanes hold a tile of queries and the keys stream past. Backward, they hold a tile of keys.
"""

from typing import NamedTuple

from ketformer.engine.native.functions import exp2
from ketformer.engine.native.memory import Pointer, floats, inlined, kernel, skip
from ketformer.engine.native.products import WIDE, add_product, wide_product
from ketformer.engine.native.simd import LANES, clear, lane_numbers, lanes_of, load, splat, store, where_less
from ketformer.engine.native.strips import read_strip
from ketformer.engine.native.sums import TERMS, add_all, carry, carry_all

TILE, BLOCK = WIDE * LANES, 64  # tokens in the lanes, and tokens that stream past between two passes
_LOWEST = -3e38  # finite, so that a row of masked keys gives 0 and not NaN
_MASKED = float("-inf")
_TILES_PER_CARRY = TERMS // TILE


class Sizes(NamedTuple):
    n_queries: int
    n_keys: int
    depth: int
    width: int
    causal: int
    n_parts: int  # chunks for each sequence, which take its tiles in turn
    symmetric: int
    n_strips: int  # of LANES columns: the queries' gradient, if symmetric the values', and last the gradients' sums


def scratch_size(sizes: Sizes, backward: bool) -> int:
    tiles = WIDE * (3 * sizes.depth + 4 * sizes.width + 2 * BLOCK + 4)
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
def _exponentiate(logits: Pointer, bias: Pointer, count: int, peaks: Pointer, sums: Pointer, n_sums: int) -> None:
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
        for at in range(part, n_sums, WIDE):
            sums[at] *= shrink
        peaks[part], sums[part] = peak, sums[part] + added


@kernel
def forward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes queries, keys, values and bias. Gives each query's unnormalised mix, peak logit and sum of weights."""
    n_queries, n_keys, depth, width, causal, n_parts = header[0], header[1], header[2], header[3], header[4], header[5]
    at_query, at_key = chunk // n_parts * n_queries, chunk // n_parts * n_keys
    keys, values = skip(floats(buffers[1]), at_key * depth), skip(floats(buffers[2]), at_key * width)
    bias = skip(floats(buffers[3]), at_key)
    peaks, logits, queries = scratch, skip(scratch, WIDE), skip(scratch, WIDE * (1 + BLOCK))
    sums, n_sums = skip(queries, WIDE * depth), WIDE * (1 + width)  # of the weights, and then of the weighted values
    mixed, wholes, n_wholes = skip(sums, WIDE), skip(sums, n_sums), n_sums if n_keys > TERMS else 0
    for first in range(chunk % n_parts * TILE, n_queries, n_parts * TILE):
        n_lanes, at = min(TILE, n_queries - first), at_query + first
        _read_tile(queries, skip(floats(buffers[0]), at * depth), n_lanes, depth)
        clear(sums, n_sums + n_wholes)
        for part in range(WIDE):
            peaks[part] = splat(_LOWEST)
        end = min(n_keys, first + TILE) if causal else n_keys
        for block in range(0, end, BLOCK):
            count = min(BLOCK, end - block)
            wide_product(logits, skip(keys, block * depth), depth, 1, queries, count, depth, False)
            if causal and block + count > first:
                _hide_later(logits, count, first - block, 1.0)
            _exponentiate(logits, skip(bias, block), count, peaks, sums, n_sums + n_wholes)
            wide_product(mixed, skip(values, block * width), 1, width, logits, width, count, True)
            if n_wholes and (block + BLOCK) % TERMS == 0:
                carry_all(wholes, sums, n_sums)
        add_all(sums, wholes, n_wholes)
        _write_tile(skip(floats(buffers[4]), at * width), mixed, n_lanes, width)
        _write_tile(skip(floats(buffers[5]), at), peaks, n_lanes, 1)
        _write_tile(skip(floats(buffers[6]), at), sums, n_lanes, 1)


@inlined
def _logit_gradients(
    logits: Pointer,
    gradients: Pointer,
    count: int,
    sums: Pointer,
    own: Pointer,
    peaks: Pointer,
    means: Pointer,
    share: float,
) -> None:
    """Turn logits into weights, and the weights' gradients into the logits'. `own` holds the tile's bias, means and
    the bias's gradient, and `sums` gathers each query's gradients.
    """
    for part in range(WIDE):
        bias, mean, added = own[part], own[WIDE + part], own[2 * WIDE + part]
        for query in range(count):
            at = WIDE * query + part
            weight = share * exp2(logits[at] + bias - peaks[query])
            gradient = weight * (gradients[at] - means[query] - mean)
            logits[at], gradients[at], added = weight, gradient, added + gradient
            sums[query] += gradient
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
def _carry_out(wholes: Pointer, parts: Pointer, count: int, is_first: bool) -> None:
    """`carry_all` into a result, whose floats may be unaligned and at first hold anything."""
    for row in range(count):
        whole, parts[row] = carry(splat(0.0) if is_first else load(wholes, row * LANES), parts[row])
        store(wholes, row * LANES, whole)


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
    logits, gradients, keys = scratch, skip(scratch, WIDE * BLOCK), skip(scratch, 2 * WIDE * BLOCK)
    values, tile_d_mixed = skip(keys, WIDE * depth), skip(keys, WIDE * (depth + width))
    own, n_sums = skip(tile_d_mixed, WIDE * width), WIDE * (1 + depth + width)
    d_bias, d_keys, d_values = skip(own, 2 * WIDE), skip(own, 3 * WIDE), skip(own, WIDE * (3 + depth))
    wholes, n_wholes, strips = skip(d_bias, n_sums), n_sums if n_queries > TERMS else 0, skip(d_bias, 2 * n_sums)
    by_query, n_rows = skip(strips, n_strips * TILE), n_strips * n_queries
    whole_by_query = skip(floats(buffers[7]), chunk * n_rows * LANES)
    clear(by_query, n_rows)
    for first in range(chunk % n_parts * TILE, n_keys, n_parts * TILE):
        n_lanes, at = min(TILE, n_keys - first), at_key + first
        _read_tile(keys, skip(floats(buffers[1]), at * depth), n_lanes, depth)
        _read_strips(strips, skip(floats(buffers[1]), at * depth), n_lanes, depth)
        _read_tile(values, skip(floats(buffers[2]), at * width), n_lanes, width)
        clear(own, 2 * WIDE + n_sums + n_wholes)
        for lane in range(TILE):
            lanes_of(own)[lane] = floats(buffers[3])[at + lane] if lane < n_lanes else _MASKED
        if symmetric:
            _read_tile(skip(own, WIDE), skip(means, first), n_lanes, 1)
            _read_tile(tile_d_mixed, skip(d_mixed, first * width), n_lanes, width)
            _read_strips(skip(strips, n_key_strips * TILE), skip(d_mixed, first * width), n_lanes, width)
        block = first if causal or symmetric else 0
        while block < n_queries:
            is_mirror = symmetric and block == first  # the tile against itself meets each pair twice
            count = n_lanes if is_mirror else min(BLOCK, n_queries - block)
            own_queries, own_d_mixed = skip(queries, block * depth), skip(d_mixed, block * width)
            wide_product(logits, own_queries, depth, 1, keys, count, depth, False)
            if causal and block < first + TILE:
                _hide_later(logits, count, first - block, -1.0)
            wide_product(gradients, own_d_mixed, width, 1, values, count, width, False)
            if symmetric:
                own_values = skip(floats(buffers[2]), (at_key + block) * width)
                wide_product(gradients, own_values, width, 1, tile_d_mixed, count, width, True)
            sums, share = skip(by_query, (n_strips - 1) * n_queries + block), 0.5 if is_mirror else 1.0
            _logit_gradients(logits, gradients, count, sums, own, skip(peaks, block), skip(means, block), share)
            wide_product(d_values, own_d_mixed, 1, width, logits, width, count, True)
            wide_product(d_keys, own_queries, 1, depth, gradients, depth, count, True)
            _add_to_queries(skip(by_query, block), n_queries, gradients, count, strips, n_lanes, depth)
            if symmetric:
                target = skip(by_query, n_key_strips * n_queries + block)
                _add_to_queries(target, n_queries, logits, count, skip(strips, n_key_strips * TILE), n_lanes, width)
            block += count
            if n_wholes and block % TERMS < count:
                carry_all(wholes, d_bias, n_sums)
        add_all(d_bias, wholes, n_wholes)
        _write_tile(skip(floats(buffers[8]), at * depth), d_keys, n_lanes, depth)
        _write_tile(skip(floats(buffers[9]), at * width), d_values, n_lanes, width)
        _write_tile(skip(floats(buffers[10]), at), d_bias, n_lanes, 1)
        n_tiles = first // (n_parts * TILE) + 1
        if n_tiles % _TILES_PER_CARRY == 0 or first + n_parts * TILE >= n_keys:
            _carry_out(whole_by_query, by_query, n_rows, n_tiles <= _TILES_PER_CARRY)
