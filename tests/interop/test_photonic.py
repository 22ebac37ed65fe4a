import json
import subprocess
import sys

import numpy as np
import pytest

import ketformer as kf
from ketformer.interop import photonic
from ketformer.interop.piquasso_score import no_click


@pytest.fixture
def trained(images):
    """The second head's circuit, some embedded tokens, and the layer's weights for them."""
    model = kf.PGKETClassifier(n_modes=6, n_heads=2, epochs=20, random_state=0).fit(*images)
    layer, tokens = model.model_.encoder[0].attention, model.model_.embed(model.tokenizer_.transform(images[0][:1]))
    return layer.circuit().pick(1), tokens, layer.attention(tokens)[0, 1]


def test_the_exported_program_gives_the_layers_score(trained, tmp_path):
    circuit, tokens, weights = trained
    (tmp_path / "score.py").write_text(photonic.piquasso_script())
    (tmp_path / "circuit.json").write_text(photonic.circuit_json(circuit, tokens, tokens))
    printed = subprocess.run(
        [sys.executable, "score.py", "circuit.json"], cwd=tmp_path, capture_output=True, check=True
    )
    scores = np.array(json.loads(printed.stdout))
    np.testing.assert_allclose(scores / scores.sum(1, keepdims=True), weights, atol=1e-5)
    assert 0.001 < scores[0, 1] < 0.999
    assert no_click(photonic.piquasso_program(circuit, *tokens[0, :2]), 6) == pytest.approx(scores[0, 1])


def test_the_drawing_shows_each_beamsplitter_where_it_acts(trained):
    circuit = trained[0]
    marks = photonic.draw_mesh(circuit).axes[0].collections[1]
    np.testing.assert_array_equal(marks.get_offsets(), np.add(circuit.mesh.beamsplitters, [0, 0.5]))
    np.testing.assert_allclose(marks.get_array(), np.sin(circuit.theta) ** 2)


def test_a_missing_piquasso_is_named(trained, monkeypatch):
    monkeypatch.setitem(sys.modules, "piquasso", None)
    monkeypatch.delitem(sys.modules, "ketformer.interop.piquasso_score")
    with pytest.raises(ImportError, match=r"\.\[photonic\]"):
        photonic.piquasso_program(trained[0], *trained[1][0, :2])
