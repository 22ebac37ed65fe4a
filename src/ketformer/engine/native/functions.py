"""Sines, cosines and exponentials of vectors."""

import math

import numpy as np

from ketformer.engine.native.memory import inlined
from ketformer.engine.native.simd import Vector, low_bits_as_exponent, nearest, splat, where_less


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


@inlined
def sin_cos(x: Vector) -> tuple[Vector, Vector]:
    turns = nearest(x * (1 / np.pi))
    x = x - turns * _PI_HIGH - turns * _PI_MIDDLE - turns * _PI_LOW
    # Past 2**24, floats are too sparse to name an angle. Keep the result on the unit circle there too.
    x = where_less(2.0, x, 2.0, where_less(x, -2.0, -2.0, x))
    odd = turns - 2.0 * nearest(0.5 * turns)
    sign, square = 1.0 - 2.0 * odd * odd, x * x
    return sign * x * polynomial(square, _SINE), sign * polynomial(square, _COSINE)


_ROUNDER = 1.5 * 2**23 + 127  # adding it rounds a float, and leaves its biased exponent in the low bits
_EXP2 = tuple(
    np.polynomial.Chebyshev.interpolate(np.exp2, 5, [-0.5, 0.5]).convert(kind=np.polynomial.Polynomial).coef[::-1]
)


@inlined
def exp2(x: Vector) -> Vector:
    """2 ** x for x <= 0, to about 2e-7, and exactly 0 from -127 down."""
    x = where_less(x, -127.0, -127.0, x)
    rounded = x + _ROUNDER
    return polynomial(x - (rounded - _ROUNDER), _EXP2) * low_bits_as_exponent(rounded)
