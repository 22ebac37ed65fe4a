"""Circuits that compare two states. Each takes the ket's angles and then the bra's, unless it says otherwise."""

from ketformer.circuit.circuit import Circuit
from ketformer.circuit.gates import Gate
from ketformer.circuit.templates.multiplexing import multiplexed


def inverse_test(ket: Circuit, bra: Circuit) -> Circuit:
    """All wires read 0 with the probability |<bra|ket>|^2."""
    return ket.then(bra.inverse())


def swap_test(ket: Circuit, bra: Circuit, n_compared: int | None = None) -> Circuit:
    """The ket's wires, the bra's, and a last one on which <X> is |<bra|ket>|^2 (EQSAM's Eq. 15).

    Only the first `n_compared` wires of each are swapped, and by default all of them.
    """
    last = ket.n_qubits + bra.n_qubits
    swaps = (Gate("swap", (wire, ket.n_qubits + wire), controls=(last,)) for wire in range(n_compared or ket.n_qubits))
    return Circuit(last + 1, (*ket.beside(bra).gates, Gate("h", (last,)), *swaps))


def hadamard_test(circuit: Circuit, chosen: tuple[bool, ...] | None = None) -> Circuit:
    """For two states of one circuit: <X> + i <Y> is <bra|ket> on a last wire, which chooses the angles.

    The slots are those of `multiplexed(circuit, 1, chosen)`, with the bra as choice 0.
    """
    return Circuit(circuit.n_qubits + 1, (Gate("h", (circuit.n_qubits,)), *multiplexed(circuit, 1, chosen).gates))


def controlled_hadamard_test(ket: Circuit, bra: Circuit) -> Circuit:
    """`hadamard_test` for two different circuits, each of which is controlled whole."""
    last = max(ket.n_qubits, bra.n_qubits)
    ket, bra = (part.on(range(part.n_qubits), n_qubits=last + 1, controls=[last]) for part in (ket, bra))
    h, x = (Circuit(last + 1, [Gate(name, (last,))]) for name in "hx")
    return h.then(ket).then(x).then(bra).then(x)
