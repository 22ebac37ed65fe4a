"""The circuit of large_states.py: Ry of the features, layers of Rz Ry Rz and a ring of CNOTs, and Z on wire 0."""

from typing import NamedTuple

import numpy as np

LAYERS = 4


class Problem(NamedTuple):
    qubits: int
    batch: int = 1

    @classmethod
    def parse(cls, text):
        return cls(*map(int, text.split(",")))

    def features(self):
        return np.random.default_rng(1).random((self.batch, self.qubits), np.float32)

    def weights(self):
        return np.random.default_rng(0).random(LAYERS * self.qubits * 3, np.float32)

    def gates(self):
        """(name, wires) after the features. Each rotation takes the next weight."""
        for _ in range(LAYERS):
            yield from ((name, (wire,)) for wire in range(self.qubits) for name in ("RZ", "RY", "RZ"))
            yield from (("CNOT", (wire, (wire + 1) % self.qubits)) for wire in range(self.qubits))
