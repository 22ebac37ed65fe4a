"""The weights and data that every contestant gets."""

import json
from typing import NamedTuple

import numpy as np


class Problem(NamedTuple):
    qubits: int = 4
    batch: int = 32
    tokens: int = 4
    memories: int = 4
    layers: int = 3

    @classmethod
    def parse(cls, text):
        return cls(*json.loads(text))

    @property
    def steps_per_epoch(self):
        return 48 if self.qubits <= 8 else 6

    def weights(self):
        n, rng = self.qubits, np.random.default_rng(0)
        per_embedding = self.layers * n * (n + 1) // 2
        shapes = {
            "query": (per_embedding,),
            "memory": (2 * self.memories, per_embedding),
            "upload": (2 * self.memories, n),
            "pooling": (self.tokens,),
            "feed_forward": (3 * n,),
        }
        return {name: rng.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}

    def data(self, n_samples=None):
        rng, n_samples = np.random.default_rng(1), n_samples or self.steps_per_epoch * self.batch
        tokens = rng.normal(size=(n_samples, self.tokens, self.qubits)).astype(np.float32)
        return tokens, rng.integers(3, size=n_samples)

    @property
    def n_predictions(self):
        return max(256, 2 ** (19 - self.qubits))
