"""The real circuit that makes a state."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array
from numpy.typing import NDArray

from ketformer.circuit import Circuit, Gate, Slot, State, combine, prepare, templates
from ketformer.circuit.stages import unwound
from ketformer.circuit.states import Combination, Evolved, Given, Polynomial
from ketformer.circuit.templates.polynomials import degree_angles, degree_phases, degree_preparation
from ketformer.circuit.templates.preparation import direction, magnitude


class Preparation(NamedTuple):
    """The state is on the circuit's first wires wherever the rest all read 0. `angles` are blocks, as in `prepare`."""

    circuit: Circuit
    angles: tuple[Array, ...]

    def taking(self, indices: NDArray) -> "Preparation":
        """The states at `indices` of the last axis."""
        return self._replace(angles=tuple(block[..., indices, :] if varies(block) else block for block in self.angles))


def varies(block: Array) -> bool:
    """Whether a block of angles differs along its states' last axis."""
    return block.ndim > 1 and block.shape[-2] != 1


def by_slot(blocks: Sequence[Array], flags: Sequence[bool]) -> tuple[bool, ...]:
    return tuple(flag for block, flag in zip(blocks, flags, strict=True) for _ in range(block.shape[-1]))


def is_post_selected(state: State) -> bool:
    return isinstance(unwound(state)[0], Combination | Polynomial)


def _polynomial(state: Polynomial) -> Preparation:
    """One LCU for each power of M, which acts where its wire of the degree register is 1."""
    n, degree = state.n_qubits, len(state.coefficients) - 1
    rotations, phases = degree_angles(state.coefficients)
    choose = Circuit(n).beside(degree_preparation(degree))
    term = state.terms.circuit.then(Circuit(1, [Gate("gphase", (), Slot(0))]))  # so that its phase is controlled too
    angles = (*state.terms.angles, direction(state.weights.real, state.weights.imag)[..., None])
    built = prepare(choose, rotations).then(Circuit(n).beside(degree_phases(degree)), phases)
    for wire in range(n, n + degree):
        terms = built.then(term.on(range(n), n_qubits=n + degree, controls=[wire]), *angles)
        built = combine(terms, magnitude(state.weights)[..., None, :])
    circuit, blocks = preparation(built.then(choose.inverse(), rotations))
    return Preparation(circuit, tuple(block[..., 0, :] if block.ndim > 1 else block for block in blocks))


def _start(state: State) -> Preparation:
    if isinstance(state, Polynomial):
        return _polynomial(state)
    if isinstance(state, Given):
        circuit = templates.state_preparation(state.n_qubits, phases=jnp.iscomplexobj(state.amplitudes))
        return Preparation(circuit, (templates.state_preparation_angles(state.amplitudes),))
    if isinstance(state, Combination):
        term, blocks = preparation(state.terms)
        circuit = templates.lcu(term, state.weights.shape[-1], by_slot(blocks, [*map(varies, blocks)]))
        select = (templates.multiplexed_angles(block)[..., None, :] if varies(block) else block for block in blocks)
        return Preparation(circuit, (*select, templates.lcu_angles(state.weights)))
    assert isinstance(state, Evolved)
    return Preparation(state.circuit, state.angles)


def preparation(state: State) -> Preparation:
    """A sum weighs its terms as their circuits leave them, so nested sums must have been through `Lowering.fold`."""
    start, later = unwound(state)
    circuit, angles = _start(start)
    for node in later:
        circuit, angles = circuit.then(node.circuit), angles + node.angles
    return Preparation(circuit, angles)
