"""Evaluate lazy states, with the shortcuts that linearity allows."""

import math
from collections.abc import Callable
from typing import TypeGuard

import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact

from ketformer.circuit import Circuit
from ketformer.circuit.stages import rewound, unwound
from ketformer.circuit.states import Combination, Evolved, Given, Polynomial, Ring, State
from ketformer.engine.qubits.amplitudes import (
    Amplitudes,
    encode,
    inner,
    normalise,
    real_inner,
    weighted_sums,
)
from ketformer.engine.qubits.evolve import Engine, evolve, expect, project
from ketformer.engine.qubits.observables import Outcomes, Paulis
from ketformer.engine.qubits.polynomials import polynomial_amplitudes
from ketformer.engine.qubits.ring import needs_ring, ring_amplitudes
from ketformer.engine.qubits.spans import Span


class Unnormalised(Combination):
    """Weighted sums as they are: what post-selection leaves, with the probability of success as its squared norm."""


class UnnormalisedPolynomial(Polynomial):
    """Likewise, with coefficients whose magnitudes are scaled to sum to 1."""


def _as_span(state: State, engine: Engine) -> Span | None:
    """Fold nested sums into one, and move circuits that do not vary onto its terms, where that is cheaper."""
    sums, later = unwound(state)
    if not isinstance(sums, Combination) or jnp.iscomplexobj(sums.weights):
        return None
    if any(block.ndim > 1 for stage in later for block in stage.angles):
        return None
    terms, n_terms = rewound(sums.terms, later), sums.weights.shape[-1]
    n_sums, size = math.prod(sums.shape), 2**sums.n_qubits
    if nested := _as_span(terms, engine):
        span = nested.combined(sums.weights.T)
    elif len(terms.shape) == 1 and n_terms * (size + n_sums) < 2 * n_sums * size:
        basis = amplitudes(terms, engine)
        span = Span(basis, real_inner(basis, basis), sums.weights.T)
    else:
        return None
    return span if isinstance(sums, Unnormalised) else span.normalised()


def is_swept(state: State | None) -> TypeGuard[Evolved]:
    """Whether a state's circuit runs on state vectors."""
    return isinstance(state, Evolved) and not (isinstance(state, Ring) and needs_ring(state))


def _as_one_sweep(state: Evolved, engine: Engine) -> tuple[Circuit, tuple[Array, ...], Amplitudes | None]:
    """Join circuits that follow each other, unless the earlier one runs on fewer states."""
    circuit, angles, initial = state.circuit, state.angles, state.initial
    while is_swept(initial) and initial.shape == state.shape:
        circuit, angles, initial = initial.circuit.then(circuit), initial.angles + angles, initial.initial
    return circuit, angles, None if initial is None else amplitudes(initial, engine)


def amplitudes(state: State, engine: Engine) -> Amplitudes:
    """A sum whose terms cancel gives the zero vector."""
    if span := _as_span(state, engine):
        return span.amplitudes()
    if isinstance(state, Given):
        return encode(state.amplitudes)
    if isinstance(state, Combination):
        sums = weighted_sums(amplitudes(state.terms, engine), state.weights)
        return sums if isinstance(state, Unnormalised) else normalise(sums)
    if isinstance(state, Polynomial):
        total = polynomial_amplitudes(state, engine)
        return total if isinstance(state, UnnormalisedPolynomial) else normalise(total)
    if is_swept(state):
        return evolve(*_as_one_sweep(state, engine), engine)
    assert isinstance(state, Ring)
    return ring_amplitudes(state)


def inner_products(
    kets: State, bras: State, finish: Callable[[Array, Array], Array], engine: Engine
) -> Inexact[Array, "... kets bras"]:
    """`finish(real, imaginary)` of <bra|ket>, for all pairs along the last axes, in the layout that is fastest."""
    if is_swept(kets) and len(bras.shape) == 1:
        return finish(*project(*_as_one_sweep(kets, engine), amplitudes(bras, engine), engine)).T
    return finish(*inner(amplitudes(kets, engine), amplitudes(bras, engine)))


def measure(state: State, observables: Paulis | Outcomes, engine: Engine) -> Float[Array, "*shape observables"]:
    span = _as_span(state, engine)
    if span and span.gram.size <= math.prod(state.shape):
        return span.expectations(observables.matrices(span.basis)).T
    if not span and isinstance(observables, Paulis) and is_swept(state):
        return expect(*_as_one_sweep(state, engine), observables, engine).T
    return jnp.moveaxis(observables.expectations(span.amplitudes() if span else amplitudes(state, engine)), 0, -1)
