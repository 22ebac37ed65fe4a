"""Qiskit's and PennyLane's own circuits, and how far an imported one is from its library in amplitudes and gradients.

The tests run a few of them, and benchmarks/imported_accuracy.py runs them all.
"""

import warnings
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector, library
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import SparsePauliOp, Statevector

import ketformer as kf

with warnings.catch_warnings(action="ignore"):  # PennyLane warns of a JAX that is newer than its interface supports
    import pennylane as qml


def errors(imported, their_state, seed=0, engine="auto"):
    """The largest differences in amplitudes and in gradients. `their_state` takes features and weights.

    The gradient is that of Re <probe|state>, which sees the global phase, and theirs is by finite differences.
    """
    rng, n = np.random.default_rng(seed), imported.n_features
    point = rng.uniform(0.2, 2, n + imported.n_weights).astype(np.float32)
    probe = rng.normal(size=2**imported.n_qubits) + 1j * rng.normal(size=2**imported.n_qubits)
    probe /= np.linalg.norm(probe)

    def ours(point):
        state = kf.backends.Exact(engine).amplitudes(imported.prepare(point[:n], point[n:]))
        return jnp.vdot(probe, state).real, state

    def theirs(point):
        return their_state(point[:n], point[n:])

    gradient, state = jax.jit(jax.grad(ours, has_aux=True))(point)
    point, steps = point.astype(float), 1e-6 * np.eye(len(point))
    differences = [np.vdot(probe, theirs(point + step) - theirs(point - step)).real / 2e-6 for step in steps]
    return np.abs(state - theirs(point)).max(), np.abs(gradient - np.array(differences)).max(initial=0)


def qiskit_errors(circuit, imported=None, **options):
    def their_state(features, weights):
        supply = iter(weights)
        values = [features[p.index] if p.name.startswith("x[") else next(supply) for p in circuit.parameters]
        return Statevector(circuit.assign_parameters(values)).reverse_qargs().data

    return errors(imported or kf.circuit.from_qiskit(circuit), their_state, **options)


def pennylane_errors(function, shapes, n_features, n_qubits, **options):
    device = qml.device("default.qubit", wires=n_qubits)

    def their_state(features, weights):
        sizes = np.cumsum([np.prod(shape, dtype=int) for shape in shapes.values()], dtype=int)
        arrays = [part.reshape(shape) for part, shape in zip(np.split(weights, sizes), shapes.values(), strict=False)]
        tape = qml.tape.make_qscript(function)(*[features] * bool(n_features), *arrays)
        return qml.execute([tape.copy(measurements=[qml.state()])], device)[0]

    imported = kf.circuit.from_pennylane(function, shapes, n_features=n_features, wires=n_qubits)
    return errors(imported, their_state, **options)


def random_qiskit(seed, n_qubits=4, depth=5):
    """Qiskit's random gates, with most angles and the global phase made random expressions of parameters."""
    rng, parameters = np.random.default_rng(seed), [*ParameterVector("x", 2), *ParameterVector("w", 3)]

    def expression():
        a, b = (parameters[index] for index in rng.choice(len(parameters), 2, replace=False))
        forms = [a, -0.5 * a, 1 - a, a + 2 * b, (2 - a) * (1 - b), a.sin() * b, 1 / (1 + a), b / (a + 2), 1.5**a]
        forms += [(a - b) ** 2 / 2, (a / 3).arccos(), (a / 3).arcsin() - b.arctan(), (a + 1).log(), (-a).exp(), 0.7]
        forms += [abs(a - 3), (a / 3).tan(), (a * b).cos(), (a + 1) ** 0.5, 2 - (a - b.sin()), (a / 2) ** b]
        return forms[rng.integers(len(forms))]

    circuit = QuantumCircuit(n_qubits, global_phase=expression())
    circuit.h(range(n_qubits))
    for instruction in random_circuit(n_qubits, depth, max_operands=4, seed=seed):
        gate = instruction.operation
        gate = gate.base_class(*(expression() for _ in gate.params))
        circuit.append(gate, [qubit for qubit in circuit.qubits if qubit in instruction.qubits][:: rng.choice([1, -1])])
    return circuit


