import jax
import jax.numpy as jnp
import numpy as np
import pytest
from oracles import finite_differences

from ketformer.backends import Exact
from ketformer.circuit import Circuit, Gate, Slot, prepare
from ketformer.circuit.optics import Mesh
from ketformer.engine.attention import Mask, gaussian_attention
from ketformer.engine.dense import linear, normalised
from ketformer.engine.density import noisy_probabilities
from ketformer.engine.optics.mesh import transfer

ROWS = np.random.default_rng(0).normal(size=(13, 3)).astype(np.float32)
ROTATION = Circuit(1, [Gate("rx", (0,), Slot(0))])


def attention(length, mask):
    def attend(x):
        tokens = ROWS[:length] * x
        return gaussian_attention(jnp.diag(x * x), tokens, tokens, tokens + x, mask)

    return attend


LAYERS = {
    "dense": lambda x: normalised(linear(ROWS + x, ROWS[:3] * x)),
    "short attention": attention(4, Mask(causal=True)),
    "long attention": attention(13, Mask()),
    "mesh": lambda x: transfer(Mesh(3, 3), x, x * x),
}


@pytest.mark.parametrize("name", LAYERS)
def test_classical_kernels_have_forward_and_second_derivatives(name):
    def value(x):
        return jnp.sin(LAYERS[name](x)).sum()

    def derivatives(x):
        mapped = jax.grad(lambda stack: jax.vmap(value)(stack).sum())
        return jax.jacfwd(value)(x), jax.hessian(value)(x)[0], jax.grad(lambda x: mapped(x[None])[0, 0])(x)

    point = np.float32([0.5, -0.8, 0.3])
    forward, *second = jax.jit(derivatives)(point)
    with jax.enable_x64():
        gradient = jax.jit(jax.grad(value))
        first, expected = gradient(np.float64(point)), finite_differences(lambda x: gradient(x)[0], point)
    np.testing.assert_allclose(forward, first, atol=1e-4)
    np.testing.assert_allclose(second, [expected] * 2, atol=1e-3)


def expectation(engine):
    return lambda angle: Exact(engine).expectations(prepare(ROTATION, angle), ["Z"])[0]


def under_gate_noise(engine):
    return lambda angle: 2 * noisy_probabilities(ROTATION, [angle], (0,), ("Z",), 0.0, engine)[0, 0]


@pytest.mark.parametrize("measured", [expectation, under_gate_noise])
def test_autodiff_gives_second_derivatives_and_the_kernel_names_it(measured):
    angle = jnp.array([0.7])
    assert jax.hessian(measured("autodiff"))(angle)[0, 0] == pytest.approx(-np.cos(0.7), abs=1e-6)
    for derivative in jax.jacfwd, jax.hessian, lambda function: jax.jit(jax.jacrev(jax.grad(function))):
        with pytest.raises(TypeError, match=r'Exact\("autodiff"\)'):
            derivative(measured("auto"))(angle)
