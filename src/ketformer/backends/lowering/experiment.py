"""A batch of real circuits that differ only in their angles and in the basis that they are measured in."""

import math

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import NDArray

from ketformer.circuit import Circuit, Gate
from ketformer.engine.qubits.basis_gates import TO_Z, in_basis_gates

Shares = Float[Array, "bases outcomes *shape"]  # of all shots: those that are kept and have each outcome


class Experiment(eqx.Module):
    """A shot is kept if all `ancillas` read 0. Its outcome is then what `wires` read, most significant bit first.

    Readings past the last of `n_outcomes` count as the last. If `used` is given, the model discards all other outcomes.
    """

    angles: tuple[Array, ...]
    kind: str = eqx.field(static=True)
    circuit: Circuit = eqx.field(static=True)
    ancillas: tuple[int, ...] = eqx.field(static=True)
    wires: tuple[int, ...] = eqx.field(static=True)
    bases: tuple[str, ...] = eqx.field(static=True)
    n_outcomes: int = eqx.field(static=True)
    used: tuple[int, ...] | None = eqx.field(static=True, default=None)

    @property
    def shape(self) -> tuple[int, ...]:
        return jnp.broadcast_shapes(*(block.shape[:-1] for block in self.angles))

    @property
    def result_shape(self) -> tuple[int, ...]:
        return (len(self.bases), self.n_outcomes, *self.shape)

    @property
    def n_circuits(self) -> int:
        return len(self.bases) * math.prod(self.shape)

    @property
    def measured(self) -> tuple[int, ...]:
        return self.ancillas + self.wires

    @property
    def measured_bases(self) -> tuple[str, ...]:
        return tuple("Z" * len(self.ancillas) + basis for basis in self.bases)

    def angle_rows(self) -> NDArray[np.float64]:
        """The angles of each circuit of one basis, in C order."""
        count = math.prod(self.shape)
        blocks = (np.broadcast_to(block, (*self.shape, block.shape[-1])) for block in self.angles)
        return np.hstack([np.zeros((count, 0)), *(block.reshape(count, block.shape[-1]) for block in blocks)])

    def in_basis(self, basis: str) -> Circuit:
        """All that runs before `measured` are read in Z, in basis gates."""
        changes = ((wire, *TO_Z[letter]) for wire, letter in zip(self.wires, basis, strict=True) if letter != "Z")
        gates = (*in_basis_gates(self.circuit).gates, *(Gate(name, (wire,), angle) for wire, name, angle in changes))
        return Circuit(self.circuit.n_qubits, gates)

    def kept(self, readings: Float[Array, "bases readings *shape"]) -> Shares:
        """From the probabilities of all that `measured` can read to those of a kept shot with each outcome."""
        last = self.n_outcomes - 1
        return jnp.concatenate([readings[:, :last], readings[:, last : 2 ** len(self.wires)].sum(1, keepdims=True)], 1)
