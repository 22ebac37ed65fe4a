"""A state as a ring of tensors, one a wire, with bonds of bounded size (Peddireddy, Bansal, Aggarwal).

The amplitude of some bits is the trace of the product of the matrices that they pick from the cores.
"""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import chain

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex

from ketformer.circuit import Circuit, Gate, Slot
from ketformer.circuit.states import Ring
from ketformer.engine.qubits.amplitudes import Amplitudes, contract, from_complex, normalise
from ketformer.engine.qubits.evolve import check_qubits
from ketformer.engine.qubits.plan import elementary

Core = Complex[Array, "*shape left 2 right"]

_PAULIS = {"rx": [[0, 1], [1, 0]], "ry": [[0, -1j], [1j, 0]], "rz": [[1, 0], [0, -1]]}
_MAX_VECTOR_QUBITS = 12  # up to here, a ring that loses nothing is faster to run as a state vector

# A CNOT is the sum over k of (the projector on k) x (X to the power k). The axes are k, new bit and old bit.
_PROJECTORS = np.array([[[1, 0], [0, 0]], [[0, 0], [0, 1]]], np.int8)
_X_POWERS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]]], np.int8)


def _left_wire(gate: Gate, n_qubits: int) -> int:
    """The wire on whose right lies the bond that a CNOT doubles."""
    if gate.angle is None and len(gate.touched) == 2:
        for left, right in gate.touched, gate.touched[::-1]:
            if (left + 1) % n_qubits == right:
                return left
    raise ValueError(f"A tensor ring runs one-qubit gates and CNOTs between neighbours, but got wires {gate.touched}.")


def _gates(circuit: Circuit) -> list[Gate]:
    return list(chain.from_iterable(map(elementary, circuit.gates)))


def needs_ring(state: Ring) -> bool:
    """False if the ring is small and its bonds never reach their limit: it is then the state vector, exactly."""
    n = state.n_qubits
    doublings = np.bincount([_left_wire(gate, n) for gate in _gates(state.circuit) if len(gate.touched) > 1] or [0])
    return n > _MAX_VECTOR_QUBITS or 2 ** int(doublings.max()) > state.bond


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _leading_rows(matrix: Complex[Array, "... rows columns"], count: int) -> Complex[Array, "... count columns"]:
    """The first rows of V^dagger. Those of singular values that are 0 are 0, or they would inflate later ranks."""
    _, rows, kept = _decomposed(matrix, count)
    return (rows * kept[..., None])[..., :count, :]


def _decomposed(matrix: Array, count: int) -> tuple[Array, Array, Array]:
    _, values, rows = jnp.linalg.svd(matrix)
    values = jnp.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, rows.shape[-1] - values.shape[-1])])
    is_nonzero = values > 10 * jnp.finfo(values.dtype).eps * values[..., :1]
    return values**2, rows, is_nonzero & (np.arange(values.shape[-1]) < count)


@_leading_rows.defjvp
def _(count: int, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """Only rotations between kept and dropped rows can change the state, so equal singular values do no harm."""
    (matrix,), (change,) = primals, tangents
    squares, rows, kept = _decomposed(matrix, count)
    half = contract("...ia,...ra,...rb,...jb->...ij", rows, matrix.conj(), change, rows.conj())
    gaps = squares[..., :, None] - squares[..., None, :]
    width = jnp.finfo(gaps.dtype).eps * squares[..., :1, None] + jnp.finfo(gaps.dtype).eps ** 2
    rates = jnp.where(kept[..., :, None] & ~kept[..., None, :], gaps / (gaps**2 + width**2), 0)
    rotated = contract("...ij,...jb->...ib", rates * (half + half.conj().mT), rows)
    return (rows * kept[..., None])[..., :count, :], rotated[..., :count, :]


def _joined(left: Core, right: Core, factors: tuple[np.ndarray, np.ndarray], bond: int) -> tuple[Core, Core]:
    """Double the bond, which is exact. If it then passes its limit, keep the largest singular values."""
    shape, n_left, n_right = left.shape[:-3], left.shape[-3], right.shape[-1]
    left = contract("kst,...ltb->...lsbk", factors[0], left).reshape(*shape, 2 * n_left, -1)
    right = contract("kst,...btr->...bksr", factors[1], right).reshape(*shape, -1, 2 * n_right)
    if left.shape[-1] > bond:
        pair = contract("...ab,...bc->...ac", left, right)
        right = _leading_rows(pair, bond)
        left = contract("...ac,...bc->...ab", pair, right.conj())
    return left.reshape(*shape, n_left, 2, -1), right.reshape(*shape, -1, 2, n_right)


def _matrix(gate: Gate, angles: Sequence[Array], dtype: np.dtype) -> Complex[Array, "... 2 2"]:
    angle = angles[gate.angle.index] * gate.angle.scale if isinstance(gate.angle, Slot) else gate.angle
    angle, identity = jnp.asarray(angle)[..., None, None], np.eye(2, dtype=dtype)
    if gate.name == "gphase":
        return jnp.exp(1j * angle) * identity
    return jnp.cos(angle / 2) * identity - 1j * jnp.sin(angle / 2) * np.array(_PAULIS[gate.name], dtype)


def _cores(state: Ring) -> list[Core]:
    n, dtype = state.n_qubits, jnp.result_type(complex, *state.angles)
    angles = [angle for block in state.angles for angle in jnp.unstack(block, axis=-1)]
    cores = [jnp.zeros((*state.shape, 1, 2, 1), dtype).at[..., 0, 0, 0].set(1)] * n
    for gate in _gates(state.circuit):
        if len(gate.touched) > 1:
            left = _left_wire(gate, n)
            factors = (_PROJECTORS, _X_POWERS) if left in gate.controls else (_X_POWERS, _PROJECTORS)
            cores[left], cores[(left + 1) % n] = _joined(cores[left], cores[(left + 1) % n], factors, state.bond)
        else:
            wire = gate.wires[0] if gate.wires else 0
            cores[wire] = contract("...st,...ltr->...lsr", _matrix(gate, angles, dtype), cores[wire])
    return cores


def ring_probabilities(state: Ring, outcomes: Sequence[int]) -> Array:
    """The squared amplitudes of some basis states, in time linear in the wires. Truncation's lost norm stays lost."""
    n = state.n_qubits
    bits = [[outcome >> (n - 1 - wire) & 1 for outcome in outcomes] for wire in range(n)]
    picked = (core[..., np.array(own), :] for core, own in zip(_cores(state), bits, strict=True))
    traces = contract("...aoa->...o", reduce(partial(contract, "...aob,...boc->...aoc"), picked))
    return traces.real**2 + traces.imag**2


def ring_amplitudes(state: Ring) -> Amplitudes:
    """The whole state vector, normalised."""

    def extended(row: Core, core: Core) -> Core:
        return contract("...asb,...btc->...astc", row, core).reshape(*row.shape[:-2], -1, core.shape[-1])

    check_qubits(state.n_qubits)
    return normalise(from_complex(contract("...asa->...s", reduce(extended, _cores(state)))))
