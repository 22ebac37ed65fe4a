"""A polynomial in M, a weighted sum of circuits, applied to |0...0> by Horner's rule. M itself is never built."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from ketformer.circuit import Circuit
from ketformer.circuit.states import Polynomial
from ketformer.circuit.templates.preparation import magnitude
from ketformer.engine.native.gradients import unless_mapped
from ketformer.engine.qubits.amplitudes import Amplitudes, broadcast, reverse_batch, times
from ketformer.engine.qubits.batches import as_batch
from ketformer.engine.qubits.evolve import Engine, as_tables, evolve, kernel_for

_MOST_QUBITS, _FEWEST_STATES = 14, 8  # for the kernel that keeps one state in each lane


def _by_degree(circuit: Circuit, engine: Engine, factors: Array, coefficients: Array, *angles: Array) -> Amplitudes:
    """`factors` are the weights, with the batch's axes reversed."""
    shape = jnp.broadcast_shapes(factors.shape[::-1], *(block.shape[:-1] for block in angles))
    zero = np.eye(2 << circuit.n_qubits, 1, dtype=factors.real.dtype).reshape(-1, 2, *[1] * (len(shape) - 1))

    def step(states: Amplitudes | None, factors: Array, coefficient: Array) -> Amplitudes:
        terms = reverse_batch(broadcast(evolve(circuit, angles, states, engine), shape))
        # Behind the barrier, their gradient is summed over amplitudes first, which vector units do well.
        factors = lax.optimization_barrier(jnp.broadcast_to(factors, shape[::-1]))
        summed = reverse_batch(times(terms, factors.real, factors.imag).sum(2))
        return summed + times(jnp.asarray(zero), coefficient.real, coefficient.imag)

    total = step(None, factors * coefficients[-1], coefficients[-2])
    for coefficient in coefficients[-3::-1]:
        total = step(total[..., None], factors, coefficient)
    return total


def _at_once(circuit: Circuit, engine: Engine, factors: Array, coefficients: Array, *angles: Array) -> Amplitudes:
    from ketformer.engine.qubits.kernel import call  # Numba takes a while to import

    batch = as_batch(circuit, angles, None)
    batch = batch._replace(shape=jnp.broadcast_shapes(batch.shape, factors.shape[::-1]))
    weights = jnp.broadcast_to(factors, batch.shape[::-1]).reshape(batch.shape[-1], -1)
    states = call.polynomial(*as_tables(circuit, batch, engine, from_zero=False), weights, coefficients)
    return reverse_batch(states.reshape(-1, 2, *batch.shape[-2::-1]))


def polynomial_amplitudes(state: Polynomial, engine: Engine) -> Amplitudes:
    """Not normalised: the magnitudes of the weights, and those of the coefficients, are scaled to sum to 1."""
    weights, coefficients = (
        part / (magnitude(part).sum(-1, keepdims=True) + jnp.finfo(part.dtype).eps ** 3)
        for part in (state.weights, state.coefficients)
    )
    circuit, angles = state.terms.circuit, state.terms.angles
    arrays = jnp.expand_dims(weights, range(len(state.shape) + 1 - weights.ndim)).T, coefficients, *angles
    plain, fast = partial(_by_degree, circuit, engine), partial(_at_once, circuit, engine)
    fits = circuit.n_qubits <= _MOST_QUBITS and math.prod(state.shape) >= _FEWEST_STATES and weights.size
    if not (fits and kernel_for(engine, jnp.zeros(0, jnp.result_type(*angles, weights.real, coefficients.real)))):
        return plain(*arrays)
    run = jax.custom_jvp(
        lambda *arrays: unless_mapped(lambda *own: [fast(*own)], lambda *own: [plain(*own)])(*arrays)[0]
    )
    run.defjvp(partial(jax.jvp, plain))  # a gradient needs each degree's states
    return run(*arrays)
