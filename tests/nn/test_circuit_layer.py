import equinox as eqx
import jax
import numpy as np
import pytest
from library_circuits import qml
from qiskit import QuantumCircuit
from qiskit.circuit import library
from qiskit.primitives import StatevectorSampler
from qiskit.quantum_info import Pauli, SparsePauliOp, Statevector

import ketformer as kf
from ketformer.nn import CircuitLayer

KEY = jax.random.key(0)
CIRCUIT = library.zz_feature_map(2, reps=1).compose(library.efficient_su2(2, reps=1))
X = np.random.default_rng(0).uniform(size=(3, 2)).astype(np.float32)


def qiskit_states(layer):
    return [Statevector(CIRCUIT.assign_parameters([*row.tolist(), *layer.weights.tolist()])) for row in X]


def test_each_form_of_observable_keeps_its_own_qubit_order():
    total = SparsePauliOp(["XZ", "II", "YI"], [0.5, 2, -1])
    forms = [
        "ZI",
        "IZ",
        Pauli("ZI"),
        total,
        {"ZX": 0.5, "": 2, "IY": -1},
        0.5 * qml.Z(0) @ qml.X(1) - qml.Y(1),
        qml.H(0),
    ]
    theirs = [Pauli("IZ"), Pauli("ZI"), Pauli("ZI"), total, total, total - 2 * SparsePauliOp("II")]
    theirs.append(SparsePauliOp(["IX", "IZ"]) / 2**0.5)
    layer = CircuitLayer(CIRCUIT, forms, key=KEY)
    expected = [[state.expectation_value(each).real for each in theirs] for state in qiskit_states(layer)]
    np.testing.assert_allclose(eqx.filter_jit(layer)(X), expected, atol=1e-5)


def test_probabilities_have_qubit_0_as_the_highest_bit():
    layer = CircuitLayer(CIRCUIT, "probabilities", key=KEY)
    expected = [state.probabilities([1, 0]) for state in qiskit_states(layer)]
    np.testing.assert_allclose(eqx.filter_jit(layer)(X), expected, atol=1e-5)


@pytest.mark.parametrize(
    "backend",
    [
        lambda: kf.backends.Noisy(shots=20_000),
        lambda: kf.backends.Noisy(depolarizing=1e-5),
        lambda: kf.backends.Qiskit(StatevectorSampler(seed=np.random.default_rng(0)), shots=4000),
    ],
    ids=["shots", "gate noise", "sampler"],
)
def test_it_runs_on_every_backend(backend):
    layer = CircuitLayer(CIRCUIT, ["ZI", {"XY": 0.5, "II": 1}], key=KEY)
    run = eqx.filter_jit(layer)
    np.testing.assert_allclose(run(X, backend().bind(KEY)), run(X), atol=0.06)


def test_the_output_has_the_batchs_shape_even_without_features_or_weights():
    bell = QuantumCircuit(2)
    bell.h(0)
    bell.cx(0, 1)
    layer = eqx.filter_jit(CircuitLayer(bell, ["ZZ", "ZI"], key=KEY))
    np.testing.assert_allclose(layer(), [1, 0], atol=1e-6)
    np.testing.assert_allclose(layer(np.zeros((4, 3, 0))), np.broadcast_to([1, 0], (4, 3, 2)), atol=1e-6)


def test_wrapped_it_matches_pennylanes_torch_layer():
    torch = pytest.importorskip("torch")

    @qml.qnode(qml.device("default.qubit", wires=2))
    def qnode(inputs, weights):
        qml.AngleEmbedding(inputs, wires=range(2))
        qml.StronglyEntanglingLayers(weights, wires=range(2))
        return [qml.expval(qml.Z(1)), qml.expval(qml.X(0))]

    shapes = {"weights": (2, 2, 3)}
    ours = kf.torch.wrap(CircuitLayer(kf.circuit.from_pennylane(qnode, shapes, n_features=2), key=0))
    theirs = qml.qnn.TorchLayer(qnode, shapes, {"weights": ours.weights.detach().reshape(2, 2, 3).clone()})
    results = []
    for layer in ours, theirs:
        output = layer(x := torch.tensor(X, requires_grad=True))
        (output**2).sum().backward()
        results.append(torch.cat([part.ravel() for part in (output.detach(), x.grad, layer.weights.grad)]))
    np.testing.assert_allclose(*results, atol=1e-5)


def qnode_of(measure):
    @qml.qnode(qml.device("default.qubit", wires=["b", "a"]))
    def qnode(x):
        qml.RY(x[0], "a")
        qml.RX(x[1], "b")
        return measure(x)

    return qnode


@pytest.mark.parametrize(
    "measure",
    [
        lambda x: [qml.expval(2 * qml.X("a") @ qml.Y("b") + qml.Z("a")), qml.expval(qml.Projector([1], "b"))],
        lambda x: qml.probs(["a", "b"]),
        lambda x: qml.probs(),
    ],
)
def test_by_default_it_measures_what_the_qnode_does(measure):
    layer = CircuitLayer(kf.circuit.from_pennylane(qnode := qnode_of(measure), n_features=2), key=KEY)
    np.testing.assert_allclose(eqx.filter_jit(layer)(X[0]), qnode(X[0]), atol=1e-6)


@pytest.mark.parametrize(
    "measure",
    [
        lambda x: qml.var(qml.Z("a")),
        lambda x: qml.probs(op=qml.X("a")),
        lambda x: qml.expval(qml.s_prod(x[0], qml.Z("a"))),
    ],
)
def test_a_qnodes_other_measurements_are_never_replaced_in_silence(measure):
    imported = kf.circuit.from_pennylane(qnode_of(measure), n_features=2)
    assert CircuitLayer(imported, "Z", key=KEY).observables == ((("ZI", 1),),)
    with pytest.raises(ValueError, match="The QNode measures"):
        CircuitLayer(imported, key=KEY)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: CircuitLayer("h q[0];", key=KEY), "from_qasm"),
        (lambda: CircuitLayer(qnode_of(None), key=KEY), "weight_shapes"),
        (lambda: CircuitLayer(CIRCUIT, ["ZZZ"], key=KEY), "up to 2 letters"),
        (lambda: CircuitLayer(CIRCUIT, [Pauli("iZZ")], key=KEY), "Hermitian"),
        (lambda: CircuitLayer(CIRCUIT, [qml.Z("a")], key=KEY), "numbers from 0 to 1"),
        (lambda: CircuitLayer(CIRCUIT, [], key=KEY), "at least one"),
        (lambda: CircuitLayer(CIRCUIT, n_features=3, key=KEY), "has 2 features"),
        (lambda: CircuitLayer(library.efficient_su2(2), key=KEY)(X), 'named "x"'),
    ],
)
def test_bad_input_gets_a_clear_error(build, message):
    with pytest.raises(ValueError, match=message):
        build()
