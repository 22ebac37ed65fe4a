from pathlib import Path

import jax
import numpy as np
import pytest

import ketformer as kf
from ketformer.backends import Exact
from ketformer.circuit import Circuit, Gate, Slot
from ketformer.circuit.ablations import with_local_gates


class NoCircuits:
    """A backend that fails when it is asked to measure anything."""


def n_weights(estimator, images):
    return sum(leaf.size for leaf in jax.tree.leaves(estimator.prepare(*images).model_))


@pytest.mark.parametrize("free_memories", [False, True])
def test_eqsam_without_entangling_gates_keeps_every_weight(images, free_memories):
    whole, ablated = (kf.EQSAMClassifier(free_memories=free_memories, entangle=each) for each in (True, False))
    assert n_weights(ablated, images) == n_weights(whole, images)
    gates = ablated.model_.query.circuit.circuit.gates + ablated.model_.feed_forward_circuit.circuit.gates
    assert {len(gate.touched) for gate in gates} == {1}


def test_local_gates_keep_the_angles_of_controlled_gates_and_phases():
    gates = [Gate("ry", (1,), Slot(0), (0,)), Gate("swap", (0, 1)), Gate("gphase", (), Slot(1), (0, 1))]
    assert with_local_gates(Circuit(2, gates)).gates == (Gate("ry", (1,), Slot(0)), Gate("p", (1,), Slot(1)))


def test_a_file_of_format_2_without_entangling_gates_gives_its_answers():
    model = kf.load(Path(__file__).with_name("product-states-format-2.safetensors"))
    sample = np.random.default_rng(0).normal(size=(1, 4))
    np.testing.assert_allclose(model.predict_proba(sample), [[0.246365, 0.369073, 0.150499, 0.234063]], atol=1e-5)


@pytest.mark.parametrize("name", ["QSANN", "QMSAN", "HQViT"])
def test_classical_values_and_uniform_attention_leave_no_circuit(images, name):
    model = getattr(kf, f"{name}Classifier")(classical_values=True, uniform_attention=True).prepare(*images)
    tokens = model.tokenize(images[0][:2])
    assert jax.eval_shape(lambda: model.model_(tokens, NoCircuits())).shape == (2, 3)
    for alone in ("classical_values", "uniform_attention"):
        module = getattr(kf, f"{name}Classifier")(**{alone: True}).prepare(*images).model_
        assert jax.eval_shape(lambda module=module: module(tokens, Exact())).shape == (2, 3)
        with pytest.raises(AttributeError, match="NoCircuits"):
            jax.eval_shape(lambda module=module: module(tokens, NoCircuits()))
