import numpy as np

import ketformer as kf
from ketformer.backends.lowering import Experiment
from ketformer.circuit import templates
from ketformer.interop.drawings import draw_attention, draw_circuit


def texts_of(circuit, ancillas=(), wires=(0,)):
    figure = draw_circuit(Experiment((), "measurement", circuit, ancillas, wires, ("Z" * len(wires),), 2))
    assert figure.get_figwidth() < 8
    return [text.get_text().split("\n")[0] for text in figure.axes[0].texts if not text.get_text().startswith("q")]


def test_a_long_circuit_is_drawn_as_its_blocks():
    embedding = templates.embedding(4, 3)
    circuit = templates.lcu(embedding, 16).then(templates.feed_forward(4, 1))
    assert len(circuit.gates) > 1000
    expected = ["PREP", "SELECT", "PREP†", "feed-forward", *["keep if 0"] * 4, "measure Z", "measurement"]
    assert texts_of(circuit, ancillas=(4, 5, 6, 7)) == expected
    assert texts_of(templates.inverse_test(embedding, embedding))[:2] == ["embedding", "embedding†"]
    assert texts_of(templates.swap_test(embedding, embedding))[:3] == ["embedding", "embedding", "H"]


def test_an_attention_map_keeps_colour_names_the_class_and_says_which_keys_it_shows():
    images, labels = np.random.default_rng(0).integers(256, size=(8, 4, 4, 3), dtype=np.uint8), np.arange(8) % 2
    model = kf.ExternalClassifier(n_memories=12, n_tokens=4).prepare(images, labels)
    figure = draw_attention(model, images[:1], {0: "cat", 1: "cat"})
    np.testing.assert_array_equal(figure.axes[0].images[0].get_array(), images[0])
    assert figure.axes[0].get_ylabel() == "predicted: cat"
    assert figure.get_suptitle() == "The 8 keys that are attended to most, of 12"
