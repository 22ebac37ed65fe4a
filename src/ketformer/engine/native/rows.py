"""Arithmetic on short rows of floats, of any length and alignment."""

from ketformer.engine.native.memory import Pointer, inlined
from ketformer.engine.native.simd import LANES, load, splat, store, total


@inlined
def dot(a: Pointer, b: Pointer, width: int) -> float:
    sums, whole = splat(0.0), width & -LANES
    for at in range(0, whole, LANES):
        sums += load(a, at) * load(b, at)
    result = total(sums)
    for at in range(whole, width):
        result += a[at] * b[at]
    return result


@inlined
def mix(target: Pointer, weights: Pointer, weight_step: int, rows: Pointer, count: int, width: int) -> None:
    """Set `target` to the sum of `count` rows, each times its weight."""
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
