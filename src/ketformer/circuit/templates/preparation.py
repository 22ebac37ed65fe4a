"""Top-down state preparation (TDSP), and the linear combination of unitaries (LCU) that is built on it."""

from functools import cache, lru_cache

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Inexact

from ketformer.circuit.circuit import Circuit
from ketformer.circuit.gates import Gate, Slot
from ketformer.circuit.templates.multiplexing import index_wires, multiplexed, multiplexed_angles, multiplexed_gate

_PHASE = Gate("gphase", (), Slot(0))


def root(square: Array) -> Array:
    """The square root, with the derivative 0 at 0."""
    return jnp.where(square > 0, jnp.sqrt(jnp.where(square > 0, square, 1)), 0)


def magnitude(numbers: Array) -> Array:
    return root(numbers.real**2 + numbers.imag**2) if jnp.iscomplexobj(numbers) else jnp.abs(numbers)


def padded(vectors: Array, n_bits: int) -> Array:
    return jnp.pad(vectors, [(0, 0)] * (vectors.ndim - 1) + [(0, 2**n_bits - vectors.shape[-1])])


def _scaled(vectors: Array) -> Array:
    largest = lax.stop_gradient(jnp.abs(vectors).max(-1, keepdims=True))
    return vectors / jnp.where(largest > 0, largest, 1)


def direction(x: Array, y: Array) -> Array:
    """The angle of (x, y), with the value and derivative 0 at the origin."""
    at_origin = x * x + y * y < jnp.finfo(x.dtype).eps ** 2
    return jnp.arctan2(jnp.where(at_origin, 0, y), jnp.where(at_origin, 1, x))


def _phase_angles(numbers: Array) -> Array:
    return multiplexed_angles(direction(numbers.real, numbers.imag)[..., None])


@cache
def state_preparation(n_qubits: int, *, phases: bool = False) -> Circuit:
    """A tree of Ry gates that prepares any real state, and with `phases`, any complex one."""
    gates = list[Gate]()
    for wire in range(n_qubits):
        terms = [Slot(2**wire - 1 + mask) for mask in range(2**wire)]
        gates += multiplexed_gate(Gate("ry", (wire,), terms[0]), range(wire), terms)
    if phases:
        gates += multiplexed_gate(_PHASE, range(n_qubits), [Slot(2**n_qubits - 1 + m) for m in range(2**n_qubits)])
    return Circuit(n_qubits, gates).named("state preparation")


def state_preparation_angles(amplitudes: Inexact[Array, "*shape amplitudes"]) -> Float[Array, "*shape angles"]:
    """For amplitudes of any length and norm. Zeros pad them to a power of two, and all zeros give |0...0>."""
    level = padded(_scaled(amplitudes), max(1, index_wires(amplitudes.shape[-1])))
    angles = []
    if jnp.iscomplexobj(level):
        angles, level = [_phase_angles(level)], magnitude(level)
    while level.shape[-1] > 1:  # from the leaves, whose angles carry the signs, up to the root
        left, right = level[..., ::2], level[..., 1::2]
        angles.append(multiplexed_angles(2 * direction(left, right)[..., None]))
        level = root(left**2 + right**2)
    return jnp.concatenate(angles[::-1], -1)


@lru_cache(maxsize=256)
def lcu(term: Circuit, n_terms: int, chosen: tuple[bool, ...] | None = None) -> Circuit:
    """PREP, SELECT and the inverse of PREP, for terms that are one circuit with different angles.

    Where the index wires, which come last, all read 0, the others hold sum(c_i term_i) |0> / sum(|c_i|). The slots
    are those of `multiplexed(term, ..., chosen)`, and then those that `lcu_angles` fills from the coefficients c.
    """
    n_index = index_wires(n_terms)
    signed = term.then(Circuit(1, [_PHASE]))
    select = multiplexed(signed, n_index, None if chosen is None else (*chosen, True)).named("SELECT")
    if n_index == 0:
        return select
    prep = state_preparation(n_index).on(range(term.n_qubits, select.n_qubits), n_qubits=select.n_qubits)
    undo = select.then(prep.named("PREP").inverse()).gates[len(select.gates) :]  # with its slots after SELECT's
    return Circuit(select.n_qubits, (*(gate.inverse() for gate in reversed(undo)), *select.gates, *undo))


def lcu_angles(coefficients: Inexact[Array, "*shape terms"]) -> Float[Array, "*shape angles"]:
    """Signs and phases go into SELECT, and PREP gets the square roots of the magnitudes."""
    coefficients = _scaled(coefficients)
    if coefficients.shape[-1] == 1:
        return _phase_angles(coefficients)
    prep = state_preparation_angles(root(magnitude(coefficients)))
    return jnp.concatenate([_phase_angles(coefficients), prep], -1)
