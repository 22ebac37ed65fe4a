"""The real circuits, run by Aer, against the algebra that skips them."""

import numpy as np
import pytest
from oracles import random_circuit
from real_circuits import answered_by_aer, ask, random_model

from ketformer.backends import EXACT, Noisy
from ketformer.circuit import combine, from_amplitudes, polynomial, prepare, templates


@pytest.mark.parametrize(
    ("n_memories", "n_classes", "n_tokens", "overlap_test"),
    [
        *((count, 2 + count % 3, 2, "swap" if count % 4 == 2 else "inverse") for count in range(1, 10)),
        (None, 3, 3, "inverse"),
        (None, 2, 4, "swap"),
    ],
)
def test_the_real_circuits_give_exacts_probabilities(n_memories, n_classes, n_tokens, overlap_test):
    model, tokens = random_model(n_memories, n_classes, n_qubits=3, n_tokens=n_tokens)
    measured = answered_by_aer(model, tokens, overlap_test=overlap_test)
    np.testing.assert_allclose(np.exp(measured), np.exp(ask(model, tokens, EXACT)), atol=1e-5)


def _numbers(seed, *shape, dtype=np.float32):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=shape) + (1j * rng.normal(size=shape) if dtype == np.complex64 else 0)).astype(dtype)


def _states(seed, count):
    return prepare(random_circuit(np.random.default_rng(seed), 2, 6), _numbers(seed, count, 5))


def _complex_sums():
    given = from_amplitudes(_numbers(0, 3, 4, dtype=np.complex64))
    return combine(given, _numbers(1, 2, 3, dtype=np.complex64))


def _sum_of_sums_that_cannot_be_folded():
    turned = combine(_states(0, 2), _numbers(1, 2, 2)).then(templates.embedding(2, 0), _numbers(2, 2, 2))
    return combine(turned, _numbers(3, 1, 2))


def _polynomials(*shape):
    circuit, weights = random_circuit(np.random.default_rng(3), 2, 4), _numbers(4, *shape, dtype=np.complex64)
    return polynomial(circuit, _numbers(5, *shape, 5), weights=weights, coefficients=np.float32([0.4, -1, 0.7]))


QUESTIONS = {
    "polynomials": lambda b: b.expectations(_polynomials(2, 3), ["XY", "IZ"]),
    "sums of polynomials": lambda b: b.probabilities(combine(_polynomials(2, 2), [[1, -0.5]]), [1]),
    "mixed overlaps": lambda b: b.partial_overlap(_states(1, 2), _states(2, 3), 1),
    "resolved overlaps": lambda b: b.partial_overlap(_states(1, 2), _states(2, 3), 1, resolved=True),
    "resolved overlaps of sums": lambda b: b.partial_overlap(_complex_sums(), _states(2, 1), 1, resolved=True),
    "inner products of different circuits": lambda b: b.inner(_states(1, 2), from_amplitudes(_numbers(0, 3, 4))),
    "inner products of sums": lambda b: b.inner(_complex_sums(), _states(2, 1)),
    "overlaps of sums": lambda b: b.overlap(_complex_sums(), _states(2, 2)),
    "overlaps with sums": lambda b: b.overlap(_states(2, 1), _complex_sums()),
    "complex sums of sums": lambda b: b.expectations(combine(_complex_sums(), [[1, -2j]]), ["XY", "IY", "Z", "", "ZX"]),
    "nested LCUs": lambda b: b.probabilities(_sum_of_sums_that_cannot_be_folded(), [1, 0]),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_every_kind_of_state_and_question_lowers(name):
    def question(model, inputs, backend):
        return QUESTIONS[name](backend)

    np.testing.assert_allclose(answered_by_aer(None, None, question), ask(None, None, EXACT, question), atol=2e-5)
    misread = ask(None, None, Noisy(readout_error=0.1), question)
    np.testing.assert_allclose(answered_by_aer(None, None, question, misread=0.1), misread, atol=2e-5)


@pytest.mark.parametrize(
    ("n_memories", "overlap_test", "gate_error"),
    [(5, "inverse", 0), (3, "swap", 0), (None, "inverse", 0), (3, "inverse", 0.003), (None, "swap", 0.003)],
)
def test_noisy_agrees_with_aer_on_the_real_circuits(n_memories, overlap_test, gate_error):
    model, tokens = random_model(n_memories)
    ours = ask(model, tokens, Noisy(overlap_test=overlap_test, gate_error=gate_error, readout_error=0.04))
    theirs = answered_by_aer(model, tokens, overlap_test=overlap_test, gate_error=gate_error, misread=0.04)
    np.testing.assert_allclose(np.exp(ours), np.exp(theirs), atol=1e-5)
