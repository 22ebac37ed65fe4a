"""Passes over a tile: LANES state vectors side by side, with amplitude a's real part at 2a and imaginary at 2a + 1.

`psi` is the state. Going backward, `lam` is the loss's gradient at the same point of the circuit, and a rotation
about P there has the gradient Im <lam|P|psi> / 2 (adjoint differentiation).
"""

from typing import NamedTuple

from ketformer.engine.native.memory import Pointer, inlined, kernel, next_subset, skip, skip_bytes
from ketformer.engine.native.simd import VECTOR_BYTES, Vector, splat
from ketformer.engine.native.sums import TERMS, carry

Quaternion = tuple[Vector, Vector, Vector, Vector]  # (w, x, y, z) is the matrix w - i (x X + y Y + z Z)

# Sums over a tile are carried whenever these bits of a position wrap round to 0. A pair of amplitudes adds two terms.
CARRY_BITS = TERMS - 1
_CARRY_BYTES = CARRY_BITS * VECTOR_BYTES


class ShearShape(NamedTuple):
    """Two rotations about different axes, as seen by the four reals (a.re, a.im, b.re, b.im) of a pair of amplitudes.

    Each rotation mixes the reals two by two. These are the positions of the first real's partner in the first and in
    the second rotation, and of the real that is left; then the signs of the mixing.
    """

    first: int
    second: int
    last: int
    first_sign: float
    second_sign: float
    is_cyclic: bool  # X then Y, Y then Z, or Z then X


@inlined
def shear_shape(axis: int, next_axis: int, target: int) -> ShearShape:
    partners, signs = (2 * target + 1, 2 * target, 1), (1.0, -1.0, 1.0)  # for X, Y and Z
    first, second = partners[axis], partners[next_axis]
    return ShearShape(first, second, first ^ second, signs[axis], signs[next_axis], next_axis == (axis + 1) % 3)


@inlined
def _reals(tile: Pointer, shape: ShearShape, offset: int) -> tuple[Pointer, Pointer, Pointer, Pointer]:
    return (
        skip_bytes(tile, offset),
        skip_bytes(skip(tile, shape.first), offset),
        skip_bytes(skip(tile, shape.second), offset),
        skip_bytes(skip(tile, shape.last), offset),
    )


@inlined
def _shear(psi: Pointer, shape: ShearShape, free: int, s: Vector, t: Vector, hand: float) -> None:
    offset = 0
    while True:
        pa, pb, pc, pd = _reals(psi, shape, offset)
        a, b, c, d = pa[0], pb[0], pc[0], pd[0]
        a, b, c, d = a + s * b, b - s * a, c + hand * (s * d), d - hand * (s * c)
        pa[0], pb[0], pc[0], pd[0] = a + t * c, b - hand * (t * d), c - t * a, d + hand * (t * b)
        offset = next_subset(offset, 2 * VECTOR_BYTES * free)
        if offset == 0:
            return


@inlined
def shear(psi: Pointer, shape: ShearShape, free: int, tangent: Vector, next_tangent: Vector) -> None:
    """Two rotations, each divided by its cosine, which halves the arithmetic. The tile's gain keeps the cosines."""
    s, t = tangent * shape.first_sign, next_tangent * shape.second_sign
    if shape.is_cyclic:  # with a constant hand, each loop compiles to bare multiply-adds
        _shear(psi, shape, free, s, t, 1.0)
    else:
        _shear(psi, shape, free, s, t, -1.0)


@inlined
def _unshear(
    psi: Pointer, lam: Pointer, shape: ShearShape, free: int, s: Vector, t: Vector, hand: float
) -> tuple[Vector, Vector]:
    offset = 0
    first = second = splat(0.0)
    first_up = first_down = second_up = second_down = splat(0.0)
    while True:
        while True:
            (pa, pb, pc, pd), (pe, pf, pg, ph) = _reals(psi, shape, offset), _reals(lam, shape, offset)
            a, b, c, d, e, f, g, h = pa[0], pb[0], pc[0], pd[0], pe[0], pf[0], pg[0], ph[0]
            second_up, second_down = second_up + e * c - g * a, second_down + f * d - h * b
            a, b, c, d = a - t * c, b + hand * (t * d), c + t * a, d - hand * (t * b)
            e, f, g, h = e - t * g, f + hand * (t * h), g + t * e, h - hand * (t * f)
            first_up, first_down = first_up + e * b - f * a, first_down + g * d - h * c
            pa[0], pb[0], pc[0], pd[0] = a - s * b, b + s * a, c - hand * (s * d), d + hand * (s * c)
            pe[0], pf[0], pg[0], ph[0] = e - s * f, f + s * e, g - hand * (s * h), h + hand * (s * g)
            offset = next_subset(offset, 2 * VECTOR_BYTES * free)
            if offset & _CARRY_BYTES == 0:
                break
        first_up, second_up = first_up + hand * first_down, second_up - hand * second_down
        if offset == 0:
            return (first + first_up) * shape.first_sign, (second + second_up) * shape.second_sign
        (first, first_up), (second, second_up) = carry(first, first_up), carry(second, second_up)
        first_down = second_down = splat(0.0)


