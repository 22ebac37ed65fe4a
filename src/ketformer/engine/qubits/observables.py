"""What can be measured: each set of observables gives its expectations in states, or its matrices in a basis."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from ketformer.engine.qubits.amplitudes import Amplitudes, along, real_inner, times_i


def _apply_pauli(states: Amplitudes, pauli: str) -> Amplitudes:
    for wire, letter in enumerate(pauli):
        split = states.reshape(2**wire, 2, len(states) >> wire + 1, *states.shape[1:])
        if letter in "YZ":
            split = split * along(1, [1, -1], split)
        if letter in "XY":
            split = jnp.flip(split, 1)
        states = split.reshape(states.shape)
        if letter == "Y":
            states = times_i(states)
    return states


class Paulis(NamedTuple):
    strings: tuple[str, ...]

    def expectations(self, states: Amplitudes) -> Float[Array, "paulis *shape"]:
        if not self.strings:
            return jnp.zeros((0, *states.shape[2:]), states.dtype)
        return jnp.stack([jnp.sum(states * _apply_pauli(states, pauli), (0, 1)) for pauli in self.strings])

    def matrices(self, basis: Amplitudes) -> Float[Array, "paulis basis basis"]:
        """The real parts, which are all that real combinations of the basis need."""
        return real_inner(jnp.concatenate([_apply_pauli(basis, pauli) for pauli in self.strings], -1), basis).reshape(
            len(self.strings), -1, basis.shape[-1]
        )


def _rotate_to_z(states: Amplitudes, wire: int, letter: str) -> Amplitudes:
    """(P + Z) / sqrt(2) exchanges the eigenstates of the Pauli P with those of Z."""
    return (_apply_pauli(states, "I" * wire + letter) + _apply_pauli(states, "I" * wire + "Z")) * 0.5**0.5


class Outcomes(NamedTuple):
    """The projectors on each outcome of `wires`, the first of which is the most significant bit.

    They are repeated for each of `bases`, which has a letter for each wire, or none for Z on all.
    """

    wires: Sequence[int]
    bases: Sequence[str] = ("",)

    def _by_outcome(self, states: Amplitudes) -> Float[Array, "outcomes rest 2 *shape"]:
        n_qubits, count, parts = len(states).bit_length() - 1, len(self.wires), []
        for basis in self.bases:
            rotated = states
            for wire, letter in zip(self.wires, basis, strict=False):
                rotated = rotated if letter == "Z" else _rotate_to_z(rotated, wire, letter)
            by_wire = jnp.moveaxis(rotated.reshape(*[2] * n_qubits, *states.shape[1:]), self.wires, range(count))
            parts.append(by_wire.reshape(2**count, 2 ** (n_qubits - count), *states.shape[1:]))
        return jnp.concatenate(parts)

    def expectations(self, states: Amplitudes) -> Float[Array, "outcomes *shape"]:
        return jnp.sum(self._by_outcome(states) ** 2, (1, 2))

    def matrices(self, basis: Amplitudes) -> Float[Array, "outcomes basis basis"]:
        return real_inner(*[self._by_outcome(basis)] * 2)
