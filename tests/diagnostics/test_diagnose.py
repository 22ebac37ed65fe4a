import json

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from oracles import finite_differences, qiskit_state, random_circuit
from qiskit.quantum_info import Statevector, partial_trace, purity
from scipy.special import expit, log_softmax, softmax

import ketformer as kf
from ketformer.circuit import Circuit, Gate, cnot, prepare, templates
from ketformer.diagnostics import Fisher, meyer_wallach
from ketformer.diagnostics.ensemble import Ensemble
from ketformer.diagnostics.fisher import fisher_information

RNG = np.random.default_rng


class Given(eqx.Module):
    """Measures the state whose amplitudes are the sample."""

    def __call__(self, amplitudes, backend):
        return backend.expectations(kf.circuit.from_amplitudes(amplitudes), ["Z"])


def test_haar_states_have_the_closed_forms():
    amplitudes = RNG(0).normal(size=(1000, 8, 2)) @ [1, 1j]
    (state,) = kf.diagnose(Given(), amplitudes.astype(np.complex64)).states
    assert state.expressibility < 0.002
    assert state.frame_potential == pytest.approx(1, abs=0.02)
    assert state.entanglement == pytest.approx(6 / 9, abs=0.015)  # (2^n - 2) / (2^n + 1)
    assert state.haar_entanglement == 6 / 9


def test_one_fixed_state_is_as_inexpressive_as_can_be():
    diagnosis = kf.diagnose(Circuit(2, [Gate("h", (0,)), cnot(0, 1)]), n_draws=10)
    assert diagnosis.states[0].expressibility == pytest.approx(3 * np.log(75))  # (2^n - 1) log(bins)
    assert diagnosis.states[0].entanglement == pytest.approx(1)
    assert diagnosis.fisher is None
    assert "no gradient variance" in str(diagnosis)


def test_meyer_wallach_agrees_with_qiskits_partial_traces():
    state = qiskit_state(random_circuit(RNG(0), 4, 60), np.arange(5.0))
    purities = [purity(partial_trace(Statevector(state), list({0, 1, 2, 3} - {wire}))).real for wire in range(4)]
    assert meyer_wallach(state) == pytest.approx(2 * (1 - np.mean(purities)))
    assert meyer_wallach(np.array([0, 1, 1, 0, 1, 0, 0, 0]) / 3**0.5) == pytest.approx(8 / 9)  # the W state


@pytest.fixture(scope="module")
def product():
    return kf.diagnose(templates.rotations(6, "rx"), scan={"n_qubits": [2, 4, 6, 7], "depth": [2]}, n_draws=3000)


def test_a_global_cost_has_a_barren_plateau_and_a_local_one_has_none(product):
    """The costs are the product and the mean of cos(t / 2)^2 over the qubits."""
    scans, n = {(scan.setting, scan.cost): scan for scan in product.scans}, np.array([2, 4, 6])
    for cost, expected in ("global", (3 / 8) ** (n - 1) / 8), ("local", 1 / (8 * n**2)):
        points = scans["n_qubits", cost].points
        np.testing.assert_array_equal([point.n_active for point in points], n)
        for point, variance in zip(points, expected, strict=True):
            assert abs(point.variance - variance) < 3.5 * point.standard_error < 0.3 * variance
    assert scans["n_qubits", "global"].factor_per_qubit == pytest.approx(3 / 8, abs=0.02)
    (twice,) = scans["depth", "local"].points
    assert (twice.n_active, twice.variance) == (12, pytest.approx(1 / (8 * 36), rel=0.03))
    assert product.notes[0].startswith("n_qubits=7 was left out")


def test_product_states_have_the_closed_forms(product):
    (state,) = product.states
    assert state.entanglements.max() < 1e-5
    assert state.frame_potential == pytest.approx((3 / 8) ** 6 * 64 * 65 / 2, rel=0.05)
    np.testing.assert_allclose(product.fisher.eigenvalues, 1, atol=2e-3)  # each rotation's information is 1
    resolution = 1e4 / (2 * np.pi * np.log(1e4))
    assert product.fisher.effective_dimension(1e4) == pytest.approx(6 * np.log1p(resolution) / np.log(resolution))


