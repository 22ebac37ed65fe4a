"""EQSAM as an expert would write it on PennyLane's torch interface: eqsam_torch.py apart|together PROBLEM.

This is the peer's best case: backpropagation on `default.qubit`, whole batches by parameter broadcasting, overlaps and
sums taken on state vectors with no ancillas, and memories prepared once a step. "together" prepares queries and
memories in one call, which halves the gates that Python dispatches; "apart" lets the queries share their matrices.
"""

import sys
from itertools import combinations

import pennylane as qml
import torch
from eqsam_problem import Problem
from torch_training import serve_training


class EQSAM(torch.nn.Module):
    def __init__(self, problem, together):
        super().__init__()
        self.weights = torch.nn.ParameterDict({name: torch.tensor(own) for name, own in problem.weights().items()})
        self.wires, self.n_layers, self.together = range(problem.qubits), problem.layers, together
        device = qml.device("default.qubit", wires=problem.qubits)
        self.embed, self.read_out = (
            qml.QNode(circuit, device, interface="torch", diff_method="backprop")
            for circuit in (self._embedding, self._feed_forward)
        )

    def _embedding(self, x, weights):
        angles = iter(weights.unbind(-1))
        qml.AngleEmbedding(x, self.wires)
        for _ in range(self.n_layers):
            for pair in combinations(self.wires, 2):
                qml.IsingZZ(next(angles), pair)
            for wire in self.wires:
                qml.RY(next(angles), wire)
            qml.AngleEmbedding(x, self.wires)
        return qml.state()

    def _feed_forward(self, state, weights):
        qml.StatePrep(state, self.wires, validate_norm=False)
        for wire in self.wires[:-1]:
            qml.CNOT([wire, wire + 1])
        for wire, angles in enumerate(weights.view(-1, 3)):
            qml.Rot(*angles, wire)
        return qml.expval(qml.X(0)), qml.expval(qml.Y(0)), qml.expval(qml.Z(0))

    def forward(self, tokens):
        own, rows = self.weights, tokens.flatten(0, 1)
        if self.together:
            weights = torch.cat([own["query"].expand(len(rows), -1), own["memory"]])
            states = self.embed(torch.cat([rows, own["upload"]]), weights)
            queries, memories = states[: len(rows)], states[len(rows) :]
        else:
            queries, memories = self.embed(rows, own["query"]), self.embed(own["upload"], own["memory"])
        keys, values = memories.chunk(2)
        local = (queries @ keys.mH).abs().to(values.dtype) @ values
        local = torch.nn.functional.normalize(local, dim=-1).unflatten(0, tokens.shape[:2])
        pooled = torch.nn.functional.normalize(own["pooling"].to(local.dtype) @ local, dim=-1)
        scores = 1 + torch.stack(self.read_out(pooled, own["feed_forward"]), 1)
        return (scores / scores.sum(1, keepdim=True)).log()


if __name__ == "__main__":
    problem = Problem.parse(sys.argv[2])
    serve_training(EQSAM(problem, together=sys.argv[1] == "together"), problem)
