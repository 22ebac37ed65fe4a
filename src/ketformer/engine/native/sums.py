"""Long sums that keep their digits.

A float32 sum loses about one rounding error for each term, and a state has millions of terms. So a kernel adds at most
TERMS of them into a `part`, and then carries that into a `whole`. The result is `whole + part`.
"""

from ketformer.engine.native.memory import Pointer, inlined, kernel
from ketformer.engine.native.simd import Vector

TERMS = 256


@inlined
def carry(whole: Vector, part: Vector) -> tuple[Vector, Vector]:
    """Move `part` into `whole`. What rounding would lose stays behind in `part`, as in Kahan's summation."""
    moved = whole + part
    return moved, part - (moved - whole)


@kernel
def carry_all(wholes: Pointer, parts: Pointer, count: int) -> None:
    for index in range(count):
        wholes[index], parts[index] = carry(wholes[index], parts[index])


@inlined
def add_all(parts: Pointer, wholes: Pointer, count: int) -> None:
    """Leave the results in `parts`."""
    for index in range(count):
        parts[index] += wholes[index]