def test_a_family_is_built_at_each_size_and_redundant_weights_add_no_rank():
    def family(n_qubits, depth):
        return templates.rotations(n_qubits, "rx").repeated(depth)

    diagnosis = kf.diagnose(family, scan={"n_qubits": [6], "depth": [2]}, n_draws=10)
    assert (diagnosis.n_weights, diagnosis.fisher.rank) == (12, 6)


def test_the_effective_dimension_averages_volumes_and_not_their_logarithms():
    fisher, k = Fisher(np.array([[3.0, 0], [1, 4]]), n_weights=2, highest_rank=9), 1000 / (2 * np.pi * np.log(1000))
    volumes = np.sqrt([1 + 1.5 * k, (1 + 0.5 * k) * (1 + 2 * k)])  # the mean trace is 4
    assert fisher.effective_dimension(1000) == pytest.approx(2 * np.log(volumes.mean()) / np.log(k))


class Linear(eqx.Module):
    weights: np.ndarray
    normalises: bool = False

    def __call__(self, x, backend):
        return jax.nn.log_softmax(x @ self.weights) if self.normalises else x @ self.weights


@pytest.mark.parametrize("outputs", ["classes", "labels", "values"])
def test_the_fisher_information_of_linear_models_is_the_textbooks(outputs):
    x, weights = RNG(0).normal(size=(20, 2)), RNG(1).normal(size=(2, 3))
    covariances = {
        "classes": [np.diag(p) - np.outer(p, p) for p in softmax(x @ weights, 1)],
        "labels": [np.diag(p * (1 - p)) for p in expit(x @ weights)],
        "values": [np.eye(3)] * len(x),
    }[outputs]
    expected = np.mean([np.kron(np.outer(row, row), own) for row, own in zip(x, covariances, strict=True)], 0)
    if outputs == "labels":
        ensemble = Ensemble(Linear(weights), x, outputs)
        fisher = fisher_information(ensemble, ensemble.weights[None], 20, RNG(0))
    else:
        fisher = kf.diagnose(Linear(weights, outputs == "classes"), x).own_fisher
    np.testing.assert_allclose(fisher.eigenvalues[0], np.linalg.eigvalsh(expected)[::-1], atol=1e-5)


def test_too_many_outputs_are_sampled_without_bias():
    x, weights = RNG(0).normal(size=(100, 2)), RNG(1).normal(size=(2, 30))
    trace = np.mean((x**2).sum(1) * (1 - np.exp(2 * log_softmax(x @ weights, 1)).sum(1)))
    fisher = kf.diagnose(Linear(weights, True), x).own_fisher
    assert fisher.highest_rank == 1000
    assert fisher.eigenvalues.sum() == pytest.approx(trace, rel=0.08)


def test_a_layers_own_weights_agree_with_qiskit():
    circuit, x = templates.embedding(2, 1), RNG(0).normal(size=(5, 2))
    layer = kf.nn.CircuitLayer(circuit, n_features=2, key=jax.random.key(0))
    diagnosis = kf.diagnose(layer, x, scan={}, n_draws=10)

    def root(sample, outcome):
        return finite_differences(lambda w: 2 * abs(qiskit_state(circuit, [*sample, *w])[outcome]), layer.weights)

    rows = np.array([root(sample, outcome) for sample in x for outcome in range(4)])
    np.testing.assert_allclose(diagnosis.own_fisher.eigenvalues[0], np.linalg.svdvals(rows) ** 2 / 5, atol=1e-4)
    states = [qiskit_state(circuit, [*sample, *layer.weights]) for sample in x]
    assert diagnosis.states[0].own_entanglement == pytest.approx(meyer_wallach(states).mean(), abs=1e-5)


def test_a_layer_has_the_gradient_variance_of_its_first_observable():
    """After one Rx on each qubit, <ZZ> = cos(a) cos(b), and on the first qubit alone it is cos(a)."""
    layer = kf.nn.CircuitLayer(templates.rotations(2, "rx"), [{"ZZ": 2}, "X"], key=jax.random.key(0))
    diagnosis = kf.diagnose(layer, scan={"n_qubits": [1]}, n_samples=1)
    assert diagnosis.gradient_variance["output"].variance == pytest.approx(4 / 4, rel=0.1)
    assert (diagnosis.scans[-1].cost, diagnosis.scans[-1].points[0].variance) == ("output", pytest.approx(2, rel=0.1))


