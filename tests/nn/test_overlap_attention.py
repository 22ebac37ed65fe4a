import equinox as eqx
import jax
import numpy as np
import pytest
from oracles import finite_differences, qiskit_state
from qiskit.circuit.library import zz_feature_map
from qiskit.primitives import StatevectorSampler
from qiskit.quantum_info import Pauli, Statevector
from scipy.special import softmax

from ketformer.backends import Qiskit
from ketformer.circuit import templates
from ketformer.nn import EQSAMAttention, FidelityAttention

KEY = jax.random.key(0)
EQSAM = EQSAMAttention(4, n_heads=2, n_memories=2, n_qubits=2, key=KEY)
FIDELITY = FidelityAttention(4, n_heads=2, n_qubits=2, key=KEY)
TOKENS = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)


def states(features, weights):
    weights = np.broadcast_to(weights, (len(features), weights.shape[-1]))
    return np.array([qiskit_state(templates.embedding(2, 1), row) for row in np.hstack([features, weights])])


def token_states(part, tokens):
    return [states(own, part.weights) for own in np.split(tokens @ np.asarray(part.projection), 2, -1)]


def eqsam_by_qiskit(tokens):
    keys, values = (states(own.uploads, own.weights) for own in (EQSAM.key, EQSAM.value))
    measured = []
    for queries in token_states(EQSAM.query, tokens):
        sums = abs(queries @ keys.conj().T) @ values
        for pauli in "XI", "IX", "YI", "IY", "ZI", "IZ":
            measured.append([Statevector(own / np.linalg.norm(own)).expectation_value(Pauli(pauli)) for own in sums])
    return np.real(measured).T @ np.asarray(EQSAM.output.weights)


def fidelity_by_qiskit(tokens):
    values = np.split(tokens @ np.asarray(FIDELITY.value), 2, -1)
    heads = zip(token_states(FIDELITY.query, tokens), token_states(FIDELITY.key, tokens), values, strict=True)
    mixed = [softmax(4 * abs(queries @ keys.conj().T) ** 2, -1) @ own for queries, keys, own in heads]
    return np.hstack(mixed) @ np.asarray(FIDELITY.output)


LAYERS = pytest.mark.parametrize(
    ("layer", "oracle"), [(EQSAM, eqsam_by_qiskit), (FIDELITY, fidelity_by_qiskit)], ids=["eqsam", "fidelity"]
)


@LAYERS
def test_values_and_gradients_agree_with_qiskit(layer, oracle):
    def with_gradient(tokens):
        output, pullback = jax.vjp(layer, tokens)
        return output, pullback(TOKENS)[0]

    output, gradient = jax.jit(with_gradient)(TOKENS)
    np.testing.assert_allclose(output, oracle(TOKENS), atol=1e-5)
    np.testing.assert_allclose(gradient, finite_differences(lambda x: np.sum(oracle(x) * TOKENS), TOKENS), atol=1e-4)


@LAYERS
def test_the_circuits_run_on_a_sampler(layer, oracle):
    backend = Qiskit(StatevectorSampler(seed=np.random.default_rng(0)), 4000)
    np.testing.assert_allclose(eqx.filter_jit(layer)(TOKENS[:2], backend), oracle(TOKENS[:2]), atol=0.15)
    assert backend.usage.circuits >= 8


@LAYERS
def test_padding_changes_no_other_token(layer, oracle):
    padded = np.vstack([TOKENS[:2], np.full((1, 4), np.nan, np.float32)])
    output = eqx.filter_jit(layer)(padded, mask=np.array([True, True, False]))
    np.testing.assert_allclose(output[:2], oracle(TOKENS[:2]), atol=1e-5)
    assert np.isfinite(output).all()


def test_a_qiskit_circuit_can_be_the_embedding():
    layer, circuit = EQSAMAttention(4, n_memories=2, embedding=zz_feature_map(2), key=KEY), zz_feature_map(2)
    queries, keys = (
        np.array([Statevector(circuit.assign_parameters(row)).data for row in np.asarray(rows, float)])
        for rows in (TOKENS @ layer.query.projection, layer.key.uploads)
    )
    overlaps = abs(queries @ keys.conj().T)
    np.testing.assert_allclose(eqx.filter_jit(layer.attention)(TOKENS)[0], (overlaps.T / overlaps.sum(1)).T, atol=1e-5)


def test_mistakes_get_a_message():
    with pytest.raises(ValueError, match="two memories at least"):
        EQSAMAttention(4, n_memories=1, key=KEY)
    with pytest.raises(ValueError, match=r"has 2 qubits.*n_qubits=3"):
        FidelityAttention(4, n_qubits=3, embedding=zz_feature_map(2), key=KEY)
    with pytest.raises(ValueError, match="reads no features"):
        EQSAMAttention(4, embedding=zz_feature_map(2, parameter_prefix="w"), key=KEY)
    with pytest.raises(ValueError, match=r"\(\.\.\., tokens, 4\), but got \(4, 3\)"):
        EQSAM(TOKENS.T)
