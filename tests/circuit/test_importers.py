import copy
import json
import pickle
import sys

import jax
import numpy as np
import pytest
from library_circuits import (
    pennylane_errors,
    pennylane_library,
    qiskit_errors,
    qiskit_library,
    qml,
    random_pennylane,
    random_qiskit,
)
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.circuit import Gate, Parameter, ParameterVector, library
from qiskit.quantum_info import Statevector, random_clifford, random_unitary

import ketformer as kf
from ketformer.circuit import ParametricCircuit, as_parametric, from_pennylane, from_qasm, from_qiskit, templates

X, W = ParameterVector("x", 2), ParameterVector("w", 12)


def amplitudes(circuit, features=(), weights=()):
    return jax.jit(lambda *point: kf.backends.EXACT.amplitudes(circuit.prepare(*point)))(
        np.array(features, float), np.array(weights, float)
    )


@pytest.mark.parametrize("name", ["efficient_su2", "qaoa_ansatz", "pauli_feature_map"])
def test_qiskits_library_agrees_in_amplitudes_and_gradients(name):
    assert max(qiskit_errors(qiskit_library(3)[name]())) < 1e-5


@pytest.mark.parametrize("name", ["StronglyEntanglingLayers", "IQPEmbedding", "AmplitudeEmbedding, padded"])
def test_pennylanes_templates_agree_in_amplitudes_and_gradients(name):
    assert max(pennylane_errors(*pennylane_library(4)[name])) < 1e-5


@pytest.mark.parametrize("seed", range(2))
def test_random_gates_with_random_expressions_agree(seed):
    assert max(qiskit_errors(random_qiskit(seed))) < 1e-5
    assert max(pennylane_errors(*random_pennylane(seed))) < 1e-5


def test_a_phase_under_control_becomes_relative_and_gates_are_known_by_class_not_name():
    inner = QuantumCircuit(1, global_phase=X[0] * W[0])
    inner.rz(W[0], 0)
    circuit = QuantumCircuit(4)
    circuit.h(range(4))
    circuit.append(inner.copy("rx").to_gate(), [1])
    circuit.append(inner.to_gate().control(2, ctrl_state=1, annotated=False), [2, 0, 3])
    circuit.append(library.CUGate(W[1], 0.2, 0.3, X[1], ctrl_state=0), [3, 1])
    circuit.append(library.SGate().control(1, annotated=True).inverse(annotated=True), [0, 2])
    circuit.append(library.SXGate().power(0.3, annotated=True), [2])
    circuit.append(library.MCMTGate(library.RYGate(0.4), 2, 2), [3, 1, 0, 2])
    circuit.append(library.PermutationGate([2, 0, 1]), [0, 1, 3])
    circuit.unitary(random_unitary(4, seed=0), [3, 0])
    circuit.barrier()
    circuit.assign_parameters({W[0]: 2 * W[2]}, inplace=True)
    assert max(qiskit_errors(circuit)) < 1e-5


def test_a_clifford_and_a_counted_loop_are_unrolled():
    circuit, unrolled = QuantumCircuit(2), QuantumCircuit(2)
    for each in circuit, unrolled:
        each.append(random_clifford(2, seed=1), [1, 0])
    with circuit.for_loop(range(3)) as step:
        circuit.rx(0.3 * step, 1)
    unrolled.rx(0.9, 1)
    overlap = np.vdot(amplitudes(from_qiskit(circuit)), Statevector(unrolled).reverse_qargs().data)
    assert abs(overlap) == pytest.approx(1, abs=1e-5)


def test_features_keep_their_places_in_the_vector_and_can_be_chosen():
    circuit, a = QuantumCircuit(2), Parameter("a")
    circuit.ry(X[0], 0)
    circuit.ry(a, 1)
    circuit.measure_all()
    assert (from_qiskit(circuit).n_features, from_qiskit(circuit).n_weights) == (2, 1)
    np.testing.assert_allclose(amplitudes(from_qiskit(circuit), [np.pi, 9], [0]), [0, 0, 1, 0], atol=1e-6)
    np.testing.assert_allclose(amplitudes(from_qiskit(circuit, [a]), [np.pi], [0]), [0, 1, 0, 0], atol=1e-6)
    with pytest.raises(ValueError, match="distinct parameters"):
        from_qiskit(circuit, ["b"])


def measured_midway(circuit):
    circuit.measure(0, 0)
    circuit.h(0)


def conditional(circuit):
    with circuit.if_test((0, 1)):
        circuit.x(0)


@pytest.mark.parametrize(
    ("add", "name"),
    [
        (lambda circuit: circuit.reset(0), "reset"),
        (lambda circuit: circuit.initialize([0, 1]), "initialize"),
        (measured_midway, "measure"),
        (conditional, "if_else.*classical control"),
        (lambda circuit: circuit.append(Gate("mystery", 1, []), [0]), "mystery"),
        (lambda circuit: circuit.append(library.HamiltonianGate(np.eye(2), W[0]), [0]), "hamiltonian"),
        (lambda circuit: circuit.rx(1j * W[0], 0), "rx.*real"),
    ],
)
def test_what_qiskit_cannot_give_as_unitary_gates_is_refused_by_name(add, name):
    add(circuit := QuantumCircuit(1, 1))
    with pytest.raises(ValueError, match=name):
        from_qiskit(circuit)


