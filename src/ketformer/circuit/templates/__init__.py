"""Circuits that several models share, and those that make their measurements on real qubits."""

from ketformer.circuit.templates.comparisons import controlled_hadamard_test, hadamard_test, inverse_test, swap_test
from ketformer.circuit.templates.layers import (
    cnot_chain,
    cnot_ring,
    embedding,
    feed_forward,
    hadamards,
    pairs,
    rotations,
)
from ketformer.circuit.templates.multiplexing import multiplexed, multiplexed_angles
from ketformer.circuit.templates.preparation import lcu, lcu_angles, state_preparation, state_preparation_angles

__all__ = [
    "cnot_chain",
    "cnot_ring",
    "controlled_hadamard_test",
    "embedding",
    "feed_forward",
    "hadamard_test",
    "hadamards",
    "inverse_test",
    "lcu",
    "lcu_angles",
    "multiplexed",
    "multiplexed_angles",
    "pairs",
    "rotations",
    "state_preparation",
    "state_preparation_angles",
    "swap_test",
]
