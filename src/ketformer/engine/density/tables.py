"""A circuit as a table of steps on a density matrix's Pauli coefficients.

The state is the real vector of <P>, for all Pauli strings P, each numbered by a base-4 digit a wire. Every basis gate
pairs each string with one other, and depolarising noise shrinks the strings that are not I on the gate's wires:

    new[P] = shrink * (cos * old[P] + sign[P] * sin * old[partner of P]),  or shrink * old[P] where sign[P] is 0.

H and CNOT take this form at a quarter turn.
"""

import math
from collections.abc import Sequence
from functools import cache, lru_cache, reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ketformer.circuit import Circuit, Slot
from ketformer.engine.qubits.basis_gates import in_basis_gates

LETTERS = "IXYZ"
N_PAIRS = 16  # of digits, on a step's two wires; a one-wire step names its wire twice

# A step's columns. PARTNERS and SIGNS each start a run of N_PAIRS, and a partner is an XOR mask.
HIGH_SHIFT, LOW_SHIFT, IS_CNOT, IS_ROTATION, PARTNERS = range(5)
SIGNS = PARTNERS + N_PAIRS
N_COLUMNS = SIGNS + N_PAIRS

_PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_QUARTER_TURNS = {f"r{axis}": (_PAULIS[0] - 1j * _PAULIS[k + 1]) / math.sqrt(2) for k, axis in enumerate("xyz")}
_MATRICES = _QUARTER_TURNS | {"h": (_PAULIS[1] + _PAULIS[3]) / math.sqrt(2), "x": np.eye(4)[[0, 1, 3, 2]]}


class Tables(NamedTuple):
    """Step t turns by offsets[t] + scales[t] * angles[slots[t]]."""

    steps: NDArray[np.int32]
    slots: NDArray[np.int32]
    scales: NDArray[np.float64]
    offsets: NDArray[np.float64]


@cache
def _pairing(name: str) -> tuple[NDArray, NDArray]:
    """For each Pauli string on a gate's wires: the XOR mask of its partner, and the sign between them."""
    gate = _MATRICES[name]
    strings = np.array([reduce(np.kron, factors) for factors in product(_PAULIS, repeat=len(gate) // 2)])
    transfer = np.einsum("pij,qji->pq", strings, gate @ strings @ gate.conj().T).real.round() / len(gate)
    own, partners = np.arange(len(strings)), np.abs(transfer).argmax(1)
    return own ^ partners, np.where(transfer.diagonal() == 1, 0, transfer[own, partners])


@lru_cache(maxsize=256)
def tabulate(circuit: Circuit) -> Tables:
    gates = in_basis_gates(circuit).gates
    steps, turns = np.zeros((len(gates), N_COLUMNS), np.int32), np.zeros((3, len(gates)))
    for step, turn, gate in zip(steps, turns.T, gates, strict=True):
        high, low = 2 * gate.touched[0], 2 * gate.touched[-1]
        masks, signs = _pairing(gate.name)
        step[:PARTNERS] = high, low, bool(gate.controls), gate.angle is not None
        step[PARTNERS:SIGNS] = np.resize(masks >> 2 << high | (masks & 3) << low, N_PAIRS)
        step[SIGNS:] = np.resize(signs, N_PAIRS)
        if isinstance(gate.angle, Slot):
            turn[:2] = gate.angle.index, gate.angle.scale
        else:
            turn[2] = math.pi / 2 if gate.angle is None else gate.angle
    return Tables(steps, turns[0].astype(np.int32), *turns[1:])


def measured_strings(wires: Sequence[int], basis: str) -> tuple[NDArray, NDArray]:
    """For each subset of `wires`: the number of its Pauli string in `basis`, and how many of its wires are not Z."""
    subsets = np.array(list(product((0, 1), repeat=len(wires))))
    digits = np.array([LETTERS.index(letter) for letter in basis])
    return subsets @ (digits << 2 * np.array(wires)), subsets @ (digits != LETTERS.index("Z"))


def segment_length(n_steps: int) -> int:
    """Noise cannot be undone accurately, so gradients keep a state for each segment and run each one again."""
    return math.isqrt(n_steps) + 1