def random_pennylane(seed, n_qubits=4, n_gates=14):
    """Random gates, some inverted and some controlled, as arguments for `pennylane_errors`."""
    kinds = "H X Y Z S T SX SWAP ISWAP SISWAP ECR CNOT CZ CY CH CSWAP Toffoli CCZ RX RY RZ PhaseShift Rot U1 U2 U3"
    kinds += " CRX CRY CRZ CRot ControlledPhaseShift CPhaseShift01 IsingXX IsingXY IsingYY IsingZZ PSWAP MultiRZ"
    kinds += " SingleExcitation SingleExcitationPlus FermionicSWAP GlobalPhase"

    def function(x, w):
        rng, parameters = np.random.default_rng(seed), [*x, *w]

        def expression():
            a, b = (parameters[index] for index in rng.choice(len(parameters), 2, replace=False))
            forms = [a, a - b / 2, a * b / 2, np.sin(a), qml.math.sqrt(a), np.tanh(a) * np.pi, np.arctan2(a, b), 0.7]
            return forms[rng.integers(len(forms))]

        for wire in range(n_qubits):
            qml.H(wire)
        for kind in map(partial(getattr, qml), rng.choice(kinds.split(), n_gates)):
            wires, count = rng.permutation(n_qubits).tolist(), kind.num_wires or int(rng.integers(1, 4))
            gate = kind(*(expression() for _ in range(kind.num_params)), wires=wires[:count])
            gate = qml.adjoint(gate) if rng.random() < 0.3 else gate
            if rng.random() < 0.3:
                qml.ctrl(gate, wires[-1], control_values=[bool(rng.integers(2))])

    return function, {"w": (3,)}, 2, n_qubits


def _after_hadamards(circuit):
    """Many circuits leave |0...0> as it is, which would hide a wrong gate."""
    whole = QuantumCircuit(circuit.num_qubits)
    for qubit in whole.qubits:
        whole.u(1 + whole.find_bit(qubit).index, 0.4, 0, qubit)
    return whole.compose(circuit)


def qiskit_library(n=4):
    """Functions that build each ansatz and feature map, by name. The classes are deprecated, but still in use."""
    cost = SparsePauliOp.from_sparse_list([("ZZ", [q, q + 1], 0.5 + q / 4) for q in range(n - 1)] + [("", [], 0.3)], n)
    field = SparsePauliOp.from_sparse_list([("XY"[q % 2], [q], 0.7) for q in range(n)], n)
    vector = np.random.default_rng(0).normal(size=(2**n, 2)) @ [1, 1j]
    builders = {
        "n_local": lambda: library.n_local(n, ["rx", "p"], ["cry", "ccx"], "circular", reps=1),
        "efficient_su2": lambda: library.efficient_su2(n),
        "real_amplitudes": lambda: library.real_amplitudes(n, "sca"),
        "pauli_two_design": lambda: library.pauli_two_design(n, seed=0),
        "excitation_preserving": lambda: library.excitation_preserving(n, reps=1),
        "excitation_preserving, fsim": lambda: library.excitation_preserving(n, "fsim", reps=1),
        "qaoa_ansatz": lambda: library.qaoa_ansatz(cost, reps=2),
        "hamiltonian_variational_ansatz": lambda: library.hamiltonian_variational_ansatz(cost + field, reps=2),
        "evolved_operator_ansatz": lambda: library.evolved_operator_ansatz([cost, field], reps=2),
        "z_feature_map": lambda: library.z_feature_map(n),
        "zz_feature_map": lambda: library.zz_feature_map(n),
        "pauli_feature_map": lambda: library.pauli_feature_map(n, 1, paulis=["Y", "XZ", "ZYX"], alpha=0.5),
        "NLocal": lambda: library.NLocal(n, library.RYGate(ParameterVector("t", 1)[0]), library.CZGate(), "full"),
        "TwoLocal": lambda: library.TwoLocal(n, ["ry", "rz"], "crx", "pairwise", reps=2),
        "EfficientSU2": lambda: library.EfficientSU2(n),
        "RealAmplitudes": lambda: library.RealAmplitudes(n),
        "PauliTwoDesign": lambda: library.PauliTwoDesign(n, seed=0),
        "ExcitationPreserving": lambda: library.ExcitationPreserving(n, "fsim", reps=1),
        "QAOAAnsatz": lambda: library.QAOAAnsatz(cost, reps=2),
        "EvolvedOperatorAnsatz": lambda: library.EvolvedOperatorAnsatz([cost, field], reps=2),
        "ZFeatureMap": lambda: library.ZFeatureMap(n),
        "ZZFeatureMap": lambda: library.ZZFeatureMap(n),
        "PauliFeatureMap": lambda: library.PauliFeatureMap(n, 1, paulis=["Y", "XZ", "ZYX"], alpha=0.5),
        "iqp": lambda: library.random_iqp(n, seed=0),
        "quantum_volume": lambda: library.quantum_volume(n, seed=0),
        "StatePreparation": lambda: library.StatePreparation(vector, normalize=True),
        "Initialize": lambda: library.Initialize(vector, normalize=True),
    }
    return {name: lambda build=build: _after_hadamards(build()) for name, build in builders.items()}


