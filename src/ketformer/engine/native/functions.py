"""Sines, cosines and exponentials of vectors."""

import math

import numpy as np

from ketformer.engine.native.memory import inlined, kernel
from ketformer.engine.native.simd import (
    Vector,
    any_less,
    library_cos,
    library_sin,
    low_bits_as_exponent,
    nearest,
    splat,
    where_less,
)


@inlined
def polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    """Horner's rule, highest power first."""
    result = splat(coefficients[0])
    for coefficient in coefficients[1:]:
        result = result * x + coefficient
    return result


_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(7)))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in reversed(range(7)))
# Pi in three parts, the first two short enough that their products with a whole number are exact.
_PI_HIGH = round(math.pi * 2**6) / 2**6
_PI_MIDDLE = round((math.pi - _PI_HIGH) * 2**21) / 2**21
_PI_LOW = math.pi - _PI_HIGH - _PI_MIDDLE
_HUGE = 2.0**16  # from about here, those products are no longer exact


@kernel
def _with_huge_angles(x: Vector, sine: Vector, cosine: Vector) -> tuple[Vector, Vector]:
    """Other lanes stay as they are, so that no lane's rounding depends on another."""
    return where_less(_HUGE**2, x * x, library_sin(x), sine), where_less(_HUGE**2, x * x, library_cos(x), cosine)


@inlined
def sin_cos(x: Vector) -> tuple[Vector, Vector]:
    half_periods = nearest(x * (1 / np.pi))
    rest = x - half_periods * _PI_HIGH - half_periods * _PI_MIDDLE - half_periods * _PI_LOW
    odd = half_periods - 2.0 * nearest(0.5 * half_periods)
    sign, square = 1.0 - 2.0 * odd * odd, rest * rest
    sine, cosine = sign * rest * polynomial(square, _SINE), sign * polynomial(square, _COSINE)
    return _with_huge_angles(x, sine, cosine) if any_less(_HUGE**2, x * x) else (sine, cosine)


_ROUNDER = 1.5 * 2**23 + 127  # adding it rounds a float, and leaves its biased exponent in the low bits
_FIT = np.polynomial.Chebyshev.interpolate(np.exp2, 5, [-0.5, 0.5]).convert(kind=np.polynomial.Polynomial)
_EXP2 = (*_FIT.coef[:0:-1], np.float64(1))  # exactly 1 at 0, or rescaling a long sum block by block would compound


@inlined
def exp2(x: Vector) -> Vector:
    """2 ** x for x <= 0, to about 2e-7, and exactly 0 from -127 down."""
    x = where_less(x, -127.0, -127.0, x)
    rounded = x + _ROUNDER
    return polynomial(x - (rounded - _ROUNDER), _EXP2) * low_bits_as_exponent(rounded)
