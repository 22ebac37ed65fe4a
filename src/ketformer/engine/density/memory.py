"""Refuse a density matrix that cannot fit, and say what can."""

import math
from collections.abc import Sequence

from ketformer.engine.free_memory import available_bytes


def require_room(n_qubits: int, coefficient_bytes: Sequence[int], gradients: bool, at_most: int) -> None:
    """`coefficient_bytes` is what each Pauli coefficient takes in prediction, and what it takes in training."""
    available = available_bytes()
    fitting = [int(math.log2(max(1, min(available, at_most) // own))) // 2 for own in coefficient_bytes]
    if n_qubits > fitting[gradients]:
        raise MemoryError(
            f"Gate noise on a circuit of {n_qubits} qubits, ancillas included, needs about "
            f"{4**n_qubits * coefficient_bytes[gradients] / 1e9:,.1f} GB of memory, but {available / 1e9:,.1f} GB is "
            f"free. Up to {fitting[0]} qubits fit for prediction, and {fitting[1]} for training. "
            "Use fewer qubits or memories, or leave the gate noise out."
        )
