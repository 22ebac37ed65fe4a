import json
import sys

import numpy as np
import pytest
from qiskit import qasm3, transpile
from real_circuits import ask, chances_on_aer, random_model
from sklearn.exceptions import NotFittedError

import ketformer as kf
from ketformer.backends import EXACT
from ketformer.interop import export
from ketformer.interop.folder import write_folder


@pytest.mark.parametrize("n_memories", [1, 3, 9, None])
def test_exported_files_read_back_and_give_exacts_probabilities(n_memories, tmp_path):
    model, tokens = random_model(n_memories)
    export(model, tokens[:1], tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert "simulated" in manifest["notes"]["order"]
    for step in manifest["steps"]:
        chances = chances_on_aer([qasm3.load(tmp_path / entry["file"]) for entry in step["circuits"]])
        np.testing.assert_allclose([own[0] for own in chances], [e["expected"][0] for e in step["circuits"]], atol=1e-5)
    zero = np.array([own[0] / own[:2].sum() for own in chances])  # the manifest's rule for three classes
    exact = np.exp(ask(model, tokens[:1], EXACT))
    np.testing.assert_allclose(zero / zero.sum(), exact[0], atol=1e-5)
    np.testing.assert_allclose(manifest["expected_probabilities"], exact, atol=1e-5)


def test_the_bill_counts_the_real_circuits_and_none_has_over_250_cnots(monkeypatch):
    model, tokens = random_model(4, n_qubits=4, n_tokens=4, n_layers=3)
    circuits = kf.circuits(model, tokens[:1])
    kinds = [circuit.metadata["kind"] for circuit in circuits]
    assert kinds == 16 * ["inverse_test"] + 6 * ["hadamard_test"] + 3 * ["measurement"]
    for circuit in (circuits[0], circuits[16], circuits[-1]):
        assert transpile(circuit, basis_gates=["u", "cx"], optimization_level=1).count_ops()["cx"] <= 250
    kept = chances_on_aer(circuits[-1:])[0][:2].sum()

    monkeypatch.setitem(sys.modules, "qiskit", None)
    bill = kf.cost(model, tokens[:1], error=0.02)
    assert (bill.qubits, bill.circuits_per_prediction, bill.shared_circuits, bill.modes) == (6, 25, 6, None)
    assert bill.two_qubit_gates == max(circuit.count_ops()["cx"] for circuit in circuits)
    assert bill.depth == max(circuit.depth(lambda op: op.name != "measure") for circuit in circuits)
    assert bill.post_selection_probability == pytest.approx(kept, abs=1e-5)
    assert bill.shots == pytest.approx(0.25 / 0.02**2 / kept, abs=1.1)
    with pytest.raises(ImportError, match=r"\[qiskit\]"):
        kf.circuits(model, tokens)


def test_a_classifiers_backend_chooses_the_overlap_test(images):
    model = kf.EQSAMClassifier(n_qubits=2, n_memories=2, n_layers=1, epochs=1)
    with pytest.raises(NotFittedError):
        kf.cost(model, images[0])
    model.fit(*images).set_params(backend=kf.backends.Noisy(overlap_test="swap", shots=3))
    bill = kf.cost(model, np.concatenate([images[0]] * 2))
    assert (bill.qubits, bill.circuits_per_prediction, bill.shared_circuits) == (5, 8 + 1 + 3, 1)
    with pytest.raises(ValueError, match="standard error"):
        kf.cost(model, images[0], error=0)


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