def pennylane_library(n=4):
    """The arguments of `pennylane_errors` for each embedding and layer template, by name."""
    wires, occupied = range(n), np.arange(n) < n // 2

    def embedding(template, n_features=n, **options):
        return lambda x: template(x, wires=wires, **options), {}, n_features, n

    def layer(template, shape, **options):
        def function(x, w):
            qml.AngleEmbedding(x, wires)
            template(w, wires=wires, **options)

        return function, {"w": shape}, n, n

    def two_design(x, first, w):
        qml.AngleEmbedding(x, wires)
        qml.SimplifiedTwoDesign(first, w, wires)

    def cv_layers(*w):
        qml.CVNeuralNetLayers(*w, wires=wires)

    cv_shapes = dict(zip("abcdefghijk", qml.CVNeuralNetLayers.shape(1, n), strict=True))
    basis = {"init_state": occupied.astype(int)}
    return {
        "AngleEmbedding": embedding(qml.AngleEmbedding, rotation="Y"),
        "AmplitudeEmbedding": embedding(qml.AmplitudeEmbedding, 2**n, normalize=True),
        "AmplitudeEmbedding, padded": embedding(qml.AmplitudeEmbedding, n + 1, pad_with=0.3),
        "IQPEmbedding": embedding(qml.IQPEmbedding, n_repeats=2),
        "QAOAEmbedding": (lambda x, w: qml.QAOAEmbedding(x, w, wires), {"w": qml.QAOAEmbedding.shape(2, n)}, n - 1, n),
        "BasisEmbedding, of fixed bits": (lambda: qml.BasisEmbedding(occupied.astype(int), wires), {}, 0, n),
        "BasisEmbedding": embedding(qml.BasisEmbedding),
        "DisplacementEmbedding": embedding(qml.DisplacementEmbedding),
        "SqueezingEmbedding": embedding(qml.SqueezingEmbedding),
        "StronglyEntanglingLayers": layer(qml.StronglyEntanglingLayers, (3, n, 3)),
        "BasicEntanglerLayers": layer(qml.BasicEntanglerLayers, (2, n)),
        "RandomLayers": layer(qml.RandomLayers, (2, 5), seed=0),
        "SimplifiedTwoDesign": (
            two_design,
            dict(zip(["first", "w"], qml.SimplifiedTwoDesign.shape(2, n), strict=True)),
            n,
            n,
        ),
        "GateFabric": layer(qml.GateFabric, qml.GateFabric.shape(2, n), include_pi=True, **basis),
        "ParticleConservingU1": layer(qml.ParticleConservingU1, qml.ParticleConservingU1.shape(1, n), **basis),
        "ParticleConservingU2": layer(qml.ParticleConservingU2, qml.ParticleConservingU2.shape(2, n), **basis),
        "CVNeuralNetLayers": (lambda **w: cv_layers(*w.values()), cv_shapes, 0, n),
    }
