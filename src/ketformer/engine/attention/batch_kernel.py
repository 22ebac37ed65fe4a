"""The CPU kernel for a batch of short sequences. Each lane holds a sequence, so no size leaves lanes empty.

Arrays are (batch, tokens, heads, features), where heads that share an array have one copy. With a metric G, the keys y
and the queries x move to the keys' centre, and the logits are x G y - y G y / 2. The backward pass recomputes them.
"""

import math
from collections import namedtuple

import numpy as np

from ketformer.engine.attention.expansion import largest_feature
from ketformer.engine.native.functions import exp2
from ketformer.engine.native.memory import Pointer, floats, inlined, kernel, skip
from ketformer.engine.native.simd import LANES, clear, splat, store, where_less
from ketformer.engine.native.sums import TERMS
from ketformer.engine.native.tiles import Rows, multiplier
from ketformer.engine.native.transposes import from_lanes, padded, to_lanes, totals

BLOCK = 16  # queries at a time
_LOWEST = -3e38  # finite, so that a row of masked keys gives 0 and not NaN
_LOG2_E = 1 / math.log(2)
_LARGEST = largest_feature(np.float32)
_multiply, _times_metric = multiplier("vectors", "vectors"), multiplier("vectors", "floats")

# The header. A `row` counts a token's features in all its heads. `n_metrics` and `mask_rows` may be 0.
Sizes = namedtuple(
    "Sizes",
    "batch per_chunk n_heads n_queries n_keys depth width query_row key_row value_row n_metrics mask_rows causal",
)
# Where each part of the scratch starts. These follow the sizes in the header.
Parts = namedtuple(
    "Parts",
    "zeros spare queries keys values outputs mask mapped bias weights "
    "gradients d_queries d_keys d_values d_mapped d_bias d_metric",
)


@inlined
def _read(h: Pointer, scratch: Pointer) -> tuple[Sizes, Parts]:
    def at(index: int) -> Pointer:
        return skip(scratch, h[13 + index])

    sizes = Sizes(h[0], h[1], h[2], h[3], h[4], h[5], h[6], h[7], h[8], h[9], h[10], h[11], h[12])
    return sizes, Parts(
        *(at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7), at(8), at(9)),
        *(at(10), at(11), at(12), at(13), at(14), at(15), at(16)),
    )


@inlined
def _head(tokens: Pointer, row: int, size: int, head: int, first: int) -> Rows:
    """One head's features, from token `first` on."""
    return skip(tokens, first * padded(row) + (head * size if row > size else 0)), padded(row)


@inlined
def _plain(rows: Rows) -> tuple[Pointer, int, int]:
    return rows[0], rows[1], 1


@inlined
def _transposed(rows: Rows) -> tuple[Pointer, int, int]:
    return rows[0], 1, rows[1]


@inlined
def _bounded(x: Pointer) -> Pointer:
    return where_less(_LARGEST, x, _LARGEST, where_less(x, -_LARGEST, -_LARGEST, x))


@kernel
def _load(s: Sizes, p: Parts, buffers: Pointer, first: int, count: int) -> None:
    """Put sequences in the lanes. With a metric, also move their tokens to the centre."""
    for index, target, n_rows, row in (
        (0, p.queries, s.n_queries, s.query_row),
        (1, p.keys, s.n_keys, s.key_row),
        (2, p.values, s.n_keys, s.value_row),
        (3, p.mask, s.mask_rows, s.n_keys),
        (4, p.bias, np.int32(s.n_metrics > 0), s.n_keys),  # each key's share in the centre, until the bias is known
    ):
        to_lanes(target, skip(floats(buffers[index]), first * n_rows * row), count, n_rows, row, p.spare)
    if s.n_metrics:
        centre = p.mapped
        clear(centre, s.key_row)
        for key in range(s.n_keys):
            y = skip(p.keys, key * padded(s.key_row))
            for index in range(s.key_row):
                centre[index] += p.bias[key] * _bounded(y[index])
        for tokens, n_tokens in ((p.queries, s.n_queries), (p.keys, s.n_keys)):
            for token in range(n_tokens):
                own = skip(tokens, token * padded(s.key_row))
                for index in range(s.key_row):
                    own[index] = _bounded(own[index]) - centre[index]


@inlined
def _metric(s: Sizes, buffers: Pointer, head: int) -> Rows:
    return skip(floats(buffers[5]), head % s.n_metrics * s.depth * s.depth), np.int64(s.depth)  # type: ignore[return-value]


