import json
from copy import copy

import equinox as eqx
import jax
import numpy as np
import pytest
from oracles import finite_differences
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit.primitives import StatevectorSampler
from qiskit.quantum_info import Statevector
from sklearn.base import clone

import ketformer as kf
from ketformer.circuit import as_parametric, templates
from ketformer.estimators.named import estimator_named
from ketformer.nn.circuit_weights import is_classical

X, W = ParameterVector("x", 3), ParameterVector("w", 2)
ANSATZ = real_amplitudes(2, reps=1)
ANSATZ.crz(ANSATZ.parameters[0] * ANSATZ.parameters[1], 0, 1)
EMBEDDING = QuantumCircuit(2, global_phase=X[0] * W[1])  # in a sum of states, this phase changes the result
EMBEDDING.ry(X[0] + W[0], 0)
EMBEDDING.rx(X[1] * X[2], 1)
EMBEDDING.cp(W[1], 0, 1)
EMBEDDING.h(1)
TOKENS = np.random.default_rng(0).normal(size=(8, 2, 3)).astype(np.float32)
LABELS = np.arange(8) % 2


def eqsam(**settings):
    settings = {"embedding": EMBEDDING, "feed_forward": ANSATZ, "n_memories": 2, "epochs": 2} | settings
    return kf.EQSAMClassifier(tokenizer="passthrough", verbose=False, **settings)


@pytest.fixture(scope="module")
def fitted():
    return eqsam().fit(TOKENS, LABELS)


def test_eqsam_on_a_users_circuits_follows_its_equations_in_qiskit():
    sizes = {"n_memories": 2, "n_tokens": 2, "n_classes": 2, "trainable_scale": False}
    model = kf.nn.EQSAM(embedding=EMBEDDING, feed_forward=ANSATZ, **sizes, key=jax.random.key(0))

    def states(features, weights):
        bound = (EMBEDDING.assign_parameters(np.r_[w, x].astype(float)) for x, w in zip(features, weights, strict=True))
        return np.array([Statevector(circuit).data for circuit in bound])

    def first_class(value_weights):
        queries, keys = states(TOKENS[0], [model.query.weights] * 2), states(model.key.uploads, model.key.weights)
        attended = abs(queries @ keys.conj().T) @ states(model.value.uploads, value_weights)
        pooled = (attended / np.linalg.norm(attended, axis=1, keepdims=True)).sum(0)
        feed_forward = ANSATZ.assign_parameters(model.feed_forward.tolist())
        return np.log(Statevector(pooled / np.linalg.norm(pooled)).evolve(feed_forward).probabilities([0])[0])

    value, gradient = eqx.filter_jit(eqx.filter_value_and_grad(lambda model: model(TOKENS[0])[0]))(model)
    assert value == pytest.approx(first_class(model.value.weights), abs=1e-5)
    np.testing.assert_allclose(gradient.value.weights, finite_differences(first_class, model.value.weights), atol=1e-4)


def test_the_circuits_set_the_sizes_and_are_saved_as_data(fitted, tmp_path):
    assert (fitted.sizes_["n_qubits"], fitted.sizes_["embedding"]) == (2, as_parametric(EMBEDDING))
    fitted.save(tmp_path / "model")
    loaded = kf.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(TOKENS), fitted.predict_proba(TOKENS))
    assert clone(loaded).embedding == as_parametric(clone(fitted).embedding)


@pytest.mark.parametrize(
    "backend",
    [
        lambda: kf.backends.Noisy(depolarizing=1e-6),
        lambda: kf.backends.Qiskit(StatevectorSampler(seed=np.random.default_rng(0)), shots=4000),
    ],
    ids=["noisy", "sampler"],
)
def test_real_circuits_keep_the_phases_of_a_users_circuit(fitted, backend):
    measured = copy(fitted).set_params(backend=backend()).predict_proba(TOKENS[:1])
    np.testing.assert_allclose(measured, fitted.predict_proba(TOKENS[:1]), atol=0.06)


def test_it_trains_under_shots_exports_and_has_a_cost(tmp_path):
    model = eqsam(backend=kf.backends.Noisy(shots=500), feed_forward=None).fit(TOKENS, LABELS)
    assert np.isfinite(model.history_.loss).all()
    assert kf.cost(model, TOKENS[:1]).two_qubit_gates > 0
    kf.interop.export(model, TOKENS[:1], tmp_path / "out")
    assert list((tmp_path / "out").rglob("*.qasm"))


