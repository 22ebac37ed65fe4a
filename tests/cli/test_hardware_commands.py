import json

import numpy as np
import pytest

import ketformer as kf
from ketformer.interop.piquasso_score import no_click, score_program


@pytest.fixture
def saved(images, tmp_path):
    """Train and save a model whose classes are awkward text. Return it, its file and a file of three samples."""

    def saved(model):
        model.set_params(epochs=1).fit(images[0], np.array(["$a_", "$\\b$", "=c"])[images[1]]).save(tmp_path / "model")
        np.save(tmp_path / "x.npy", images[0][:3])
        return model, tmp_path / "model", tmp_path / "x.npy"

    return saved


def test_a_qubit_model_is_inspected_drawn_and_exported(run, saved, tmp_path):
    model, file, data = saved(kf.EQSAMClassifier(n_qubits=2, n_memories=2, n_layers=1))
    status, out, _ = run("inspect", file, "--data", data, "--out", tmp_path / "pictures", "--json")
    assert status == 0
    assert json.loads(out)["cost"] == vars(kf.cost(model, np.load(data)))
    assert {path.stem for path in (tmp_path / "pictures").iterdir()} == {
        *("training", "attention", "circuit-0-inverse_test", "circuit-1-hadamard_test", "circuit-2-measurement")
    }
    assert "post selection probability" in run("inspect", file)[1]
    out = run("inspect", file, "--data", data, "--device", "fake_manila", "--shots", 100)[1]
    assert all(words in out for words in ("Cost on fake_manila, for 3 samples", "estimated minutes", "free of errors"))
    status, _, err = run("inspect", file, "--device", "ibm_nowhere")
    assert (status, "fake_kingston" in err) == (1, True)

    status, _, err = run("export", file, data, "--out", tmp_path / "qasm", "--samples", 2, "--overlap-test", "swap")
    manifest = json.loads((tmp_path / "qasm/manifest.json").read_text())
    assert (status, manifest["steps"][0]["kind"], manifest["classes"]) == (0, "swap_test", model.classes_.tolist())
    assert "first 2 of 3 samples" in err
    assert len(list((tmp_path / "qasm").glob("*.qasm"))) == 2 * (8 + 3) + 1
    np.testing.assert_allclose(manifest["expected_probabilities"], model.predict_proba(np.load(data))[:2], atol=1e-5)
    status, _, err = run("export", file, data, "--out", tmp_path)
    assert status == 1
    assert "not an empty folder" in err


def test_a_photonic_model_is_inspected_drawn_and_exported(run, saved, tmp_path):
    model, file, data = saved(kf.PGKETClassifier(n_modes=4, n_heads=2, n_tokens=4))
    cost = json.loads(run("inspect", file, "--out", tmp_path / "pictures", "--json", "--error", 0.05)[1])["cost"]
    assert [cost[name] for name in ("modes", "beamsplitters", "shots", "qubits")] == [4, 6, 100, None]
    assert cost["circuits_per_prediction"] == 2 * 4 * 4
    assert (tmp_path / "pictures/mesh-0-1.png").exists()

    assert run("export", file, data, "--out", tmp_path / "optics")[0] == 0
    heads = [json.loads((tmp_path / f"optics/0-scores-{head}.json").read_text()) for head in range(2)]
    scores = np.array([[no_click(score_program(h, h["queries"][2][1], key), 4) for key in h["keys"][2]] for h in heads])
    attention = (scores / scores.sum(1, keepdims=True)).mean(0)
    np.testing.assert_allclose(attention, model.attention(np.load(data))[2, 1], atol=1e-5)
    with pytest.raises(ValueError, match="photonic"):
        kf.circuits(model, np.load(data))


def test_a_classical_model_says_that_it_has_no_circuits(run, saved, tmp_path):
    _, file, data = saved(kf.GKSAMClassifier(n_modes=4))
    assert "classical: it runs no circuits" in run("inspect", file)[1]
    status, _, err = run("export", file, data, "--out", tmp_path / "none")
    assert (status, (tmp_path / "none").exists()) == (1, False)
    assert "classical: it runs no circuits" in err