@kernel
def _keys(s: Sizes, p: Parts, buffers: Pointer, head: int) -> Rows:
    """What this head's queries are multiplied by. Set the bias that goes with it."""
    keys, mapped = _head(p.keys, s.key_row, s.depth, head, 0), (p.mapped, padded(s.depth))
    for key in range(s.n_keys):
        p.bias[key] = p.mask[key] if s.mask_rows == 1 else splat(0.0)
    if not s.n_metrics:
        return keys
    _times_metric(mapped, (p.zeros, 0), _plain(keys), _plain(_metric(s, buffers, head)), s.n_keys, s.depth, s.depth)
    for key in range(s.n_keys):
        square = splat(0.0)
        for index in range(s.depth):
            square += keys[0][key * keys[1] + index] * p.mapped[key * mapped[1] + index]
        p.bias[key] -= 0.5 * square
    return mapped


@kernel
def _weigh(s: Sizes, p: Parts, queries: Rows, keys: Rows, first: int, count: int, n_keys: int) -> Rows:
    """The weights of `count` queries, which start at number `first`."""
    weights = p.weights, padded(s.n_keys)
    _multiply(weights, (p.bias, 0), _plain(queries), _transposed(keys), count, n_keys, s.depth)
    for query in range(count):
        row, peak, added = skip(p.weights, query * weights[1]), splat(_LOWEST), splat(0.0)
        n_seen = min(n_keys, first + query + 1) if s.causal else n_keys
        for key in range(n_seen if s.mask_rows > 1 else 0):
            row[key] += p.mask[(first + query) * weights[1] + key]
        for key in range(n_seen):
            peak = where_less(row[key], peak, peak, row[key])
        for start in range(0, n_seen, TERMS):
            part = splat(0.0)
            for key in range(start, min(start + TERMS, n_seen)):
                row[key] = exp2((row[key] - peak) * _LOG2_E)
                part += row[key]
            added += part
        share = 1.0 / where_less(added, 1.0, 1.0, added)  # only a query that sees no key has less than 1
        for key in range(n_seen):
            row[key] *= share
        clear(skip(row, n_seen), n_keys - n_seen)
    return weights


@inlined
def _block(s: Sizes, first: int) -> tuple[int, int]:
    """The number of queries in a block, and of the keys that any of them sees."""
    count = min(BLOCK, s.n_queries - first)
    return count, min(s.n_keys, first + count) if s.causal else s.n_keys


@kernel
def forward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes queries, keys, values, a mask to add to the logits, the keys' shares in their centre, and metrics."""
    s, p = _read(header, scratch)
    output_row = s.n_heads * s.width
    clear(p.zeros, max(s.n_keys, s.depth, s.width))
    for sequence in range(chunk * s.per_chunk, min((chunk + 1) * s.per_chunk, s.batch), LANES):
        n_lanes = min(LANES, s.batch - sequence)
        _load(s, p, buffers, sequence, n_lanes)
        for head in range(s.n_heads):
            keys, values = _keys(s, p, buffers, head), _head(p.values, s.value_row, s.width, head, 0)
            for first in range(0, s.n_queries, BLOCK):
                count, n_keys = _block(s, first)
                weights = _weigh(s, p, _head(p.queries, s.query_row, s.depth, head, first), keys, first, count, n_keys)
                outputs = _head(p.outputs, output_row, s.width, head, first)
                _multiply(outputs, (p.zeros, 0), _plain(weights), _plain(values), count, s.width, n_keys)
        result = skip(floats(buffers[6]), sequence * s.n_queries * output_row)
        from_lanes(result, p.outputs, n_lanes, s.n_queries, output_row, p.spare)


@inlined
def _through_softmax(p: Parts, step: int, count: int, n_keys: int) -> None:
    """Turn the weights' gradients into the logits', and add those to the bias's."""
    for query in range(count):
        weights, gradients, mean = skip(p.weights, query * step), skip(p.gradients, query * step), splat(0.0)
        for start in range(0, n_keys, TERMS):
            part = splat(0.0)
            for key in range(start, min(start + TERMS, n_keys)):
                part += weights[key] * gradients[key]
            mean += part
        for key in range(n_keys):
            gradients[key] = weights[key] * (gradients[key] - mean)
            p.d_bias[key] += gradients[key]