def test_qasm_3_keeps_features_the_order_of_weights_and_phases():
    circuit = library.zz_feature_map(2, reps=1)
    for number, weight in enumerate(W):  # as text, w_10 sorts before w_2
        getattr(circuit, ["rx", "ry", "rz"][number % 3])(weight, number % 2)
    assert max(qiskit_errors(circuit, from_qasm(qasm3.dumps(circuit)))) < 1e-5
    program = (
        'OPENQASM 3; include "stdgates.inc"; input float a; qubit[2] q; h q[0]; gphase(a); ctrl @ gphase(-a) q[0];'
    )
    np.testing.assert_allclose(amplitudes(from_qasm(program), [], [1]) * 2**0.5, [np.exp(1j), 0, 1, 0], atol=1e-6)


def test_qasm_2_has_qiskits_extra_gates_unless_the_program_defines_its_own():
    circuit = QuantumCircuit(2)
    circuit.sx(0)
    circuit.rzz(0.3, 0, 1)
    assert from_qasm(qasm2.dumps(circuit)) == from_qiskit(circuit)
    program = 'OPENQASM 2.0; include "qelib1.inc"; gate sx a { x a; } qreg q[1]; sx q[0];'
    np.testing.assert_allclose(amplitudes(from_qasm(program)), [0, 1], atol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("OPENQASM 2.0; qreg q[1]; reset q[0];", "reset"),
        ("OPENQASM 2.0; qreg q[1]; creg c[1]; if (c == 1) U(1, 2, 3) q[0];", "classical control"),
        ("OPENQASM 2.0; qreg q[1]; nothing q[0];", "nothing"),
        ("OPENQASM 3; qubit q; nothing q;", "nothing"),
        ("a circuit", "Cannot read"),
        ("", "Cannot read"),
    ],
)
def test_bad_qasm_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        from_qasm(text)


def test_a_qnode_keeps_its_devices_wires_and_a_tape_its_trainable_parameters():
    @qml.qnode(qml.device("default.qubit", wires=["b", "idle", "a"]))
    def qnode(inputs, scale, last):
        qml.AmplitudeEmbedding(inputs, wires=["a", "b"], normalize=True)
        qml.RX(scale * inputs[0], "a")
        qml.Rot(*last, "b")
        return qml.state()

    imported, x = from_pennylane(qnode, {"last": 3, "scale": 1}, n_features=4), np.arange(1.0, 5)
    np.testing.assert_allclose(amplitudes(imported, x, [1, 2, 3, 4]), qnode(x, 4, [1, 2, 3]), atol=1e-5)

    tape = qml.tape.QuantumScript([qml.RY(0, 0), qml.RY(np.pi, 2), qml.RY(0, 1)], trainable_params=[0, 2])
    np.testing.assert_allclose(amplitudes(from_pennylane(tape, n_features=1), [0], [np.pi]), np.eye(8)[3], atol=1e-6)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: qml.cond(qml.measure(0), qml.X)(1), "MidMeasure.*classical control"),
        (lambda x: qml.BitFlip(0.1, 0), "BitFlip"),
        (lambda x: qml.BasisEmbedding(x, [0, 1]), "BasisEmbedding"),
        (lambda x: qml.DisplacementEmbedding(x, [0, 1]), "Displacement"),
        (lambda x: qml.RX(x, 0), "RX.*batch"),
        (lambda x: qml.X(0) if x[0] > 0 else qml.Z(0), "cannot be compared"),
        (lambda x, w: qml.X(0), "weight_shapes"),
    ],
)
def test_what_pennylane_cannot_give_as_unitary_gates_is_refused_by_name(function, message):
    with pytest.raises(ValueError, match=message):
        from_pennylane(function, n_features=2)


def test_a_missing_library_is_named_with_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pennylane", None)
    with pytest.raises(ImportError, match=r"\[pennylane\]"):
        from_pennylane(print)


def test_an_imported_circuit_is_data():
    circuit = from_qiskit(random_qiskit(0))
    stored = as_parametric(json.loads(json.dumps(circuit.to_dict())))
    copies = [stored, pickle.loads(pickle.dumps(circuit)), copy.deepcopy(circuit), as_parametric(random_qiskit(0))]
    assert {*copies} == {circuit}
    assert {repr(each) for each in copies} == {repr(circuit)} != {repr(from_qiskit(random_qiskit(1)))}
    assert (stored.circuit, stored.formula, stored.angles) == (circuit.circuit, circuit.formula, circuit.angles)


@pytest.mark.parametrize(
    "change",
    [
        {"steps": [["feature", 0], ["save", 0]]},
        {"steps": [["feature", 0], ["sin", 1]]},
        {"steps": [["feature", 0], ["weight", 1]]},
        {"steps": [["feature", 0], ["constant", "1 + 1"]]},
        {"angles": [0, 2]},
        {"angles": [0]},
        {"amplitudes": [0, 1, 0]},
        {"gates": [["rx", [0.5], [1, 1.0], [], False]]},
        {"gates": [["rx", [0], [1, float("nan")], [], False]]},
        {"gates": None},
        {"n_qubits": "1"},
    ],
    ids=str,
)
def test_a_damaged_stored_circuit_is_refused(change):
    entries = as_parametric(templates.embedding(1, 1), n_features=1).to_dict()
    assert ParametricCircuit.from_dict(entries).n_weights == 1
    with pytest.raises(ValueError, match="not a stored circuit"):
        ParametricCircuit.from_dict(entries | change)


def test_a_circuit_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(kf.circuit.parametric, "MAX_GATES", 1000)
    doubling = "".join(f"gate g{n + 1} a {{ g{n} a; g{n} a; }}" for n in range(40))
    with pytest.raises(ValueError, match="more than 1,000 gates"):
        from_qasm(f"OPENQASM 2.0; gate g0 a {{ U(1, 2, 3) a; }} {doubling} qreg q[1]; g40 q[0];")
