import jax
import numpy as np
from oracles import qiskit_state, random_circuit

from ketformer.backends import Exact
from ketformer.circuit import polynomial


def test_the_kernel_without_gradients_agrees_with_qiskit_and_with_the_path_that_has_them():
    rng = np.random.default_rng(0)
    circuit, shared, varying = random_circuit(rng, 3, 15), rng.normal(size=2), rng.normal(size=(7, 3, 2, 3))
    weights, coefficients = rng.normal(size=(7, 1, 2, 2)) @ [1, 1j], rng.normal(size=(4, 2)) @ [1, 1j]

    def amplitudes(varying):
        return Exact().amplitudes(polynomial(circuit, shared, varying, weights=weights, coefficients=coefficients))

    expected = np.zeros(8, complex)
    for coefficient in coefficients[::-1]:
        if expected.any():
            terms = [qiskit_state(circuit, [*shared, *own], expected) for own in varying[-1, -1]]
            expected = weights[-1, 0] @ terms / np.abs(weights[-1]).sum()
        expected[0] += coefficient
    assert "horner" in jax.jit(amplitudes).lower(varying).as_text()
    found = jax.jit(amplitudes)(varying)
    np.testing.assert_allclose(found[-1, -1], expected / np.linalg.norm(expected), atol=2e-6)
    np.testing.assert_allclose(jax.jit(lambda own: jax.vjp(amplitudes, own)[0])(varying), found, atol=2e-6)
    np.testing.assert_allclose(jax.jit(jax.vmap(amplitudes))(varying[None])[0], found, atol=2e-6)