@inlined
def _through_metric(s: Sizes, p: Parts, buffers: Pointer, head: int, d_metric: Pointer) -> None:
    """From the gradients of y G and of the bias, add to the keys', and give the metric's, summed over the lanes."""
    keys, d_keys = _head(p.keys, s.key_row, s.depth, head, 0), _head(p.d_keys, s.key_row, s.depth, head, 0)
    d_mapped = p.d_mapped, padded(s.depth)
    for key in range(s.n_keys):
        half = 0.5 * p.d_bias[key]
        for index in range(s.depth):
            p.d_mapped[key * d_mapped[1] + index] -= half * keys[0][key * keys[1] + index]
            d_keys[0][key * keys[1] + index] -= half * p.mapped[key * d_mapped[1] + index]
    _times_metric(d_keys, d_keys, _plain(d_mapped), _transposed(_metric(s, buffers, head)), s.n_keys, s.depth, s.depth)
    for row in range(0, s.depth, LANES):
        count, columns = min(LANES, s.depth - row), _transposed((skip(keys[0], row), keys[1]))
        clear(skip(p.d_metric, count * s.depth), (LANES - count) * s.depth)
        _multiply((p.d_metric, s.depth), (p.zeros, 0), columns, _plain(d_mapped), count, s.depth, s.n_keys)
        for at in range(0, LANES * s.depth, LANES):
            store(d_metric, row * s.depth + at, totals(skip(p.d_metric, at)))


@kernel
def backward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Also takes the output's gradient. Gives those of queries, keys and values, and for each LANES sequences and each
    head a part of the metric's, whose rows are padded to a multiple of LANES.
    """
    s, p = _read(header, scratch)
    output_row, gradients = s.n_heads * s.width, (p.gradients, padded(s.n_keys))
    results = (
        (7, p.d_queries, s.n_queries, s.query_row),
        (8, p.d_keys, s.n_keys, s.key_row),
        (9, p.d_values, s.n_keys, s.value_row),
    )
    clear(p.zeros, max(s.n_keys, s.depth, s.width))
    for sequence in range(chunk * s.per_chunk, min((chunk + 1) * s.per_chunk, s.batch), LANES):
        n_lanes, d_result = (
            min(LANES, s.batch - sequence),
            skip(floats(buffers[6]), sequence * s.n_queries * output_row),
        )
        _load(s, p, buffers, sequence, n_lanes)
        to_lanes(p.outputs, d_result, n_lanes, s.n_queries, output_row, p.spare)
        for _, own, n_rows, row in results:
            clear(own, n_rows * padded(row))
        for head in range(s.n_heads):
            keys, values = _keys(s, p, buffers, head), _head(p.values, s.value_row, s.width, head, 0)
            d_keys = (p.d_mapped, keys[1]) if s.n_metrics else _head(p.d_keys, s.key_row, s.depth, head, 0)
            d_values = _head(p.d_values, s.value_row, s.width, head, 0)
            clear(p.d_mapped, s.n_keys * keys[1] if s.n_metrics else 0)
            clear(p.d_bias, s.n_keys)
            for first in range(0, s.n_queries, BLOCK):
                count, n_keys = _block(s, first)
                queries = _head(p.queries, s.query_row, s.depth, head, first)
                d_queries = _head(p.d_queries, s.query_row, s.depth, head, first)
                d_outputs = _head(p.outputs, output_row, s.width, head, first)
                weights = _weigh(s, p, queries, keys, first, count, n_keys)
                _multiply(d_values, d_values, _transposed(weights), _plain(d_outputs), n_keys, s.width, count)
                _multiply(gradients, (p.zeros, 0), _plain(d_outputs), _transposed(values), count, n_keys, s.width)
                _through_softmax(p, gradients[1], count, n_keys)
                _multiply(d_queries, d_queries, _plain(gradients), _plain(keys), count, s.depth, n_keys)
                _multiply(d_keys, d_keys, _transposed(gradients), _plain(queries), n_keys, s.depth, count)
            if s.n_metrics:
                at = (sequence // LANES * s.n_heads + head) * (s.depth + -s.depth % LANES) * s.depth
                _through_metric(s, p, buffers, head, skip(floats(buffers[10]), at))
        for index, own, n_rows, row in results:
            from_lanes(skip(floats(buffers[index]), sequence * n_rows * row), own, n_lanes, n_rows, row, p.spare)