@pytest.mark.parametrize(
    ("name", "settings", "n_circuit_weights"),
    [
        ("eqsam", {"embedding": zz_feature_map(3), "feed_forward": ANSATZ, "free_memories": True}, 4 * 20 + 4 + 4),
        ("pairwise", {"embedding": templates.embedding(2, 1), "preset": "paper"}, 3 * 3 + 4 + 6),
        ("qcsam", {"embedding": EMBEDDING, "feed_forward": ANSATZ}, 3 * 2 + 2 * 4 + 2 + 4),
        ("qmsan", {"embedding": zz_feature_map(2).compose(ANSATZ)}, 3 * 4),
        ("qsann", {"embedding": zz_feature_map(2), "ansatz": ANSATZ, "n_qubits": 2}, 3 * 4),
        ("quixer", {"ansatz": ANSATZ, "feed_forward": ANSATZ, "n_qubits": 2}, 2 * 4 + 4 + 4),
        ("hqvit", {"ansatz": ANSATZ, "n_layers": 1}, 3 * 4),
        ("qksan", {"ansatz": ANSATZ}, 3 * 4 + 2),
        ("qsan", {"ansatz": ANSATZ}, 3 * 4),
        ("qcnn", {"ansatz": ANSATZ}, 3 * 4 + 6),
    ],
)
def test_each_open_model_takes_circuits_and_its_file_keeps_them(name, settings, n_circuit_weights, tmp_path, images):
    model = estimator_named(name)(**settings, verbose=False).prepare(images[0], images[1] % 2)
    in_circuits = eqx.filter(model.model_, is_classical(model.model_), inverse=True)
    assert sum(leaf.size for leaf in jax.tree.leaves(in_circuits)) == n_circuit_weights
    assert jax.eval_shape(lambda module: module(model.tokenize(images[0][:3])), model.model_).shape == (3, 2)
    model.save(tmp_path / "model")
    assert eqx.tree_equal(*jax.tree.map(np.asarray, (kf.load(tmp_path / "model").model_, model.model_)))


def test_without_entanglement_a_users_circuits_keep_their_weights_and_lose_their_two_qubit_gates(fitted):
    model = eqsam(entangle=False).prepare(TOKENS, LABELS).model_
    gates = model.query.circuit.circuit.gates + model.feed_forward_circuit.circuit.gates
    assert max(len(gate.touched) for gate in gates) == 1
    assert [*map(np.shape, jax.tree.leaves(model))] == [*map(np.shape, jax.tree.leaves(fitted.model_))]


def test_the_command_line_reads_a_circuit_from_its_file(run, tmp_path):
    (file := tmp_path / "mine.qasm").write_text(qasm3.dumps(zz_feature_map(2, reps=1)))
    settings = [f"--set={each}" for each in (f"embedding={file}", "n_tokens=2", "n_memories=2", "calibrate=false")]
    status, output, _ = run("train", "eqsam", "--classes", "0,1", "--epochs", 1, *settings, "--json")
    assert (status, json.loads(output)["embedding"]) == (0, repr(kf.circuit.from_qasm(file.read_text())))
    assert "none.qasm" in run("train", "eqsam", "--classes", "0,1", "--set", "embedding=none.qasm")[2]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (eqsam(embedding=ANSATZ), 'reads no features.*"x"'),
        (eqsam(feed_forward=EMBEDDING), "takes only weights"),
        (eqsam(feed_forward=real_amplitudes(3)), "has 3 qubits.*n_qubits=2"),
        (eqsam(n_qubits=3), "has 2 qubits.*n_qubits=3"),
        (eqsam(embedding=zz_feature_map(2)), "embedding's n_features is 2"),
        (eqsam(embedding="zz"), "QuantumCircuit"),
        (kf.QMSANClassifier(embedding=EMBEDDING, tokenizer="passthrough"), "a feature for each"),
        (kf.QSANNClassifier(embedding=EMBEDDING, n_qubits=2, tokenizer="passthrough"), "only features"),
    ],
)
def test_a_circuit_that_does_not_fit_its_place_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(TOKENS, LABELS)
