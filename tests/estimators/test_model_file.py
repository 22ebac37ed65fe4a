import dataclasses
import json
import os
import pickle
from pathlib import Path

import equinox as eqx
import jax
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from sklearn.preprocessing import StandardScaler

import ketformer as kf

FORMAT_1, FORMAT_2, FORMAT_3 = (Path(__file__).with_name(f"format-{version}") for version in (1, 2, 3))


@pytest.fixture
def model(images):
    return kf.EQSAMClassifier(epochs=2, random_state=0).fit(*images)


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize("name", ["eqsam", "pairwise", "pgket", "gksam"])
def test_files_of_format_1_still_open_whole(name):
    """These were saved by version 0.1.0. Never regenerate them."""
    model, stored = kf.load(FORMAT_1 / f"{name}.safetensors"), json.loads((FORMAT_1 / "answers.json").read_text())
    assert (model.classes_.tolist(), model.history_.epochs) == (stored["classes"][name], 5)
    np.testing.assert_allclose(model.predict_proba(stored["images"]), stored["probabilities"][name], atol=1e-5)


@pytest.mark.parametrize("name", sorted(path.stem for path in FORMAT_2.glob("*.safetensors")))
def test_files_of_format_2_still_open_whole(name):
    """These were saved by version 0.2.0. Never regenerate them."""
    stored = json.loads((FORMAT_2 / "answers.json").read_text())
    kind, expected = stored["models"][name].values()
    samples = pd.DataFrame(stored["samples"][kind]) if kind == "table" else stored["samples"][kind]
    np.testing.assert_allclose(kf.load(FORMAT_2 / f"{name}.safetensors").predict_proba(samples), expected, atol=2e-5)


@pytest.mark.parametrize("name", sorted(path.stem for path in FORMAT_3.glob("*.safetensors")))
def test_files_of_format_3_still_open_whole(name):
    """These were saved by version 0.3.0. Never regenerate them. The compact model's holds a device's noise."""
    stored = json.loads((FORMAT_3 / "answers.json").read_text())
    kind, expected = stored["models"][name].values()
    samples = pd.DataFrame(stored["samples"][kind]) if kind == "table" else stored["samples"][kind]
    np.testing.assert_allclose(kf.load(FORMAT_3 / f"{name}.safetensors").answers(samples), expected, 1e-5, 2e-5)


def test_unusual_settings_and_labels_survive(images, tmp_path):
    tokens, labels = images[0][:, :2, :2] / 255, np.array(["b", "a", "ü"], object)[images[1]]
    settings = {
        "tokenizer": "passthrough",
        "dtype": "float64",
        "backend": kf.backends.Exact("xla"),
        "epochs": np.int64(1),
    }
    model = kf.PairwiseClassifier(**settings).fit(tokens, labels)
    model.set_params(n_layers=7).save(tmp_path / "model")  # a changed setting must not change the stored model
    loaded = kf.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert (loaded.classes_.tolist(), loaded.classes_.dtype) == (["a", "b", "ü"], object)
    np.testing.assert_array_equal(loaded.predict_proba(tokens), model.predict_proba(tokens))


def test_an_interrupted_save_leaves_the_old_file_whole(model, path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(epochs=9).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_again_keeps_a_private_file_private(model, path):
    path.chmod(0o600)
    model.save(path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: b"", "is damaged"),
        (lambda content: content[:-9], "is damaged"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "checksum does not match"),
        (lambda content: content.replace(b'n_layers\\": 3', b'n_layers\\": 4'), "checksum does not match"),
        (lambda content: content.replace(b'"F32"', b'"I32"', 1), "checksum does not match"),
        (lambda content: pickle.dumps(print), "is not a model file"),
        (lambda content: safetensors.numpy.save({"a": np.zeros(1)}), "not a ketformer model"),
        (lambda content: content.replace(b'"format_version":"3"', b'"format_version":"9"'), "newer ketformer"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(path, change, message):
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ValueError, match=message) as error:
        kf.load(path)
    assert str(path) in str(error.value)


def test_changed_weights_are_saved_but_a_changed_circuit_is_refused(model, images, tmp_path):
    model.model_ = jax.tree.map(lambda weights: weights + 1, model.model_)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(kf.load(tmp_path / "model").predict_proba(images[0]), model.predict_proba(images[0]))
    *gates, last = (circuit := model.model_.query.circuit.circuit).gates
    changed = kf.circuit.Circuit(circuit.n_qubits, [*gates, dataclasses.replace(last, name="rz")])
    changed = dataclasses.replace(model.model_.query.circuit, circuit=changed)
    query = type(model.model_.query)(changed, kf.nn.Initial(jax.random.key(0)))
    model.model_ = eqx.tree_at(lambda module: module.query, model.model_, query)
    with pytest.raises(ValueError, match="changed in more than the values of its weights"):
        model.save(tmp_path / "model")


def test_a_subclass_is_not_saved_as_its_base(images, tmp_path):
    class EQSAMClassifier(kf.EQSAMClassifier):
        pass

    with pytest.raises(ValueError, match="your own class"):
        EQSAMClassifier().prepare(*images).save(tmp_path / "model")


def test_an_old_file_names_the_settings_that_n_layers_once_chose():
    settings = kf.load(FORMAT_1 / "eqsam.safetensors").get_params()
    assert (settings["free_memories"], settings["temperature"], settings["input_noise"]) == (False, False, 0)


def test_code_is_never_saved(images, tmp_path):
    model = kf.EQSAMClassifier(tokenizer=StandardScaler(), epochs=1).fit(images[0][:, 0], images[1])
    with pytest.raises(ValueError, match="holds no code"):
        model.save(tmp_path / "model")