def test_the_scores_of_a_users_classifier_are_normalised_first(images):
    class Scores(eqx.Module):
        weights: jax.Array

        def __init__(self, *, n_tokens, width, n_outputs, key):
            self.weights = jnp.zeros(n_outputs)

        def __call__(self, tokens, backend):
            return jnp.broadcast_to(self.weights + 5, (len(tokens), len(self.weights)))

    fisher = kf.diagnose(kf.ModuleClassifier(Scores), images[0], scan={}).own_fisher
    np.testing.assert_allclose(fisher.eigenvalues, [[0.5, 0]], atol=1e-6)  # of diag(p) - p p^T, for p = (1/2, 1/2)


def test_states_inside_vmap_are_left_out_with_a_note():
    class Mapped(eqx.Module):
        def __call__(self, x, backend):
            circuit = templates.rotations(1, "ry")
            return jax.vmap(lambda row: backend.expectations(prepare(circuit, jnp.sin(row)), ["Z"]))(x)

    assert "inside jax.vmap" in kf.diagnose(Mapped(), np.ones((2, 1)), n_draws=10).notes[-1]


def test_an_estimator_is_diagnosed_and_left_as_it_is(images):
    model = kf.EQSAMClassifier(n_qubits=2, n_tokens=2, n_memories=2, n_layers=1, entangle=False)
    diagnosis = kf.diagnose(model, images[0], scan={"n_qubits": [2, 0]}, n_draws=20, n_samples=5)
    assert not hasattr(model, "model_")
    assert [state.name for state in diagnosis.states] == ["1: overlap kets", "2: overlap bras", "3: expectations"]
    assert diagnosis.states[0].entanglement < 1e-5 < diagnosis.states[2].entanglement  # a sum of products is none
    assert 0 < diagnosis.n_circuit_weights < diagnosis.n_weights
    assert (diagnosis.scans[0].values, diagnosis.scans[0].qubits) == ([2], [2])
    assert "n_qubits=0 was left out" in diagnosis.notes[0]
    assert "Raise n_samples" in diagnosis.notes[1]


def test_mistakes_get_a_message():
    circuit = templates.rotations(2, "rx")
    for arguments, options, message in [
        ([kf.EQSAMClassifier()], {}, "pass X"),
        ([kf.EQSAMClassifier], {}, "Expected a ketformer estimator"),
        ([3], {}, "Expected a Qiskit QuantumCircuit"),
        ([circuit, np.ones(3)], {}, r"takes X of shape \(samples, 0\)"),
        ([circuit, [[np.nan]]], {}, "NaN"),
        ([circuit], {"scan": {"layers": [1]}}, "among: n_qubits, depth"),
        ([circuit], {"scan": {"depth": 3}}, "lists of values"),
        ([circuit], {"n_draws": 1}, "n_draws must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            kf.diagnose(*arguments, **options)


def test_the_command_diagnoses_a_circuits_file(run, tmp_path):
    (file := tmp_path / "bell.qasm").write_text(
        'OPENQASM 3; include "stdgates.inc"; input float a; qubit[2] q; ry(a) q[0]; cx q[0], q[1];'
    )
    status, output, _ = run("diagnose", file, "--scan", "depth=1", "--json", "--out", tmp_path / "out")
    assert status == 0
    assert json.loads(output)["states"][0]["entanglement"] == pytest.approx(0.5, abs=0.04)  # the mean of sin(a)^2
    assert json.loads(output) == json.loads((tmp_path / "out/diagnosis.json").read_text())
    assert (tmp_path / "out/diagnosis.pdf").read_bytes().startswith(b"%PDF")
    assert "not an empty folder" in run("diagnose", file, "--out", tmp_path / "out")[2]


def test_the_command_diagnoses_a_name_or_a_model_file(run, tmp_path):
    settings, file = ["--classes", "0,1", "--set", "n_modes=2", "--set", "n_tokens=2"], tmp_path / "model"
    assert run("train", "gksam", *settings, "--epochs", 1, "--out", file)[0] == 0
    for arguments in ["gksam", *settings], [file, "--data", "digits"]:
        status, output, _ = run("diagnose", *arguments, "--samples", 5)
        assert status == 0
        assert "own weights" in output
    assert "pass --data" in run("diagnose", file)[2]
    assert "Unknown model" in run("diagnose", "nothing")[2]