@inlined
def unshear(
    psi: Pointer, lam: Pointer, shape: ShearShape, free: int, tangent: Vector, next_tangent: Vector
) -> tuple[Vector, Vector]:
    """Undo `shear`, again without the cosines. Return Im <lam|P|psi> for each rotation, just before it is undone."""
    s, t = tangent * shape.first_sign, next_tangent * shape.second_sign
    if shape.is_cyclic:
        return _unshear(psi, lam, shape, free, s, t, 1.0)
    return _unshear(psi, lam, shape, free, s, t, -1.0)


@inlined
def _rotate_reals(tile: Pointer, shape: ShearShape, offset: int, cosine: Vector, s: Vector) -> None:
    pa, pb, pc, pd = _reals(tile, shape, offset)
    a, b, c, d = pa[0], pb[0], pc[0], pd[0]
    pa[0], pb[0], pc[0], pd[0] = cosine * a + s * b, cosine * b - s * a, cosine * c + s * d, cosine * d - s * c


@kernel
def rotate(psi: Pointer, shape: ShearShape, free: int, cosine: Vector, sine: Vector) -> None:
    """The first rotation of a cyclic `shape`, with its cosine.

    The cosine cannot be factored out here, because it scales only the controlled amplitudes.
    """
    offset, s = 0, sine * shape.first_sign
    while True:
        _rotate_reals(psi, shape, offset, cosine, s)
        offset = next_subset(offset, 2 * VECTOR_BYTES * free)
        if offset == 0:
            return


@kernel
def unrotate(psi: Pointer, lam: Pointer, shape: ShearShape, free: int, cosine: Vector, sine: Vector) -> Vector:
    """Undo `rotate`, and return Im <lam|P|psi>."""
    offset, s, whole, up, down = 0, -sine * shape.first_sign, splat(0.0), splat(0.0), splat(0.0)
    while True:
        (pa, pb, pc, pd), (pe, pf, pg, ph) = _reals(psi, shape, offset), _reals(lam, shape, offset)
        up, down = up + pe[0] * pb[0] - pf[0] * pa[0], down + pg[0] * pd[0] - ph[0] * pc[0]
        _rotate_reals(psi, shape, offset, cosine, s)
        _rotate_reals(lam, shape, offset, cosine, s)
        offset = next_subset(offset, 2 * VECTOR_BYTES * free)
        if offset & _CARRY_BYTES == 0:
            if offset == 0:
                return (whole + (up + down)) * shape.first_sign
            (whole, up), down = carry(whole, up + down), splat(0.0)


@kernel
def rescale(values: Pointer, count: int, factor: Vector) -> None:
    for index in range(count):
        values[index] *= factor


@inlined
def _set_product(tile: Pointer, i: int, j: int, matrix: Quaternion, pair: Quaternion) -> None:
    (w, x, y, z), (ar, ai, br, bi) = matrix, pair
    tile[i] = w * ar + z * ai - y * br + x * bi
    tile[i + 1] = w * ai - z * ar - y * bi - x * br
    tile[j] = y * ar + x * ai + w * br - z * bi
    tile[j + 1] = y * ai - x * ar + w * bi + z * br


@inlined
def apply_matrix(psi: Pointer, target: int, controls: int, free: int, matrix: Quaternion) -> None:
    psi, i = skip(psi, 2 * controls), 0
    while True:
        j = i + 2 * target
        _set_product(psi, i, j, matrix, (psi[i], psi[i + 1], psi[j], psi[j + 1]))
        i = next_subset(i, 2 * free)
        if i == 0:
            return


@inlined
def undo_matrix(
    psi: Pointer, lam: Pointer, target: int, controls: int, free: int, inverse: Quaternion
) -> tuple[Vector, Vector, Vector]:
    """Undo `apply_matrix`. Return Im <lam|P|psi> for X, Y and Z on the target, as they were before."""
    psi, lam, i = skip(psi, 2 * controls), skip(lam, 2 * controls), 0
    x = y = z = splat(0.0)
    x0 = x1 = y0 = y1 = z0 = z1 = splat(0.0)  # two sums each, so that additions need not wait for each other
    while True:
        j = i + 2 * target
        ar, ai, br, bi = psi[i], psi[i + 1], psi[j], psi[j + 1]
        ur, ui, vr, vi = lam[i], lam[i + 1], lam[j], lam[j + 1]
        x0, y0, z0 = x0 + ur * bi - ui * br, y0 + ur * br + ui * bi, z0 + ur * ai - ui * ar
        x1, y1, z1 = x1 + vr * ai - vi * ar, y1 + vr * ar + vi * ai, z1 + vr * bi - vi * br
        _set_product(psi, i, j, inverse, (ar, ai, br, bi))
        _set_product(lam, i, j, inverse, (ur, ui, vr, vi))
        i = next_subset(i, 2 * free)
        if i & CARRY_BITS == 0:
            if i == 0:
                return x + (x0 + x1), y + (y1 - y0), z + (z0 - z1)
            (x, x0), (y, y1), (z, z0) = carry(x, x0 + x1), carry(y, y1 - y0), carry(z, z0 - z1)
            x1 = y0 = z1 = splat(0.0)


@kernel
def apply_x(psi: Pointer, target: int, controls: int, free: int) -> None:
    psi, i = skip(psi, 2 * controls), 0
    while True:
        j = i + 2 * target
        psi[i], psi[i + 1], psi[j], psi[j + 1] = psi[j], psi[j + 1], psi[i], psi[i + 1]
        i = next_subset(i, 2 * free)
        if i == 0:
            return
