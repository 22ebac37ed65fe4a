"""The register that chooses a polynomial's degree. It counts in unary: wire d is 1 in the terms of degree above d."""

from functools import cache

import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact

from ketformer.circuit.circuit import Circuit
from ketformer.circuit.gates import Gate, Slot
from ketformer.circuit.templates.preparation import direction, magnitude, root


@cache
def degree_preparation(degree: int) -> Circuit:
    """Gives each degree the square root of its coefficient's share."""
    rotations = (Gate("ry", (wire,), Slot(wire), (wire - 1,) if wire else ()) for wire in range(degree))
    return Circuit(degree, rotations)


@cache
def degree_phases(degree: int) -> Circuit:
    """Gives each degree its coefficient's sign or phase."""
    return Circuit(degree, [Gate("gphase", (), Slot(0)), *(Gate("p", (w,), Slot(w + 1)) for w in range(degree))])


def degree_angles(
    coefficients: Inexact[Array, " degrees"],
) -> tuple[Float[Array, " rotations"], Float[Array, " phases"]]:
    """For `degree_preparation` and for `degree_phases`."""
    shares = magnitude(coefficients)
    shares /= shares.sum() + jnp.finfo(shares.dtype).tiny
    higher = jnp.cumsum(shares[::-1])[-2::-1]
    phases = direction(coefficients.real, coefficients.imag)
    return 2 * direction(root(shares[:-1]), root(higher)), jnp.diff(phases, prepend=0)
