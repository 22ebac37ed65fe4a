"""Arithmetic on short rows of floats, of any alignment."""

from ketformer.engine.native.memory import Pointer, inlined, kernel
from ketformer.engine.native.simd import LANES, load, splat, store, total
from ketformer.engine.native.sums import TERMS, carry


@inlined
def dot(a: Pointer, b: Pointer, width: int) -> float:
    sums, whole = splat(0.0), width & -LANES
    for at in range(0, whole, LANES):
        sums += load(a, at) * load(b, at)
    result = total(sums)
    for at in range(whole, width):
        result += a[at] * b[at]
    return result


@kernel
def _long_mix(target: Pointer, weights: Pointer, weight_step: int, rows: Pointer, count: int, width: int) -> None:
    whole = width & -LANES
    for at in range(0, whole, LANES):
        carried, sums = splat(0.0), splat(0.0)
        for first in range(0, count, TERMS):
            for row in range(first, min(first + TERMS, count)):
                sums += weights[row * weight_step] * load(rows, row * width + at)
            carried, sums = carry(carried, sums)
        store(target, at, carried + sums)
    for at in range(whole, width):
        added = 0.0  # in float64
        for row in range(count):
            added += weights[row * weight_step] * rows[row * width + at]
        target[at] = added


@inlined
def mix(target: Pointer, weights: Pointer, weight_step: int, rows: Pointer, count: int, width: int) -> None:
    """Set `target` to the sum of `count` rows, each times its weight."""
    if count > TERMS:
        _long_mix(target, weights, weight_step, rows, count, width)
        return
    whole = width & -LANES
    for at in range(0, whole, LANES):
        sums = splat(0.0)
        for row in range(count):
            sums += weights[row * weight_step] * load(rows, row * width + at)
        store(target, at, sums)
    for at in range(whole, width):
        target[at] = 0.0
        for row in range(count):
            target[at] += weights[row * weight_step] * rows[row * width + at]
