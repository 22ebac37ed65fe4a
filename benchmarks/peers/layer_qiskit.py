"""A circuit layer's training step on Qiskit Machine Learning: layer_qiskit.py PROBLEM...

It runs on Aer's exact estimator, on a few of the batch's samples only, and without the optimiser's update.
"""

import sys

import numpy as np
from harness import serve
from layer_problem import QISKIT_SAMPLES, Problem
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.primitives import EstimatorV2
from qiskit_machine_learning.gradients import ParamShiftEstimatorGradient
from qiskit_machine_learning.neural_networks import EstimatorQNN


def job(problem):
    n, weights = problem.qubits, problem.weights()
    x, w, circuit = ParameterVector("x", n), ParameterVector("w", len(weights)), QuantumCircuit(n)
    for axes, wires, angles in problem.gates(x, np.array(w.params)):
        if axes == "cnot":
            circuit.cx(*wires)
        else:
            for axis, angle in zip(axes, angles, strict=True):
                getattr(circuit, f"r{axis}")(angle, wires)
    estimator = EstimatorV2()
    network = EstimatorQNN(
        circuit=circuit,
        estimator=estimator,
        observables=SparsePauliOp.from_sparse_list([("Z", [wire], 1 / n) for wire in range(n)], n),
        input_params=x.params,
        weight_params=w.params,
        gradient=ParamShiftEstimatorGradient(estimator),
        default_precision=0,
    )
    features, targets = (array[:QISKIT_SAMPLES] for array in problem.data())

    def train():
        residuals = network.forward(features, weights) - targets
        gradient = 2 * np.mean(residuals * network.backward(features, weights)[1][:, 0], 0)
        return 1, gradient.tolist()

    return train


if __name__ == "__main__":
    serve({name: job(Problem.parse(name)) for name in sys.argv[1:]})
