"""The regression that every contestant of layer_speed.py trains: one circuit, the mean of Z, squared error and Adam."""

from typing import NamedTuple

import numpy as np

ANSATZES = ("efficient_su2", "StronglyEntanglingLayers")
QISKIT_SAMPLES = 2  # Qiskit Machine Learning would take minutes on whole batches
LAYERS, BATCH, STEPS_PER_EPOCH, LEARNING_RATE = 3, 32, 8, 0.01


class Problem(NamedTuple):
    """efficient_su2 follows z_feature_map, and StronglyEntanglingLayers follows AngleEmbedding."""

    ansatz: str
    qubits: int

    @classmethod
    def parse(cls, text):
        ansatz, qubits = text.split(":")
        return cls(ansatz, int(qubits))

    def weights(self):
        count = self.qubits * (2 * (LAYERS + 1) if self.ansatz == "efficient_su2" else 3 * LAYERS)
        return np.random.default_rng(0).uniform(0, 2 * np.pi, count).astype(np.float32)

    def data(self):
        features = np.random.default_rng(1).uniform(0, np.pi, (BATCH * STEPS_PER_EPOCH, self.qubits))
        return features.astype(np.float32), np.cos(features[:, :1]).astype(np.float32)

    def gates(self, x, weights):
        """("cnot", wires, None), or (axes, wire, angles) for a run of rotations, which a peer may apply as one gate."""
        n, wires = self.qubits, range(self.qubits)
        if self.ansatz == "efficient_su2":
            yield from (("yz", wire, (np.pi / 2, x[wire] * 2)) for wire in wires)
            for layer, angles in enumerate(weights.reshape(-1, 2, n)):
                if layer:
                    yield from (("cnot", (wire, wire + 1), None) for wire in reversed(range(n - 1)))
                yield from (("yz", wire, angles[:, wire]) for wire in wires)
        else:
            yield from (("x", wire, (x[wire],)) for wire in wires)
            for layer, angles in enumerate(weights.reshape(-1, n, 3)):
                yield from (("zyz", wire, angles[wire]) for wire in wires)
                yield from (("cnot", (wire, (wire + layer % (n - 1) + 1) % n), None) for wire in wires)
