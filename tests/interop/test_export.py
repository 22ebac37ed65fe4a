import json
import re
import sys

import numpy as np
import pytest
from mock_samplers import Provider
from qiskit import qasm3, transpile
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap, InstructionProperties
from qiskit_aer.primitives import SamplerV2
from real_circuits import ask, chances_on_aer, random_model
from sklearn.exceptions import NotFittedError

import ketformer as kf
from ketformer.backends import EXACT
from ketformer.interop import export
from ketformer.interop.folder import write_folder


@pytest.mark.parametrize("n_memories", [1, 9, None])
def test_exported_files_read_back_and_give_exacts_probabilities(n_memories, tmp_path):
    model, tokens = random_model(n_memories)
    export(model, tokens[:1], tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert "simulated" in manifest["notes"]["order"]
    for step in manifest["steps"]:
        entries = step["circuits"][-3:]  # the importer is slow
        chances = chances_on_aer([qasm3.load(tmp_path / entry["file"]) for entry in entries])
        np.testing.assert_allclose([own[0] for own in chances], [entry["expected"][0] for entry in entries], atol=1e-5)
    zero = np.array([own[0] / own[:2].sum() for own in chances])  # the manifest's rule for three classes
    exact = np.exp(ask(model, tokens[:1], EXACT))
    np.testing.assert_allclose(zero / zero.sum(), exact[0], atol=1e-5)
    np.testing.assert_allclose(manifest["expected_probabilities"], exact, atol=1e-5)


def test_the_cost_counts_the_real_circuits_and_none_has_over_250_cnots(monkeypatch):
    model, tokens = random_model(4, n_qubits=4, n_tokens=4, n_layers=3)
    circuits = kf.circuits(model, tokens[:1])
    kinds = [circuit.metadata["kind"] for circuit in circuits]
    assert kinds == 16 * ["inverse_test"] + 6 * ["hadamard_test"] + 3 * ["measurement"]
    for circuit in (circuits[0], circuits[16], circuits[-1]):
        assert transpile(circuit, basis_gates=["u", "cx"], optimization_level=1).count_ops()["cx"] <= 250
    kept = chances_on_aer(circuits[-1:])[0][:2].sum()

    monkeypatch.setitem(sys.modules, "qiskit", None)
    cost = kf.cost(model, tokens[:1], error=0.02)
    assert (cost.qubits, cost.circuits_per_prediction, cost.shared_circuits, cost.modes) == (6, 25, 6, None)
    assert cost.two_qubit_gates == max(circuit.count_ops()["cx"] for circuit in circuits)
    assert cost.depth == max(circuit.depth(lambda op: op.name != "measure") for circuit in circuits)
    assert cost.post_selection_probability == pytest.approx(kept, abs=1e-5)
    assert cost.shots == pytest.approx(0.25 / 0.02**2 / kept, abs=1.1)
    with pytest.raises(ImportError, match=r"\[qiskit\]"):
        kf.circuits(model, tokens)


def test_a_classifiers_backend_chooses_the_overlap_test(images):
    model = kf.EQSAMClassifier(n_qubits=2, n_memories=2, n_layers=1, epochs=1)
    with pytest.raises(NotFittedError):
        kf.cost(model, images[0])
    model.fit(*images).set_params(backend=kf.backends.Noisy(overlap_test="swap", shots=3))
    cost = kf.cost(model, np.concatenate([images[0]] * 2))
    assert (cost.qubits, cost.circuits_per_prediction, cost.shared_circuits) == (5, 8 + 1 + 3, 1)
    with pytest.raises(ValueError, match="standard error"):
        kf.cost(model, images[0], error=0)


def test_trvqcs_shots_allow_for_how_rare_its_class_outcomes_are():
    model = kf.nn.TRVQC(n_qubits=6, n_classes=2, n_layers=1, key=np.zeros(2, np.uint32))
    tokens = np.full((400, 1, 6), 0.5, np.float32)
    shots = kf.cost(model, tokens[:1], error=0.02).shots
    assert shots > 5 * 0.25 / 0.02**2
    assert np.exp(ask(model, tokens, kf.backends.Noisy(shots=shots)))[:, 0].std() < 0.022
    assert kf.cost(model, tokens[:1], shots=4 * shots).error == pytest.approx(0.01, rel=0.01)


def test_the_cost_on_a_device_is_what_the_backend_then_sends(tmp_path, monkeypatch):
    monkeypatch.setenv("KETFORMER_JOBS", str(tmp_path))
    (model, tokens), device = random_model(3), GenericBackendV2(9, coupling_map=CouplingMap.from_line(9), seed=0)
    cost = kf.cost(model, tokens, device=device, shots=50)
    backend = kf.backends.Qiskit(sampler := Provider(), 50, target=device, max_shots=cost.billed_shots)
    kf.training.in_chunks(kf.training.outputs, model, tokens, backend)
    assert (cost.jobs, cost.billed_shots) == (len(sampler.sizes), sampler.shots)
    assert cost.qpu_seconds == pytest.approx(2 * cost.jobs + 0.00035 * sampler.shots)  # IBM's quick formula
    assert cost.two_qubit_gates == sampler.circuits[-1].count_ops()["cx"] / len(sampler.circuits[-1].cregs)
    assert cost.two_qubit_gates > kf.cost(model, tokens).two_qubit_gates
    assert cost.side_by_side == max(len(circuit.cregs) for circuit in sampler.circuits) > 1

    many, exact = np.repeat(tokens, 1000, 0), np.repeat(ask(model, tokens, EXACT).argmax(1), 1000)
    assert np.mean(ask(model, many, kf.backends.Noisy(shots=cost.shots_for_accuracy)).argmax(1) != exact) < 0.02
    for pair in device.target["cx"]:
        device.target.update_instruction_properties("cx", pair, InstructionProperties(error=0.05))
    assert "cannot survive" not in cost.verdict
    assert "cannot survive" in kf.cost(model, tokens, device=device, shots=50).verdict


@pytest.mark.parametrize("task", ["regression", "multi-label"])
def test_other_tasks_are_exported_and_run_on_a_sampler(task, images, tmp_path):
    kind, x = kf.EQSAMRegressor if task == "regression" else kf.EQSAMClassifier, images[0][:2]
    model = kind(n_qubits=2, n_memories=2, n_tokens=2, n_layers=1, free_memories=False).prepare(
        images[0], np.eye(3, 2, dtype=int)[images[1]]
    )
    manifest, exact = export(model, x, tmp_path), model.answers(x)
    assert manifest["task"] == task
    np.testing.assert_allclose(manifest["expected_values"] or manifest["expected_probabilities"], exact, atol=1e-5)
    assert (manifest["expected_values"] is None) == (task != "regression")
    shares = np.reshape(manifest["steps"][-1]["circuits"][0]["expected"], (2, 2))
    scale, offset = map(float, re.search(r"are (\S+) \* <Z> \+ ([^,]+),", manifest["readout"]).groups())
    assert scale * (shares[0] - shares[1]).sum() / shares.sum() + offset == pytest.approx(
        manifest["expected_outputs"][0][0], abs=1e-4
    )
    if task == "regression":
        assert kf.cost(model, x, device=GenericBackendV2(4, seed=0)).shots_for_accuracy >= 16
    sampled = model.set_params(backend=kf.backends.Qiskit(SamplerV2(seed=0), 20_000)).answers(x)
    np.testing.assert_allclose(sampled, exact, atol=0.05)


def test_a_folder_is_written_whole_or_not_at_all_and_never_over_other_files(tmp_path):
    def failing():
        yield "first", b""
        raise OSError("the disk is full")

    for folder in (tmp_path, tmp_path / "new"):
        with pytest.raises(OSError, match="disk is full"):
            write_folder(folder, failing())
        assert not list(tmp_path.iterdir())
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(FileExistsError, match="not an empty folder"):
        write_folder(tmp_path, [("notes", b"")])
    assert (tmp_path / "notes").read_text() == "mine"
