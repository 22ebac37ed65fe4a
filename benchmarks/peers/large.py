"""One large circuit's value and adjoint gradient on PennyLane Lightning or Qulacs: large.py PEER PROBLEM...

This is the peers' best case: circuits are built beforehand, Lightning is called without a QNode and computes in
complex64, and Qulacs, which has complex128 only, is timed on the gradient alone.
"""

import sys

import numpy as np
from harness import serve
from large_problem import Problem


def lightning(problem):
    import pennylane as qml

    features, weights = problem.features()[0].tolist(), iter(problem.weights().tolist())
    gates = [qml.RY(angle, wire) for wire, angle in enumerate(features)]
    gates += [qml.CNOT(on) if name == "CNOT" else getattr(qml, name)(next(weights), on) for name, on in problem.gates()]
    trainable = range(problem.qubits, problem.qubits + len(problem.weights()))
    tape = qml.tape.QuantumScript(gates, [qml.expval(qml.Z(0))], trainable_params=list(trainable))
    device = qml.device("lightning.qubit", wires=problem.qubits, c_dtype=np.complex64)
    config = device.setup_execution_config(qml.devices.ExecutionConfig(gradient_method="adjoint"))

    def run():
        (value,), (gradient,) = device.execute_and_compute_derivatives([tape], config)
        return 1, [float(value), *map(float, gradient)]

    return run


def qulacs(problem):
    """Its rotations have the opposite sign."""
    from qulacs import Observable, ParametricQuantumCircuit, QuantumState

    circuit, weights = ParametricQuantumCircuit(problem.qubits), iter(problem.weights().tolist())
    for wire, angle in enumerate(problem.features()[0].tolist()):
        circuit.add_RY_gate(wire, -angle)
    for name, wires in problem.gates():
        if name == "CNOT":
            circuit.add_CNOT_gate(*wires)
        else:
            getattr(circuit, f"add_parametric_{name}_gate")(*wires, -next(weights))
    observable, state = Observable(problem.qubits), QuantumState(problem.qubits)
    observable.add_operator(1.0, "Z 0")
    circuit.update_quantum_state(state)
    value = observable.get_expectation_value(state)
    return lambda: (1, [value, *(-own for own in circuit.backprop(observable))])


if __name__ == "__main__":
    build = {"lightning": lightning, "qulacs": qulacs}[sys.argv[1]]
    serve({name: build(Problem.parse(name)) for name in sys.argv[2:]})
