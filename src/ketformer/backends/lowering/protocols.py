"""The three protocols that real qubits run, each with its experiment."""

from typing import Literal, NamedTuple, get_args

import jax.numpy as jnp
from numpy.typing import NDArray

from ketformer.backends.lowering.experiment import Experiment
from ketformer.backends.lowering.preparation import by_slot, is_post_selected, preparation
from ketformer.circuit import State, templates

OverlapMethod = Literal["inverse", "swap"]


def check_overlap_test(method: OverlapMethod) -> None:
    if method not in get_args(OverlapMethod):
        raise ValueError(f"overlap_test must be 'inverse' or 'swap', but got {method!r}.")


class Measurement(NamedTuple):
    """Measure `wires` of a state, once in each of `bases`. A model may say that only some outcomes are `used`."""

    state: State
    wires: tuple[int, ...]
    bases: tuple[str, ...]
    used: tuple[int, ...] | None = None

    def experiment(self) -> Experiment:
        circuit, angles = preparation(self.state)
        ancillas = tuple(range(self.state.n_qubits, circuit.n_qubits))
        n_outcomes = 2 ** len(self.wires)
        return Experiment(angles, "measurement", circuit, ancillas, self.wires, self.bases, n_outcomes, self.used)


class OverlapTest(NamedTuple):
    """Compare all pairs along the last axes. For F = |<bra|ket>|^2, outcome 0 has probability F, or (1 + F) / 2.

    A SWAP test may compare the first `n_compared` wires only. If it is `resolved`, it also reads the ket's other
    wires and the bra's, as the lower bits of its outcome.
    """

    kets: State
    bras: State
    method: OverlapMethod
    n_compared: int | None = None
    resolved: bool = False

    @property
    def swaps(self) -> bool:
        """A post-selected state has no inverse."""
        return self.method == "swap" or is_post_selected(self.bras)

    def experiment(self) -> Experiment:
        ket, bra, n = preparation(self.kets), preparation(self.bras), self.kets.n_qubits
        angles = (
            *(block[..., None, :] if block.ndim > 1 else block for block in ket.angles),
            *(block[..., None, :, :] if block.ndim > 1 else block for block in bra.angles),
        )
        ancillas = tuple(range(n, ket.circuit.n_qubits))
        if not self.swaps:
            circuit = templates.inverse_test(ket.circuit, bra.circuit)
            return Experiment(angles, "inverse_test", circuit, ancillas, tuple(range(n)), ("Z" * n,), 2)
        circuit = templates.swap_test(ket.circuit, bra.circuit, self.n_compared or n)
        ancillas += tuple(range(ket.circuit.n_qubits + n, circuit.n_qubits - 1))
        rest = range(self.n_compared or n, n) if self.resolved else ()
        read = (circuit.n_qubits - 1, *rest, *(ket.circuit.n_qubits + wire for wire in rest))
        return Experiment(angles, "swap_test", circuit, ancillas, read, ("X".ljust(len(read), "Z"),), 2 ** len(read))


class HadamardTest(NamedTuple):
    """For the pairs (rows[i], columns[i]) along the last axes, P(0) - P(1) is Re <bra|ket> in X, and Im in Y.

    Post-selected states count as their circuits leave them, unnormalised.
    """

    kets: State
    bras: State
    rows: NDArray
    columns: NDArray
    bases: tuple[str, ...]

    def experiment(self) -> Experiment:
        ket, bra = preparation(self.kets).taking(self.rows), preparation(self.bras).taking(self.columns)
        widths = [[block.shape[-1] for block in side.angles] for side in (ket, bra)]
        if ket.circuit == bra.circuit and widths[0] == widths[1]:
            differ = [left is not right for left, right in zip(bra.angles, ket.angles, strict=True)]
            circuit = templates.hadamard_test(ket.circuit, by_slot(ket.angles, differ))
            angles = tuple(
                templates.multiplexed_angles(jnp.stack(jnp.broadcast_arrays(*pair), -2)) if differs else pair[0]
                for *pair, differs in zip(bra.angles, ket.angles, differ, strict=True)
            )
        else:
            circuit, angles = templates.controlled_hadamard_test(ket.circuit, bra.circuit), ket.angles + bra.angles
        last, pairs = circuit.n_qubits - 1, jnp.zeros((len(self.rows), 0))  # the axis of pairs, even if no angle has it
        ancillas = tuple(range(self.kets.n_qubits, last))
        return Experiment((*angles, pairs), "hadamard_test", circuit, ancillas, (last,), self.bases, 2)


Protocol = Measurement | OverlapTest | HadamardTest
