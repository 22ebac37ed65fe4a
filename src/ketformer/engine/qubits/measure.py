"""Evaluate lazy states, with the shortcuts that linearity allows."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeGuard

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Inexact

from ketformer.circuit import Circuit
from ketformer.circuit.states import Combination, Evolved, Given, Polynomial, Ring, State
from ketformer.circuit.templates.preparation import magnitude
from ketformer.engine.qubits.amplitudes import (
    FUSED_TERMS,
    Amplitudes,
    broadcast,
    contract,
    encode,
    inner,
    inverse_root,
    normalise,
    real_inner,
    reverse_batch,
    times,
    weighted_sums,
)
from ketformer.engine.qubits.evolve import Engine, evolve, expect, project
from ketformer.engine.qubits.observables import Outcomes, Paulis
from ketformer.engine.qubits.ring import needs_ring, ring_amplitudes


class Unnormalised(Combination):
    """Weighted sums as they are: what post-selection leaves, with the chance of success as its squared norm."""


class UnnormalisedPolynomial(Polynomial):
    """Likewise, with coefficients whose magnitudes are scaled to sum to 1."""


class _Span(NamedTuple):
    """Many states, as real combinations of a few that they all share. The sample axis is last, for vector units."""

    basis: Amplitudes
    gram: Float[Array, "basis basis"]
    weights: Float[Array, "basis *reversed_shape"]

    def amplitudes(self) -> Amplitudes:
        return contract("aps,...s->ap...", self.basis, self.weights.T)


def _quadratic(weights: Float[Array, "basis *shape"], matrices: Float[Array, "count basis basis"]) -> Array:
    """w^T M w, with the matrices' axis first."""
    if len(weights) > FUSED_TERMS:
        return jnp.sum(contract("kst,t...->ks...", matrices, weights) * weights, 1)
    matrices = jnp.expand_dims(matrices, range(3, 2 + weights.ndim))
    return jnp.sum(jnp.sum(matrices * weights, 2) * weights, 1)


def _fold(inner: Float[Array, "basis terms *rest"], outer: Float[Array, "terms sums *rest"]) -> Array:
    """The weights of sums of sums."""
    if outer.shape[1] > FUSED_TERMS:
        return contract("...st,...tb->...sb", outer.T, inner.T).T
    rank = max(inner.ndim, outer.ndim)
    inner, outer = (jnp.expand_dims(part, range(part.ndim, rank)) for part in (inner, outer))
    return jnp.sum(inner[:, :, None] * outer, 1)


def _as_span(state: State, engine: Engine, later: tuple[Evolved, ...] = ()) -> _Span | None:
    """Fold nested sums into one, and move circuits that do not vary (`later`) onto its terms, where that is cheaper."""
    if isinstance(state, Evolved) and state.initial is not None and all(block.ndim == 1 for block in state.angles):
        return _as_span(state.initial, engine, (state, *later))
    if not isinstance(state, Combination) or jnp.iscomplexobj(state.weights):
        return None
    n_terms, n_sums, size = state.weights.shape[-1], math.prod(state.shape), 2**state.n_qubits
    if nested := _as_span(state.terms, engine, later):
        basis, gram, weights = nested.basis, nested.gram, _fold(nested.weights, state.weights.T)
    elif len(state.terms.shape) == 1 and n_terms * (size + n_sums) < 2 * n_sums * size:
        terms = state.terms
        for node in later:
            terms = terms.then(node.circuit, *node.angles)
        basis, weights = amplitudes(terms, engine), state.weights.T
        gram = real_inner(basis, basis)
    else:
        return None
    if isinstance(state, Unnormalised):
        return _Span(basis, gram, weights)
    floor = jnp.finfo(weights.dtype).eps * jnp.sum(weights * weights, 0)  # below this, rounding hides the norm
    return _Span(basis, gram, weights * inverse_root(jnp.maximum(_quadratic(weights, gram[None])[0], floor)))


def _polynomial(state: Polynomial, engine: Engine) -> Amplitudes:
    """Horner's rule, with M applied term by term and never built."""
    weights, coefficients = (
        part / (magnitude(part).sum(-1, keepdims=True) + jnp.finfo(part.dtype).eps ** 3)
        for part in (state.weights, state.coefficients)
    )
    circuit, angles, shape = state.terms.circuit, state.terms.angles, (*state.shape, weights.shape[-1])
    zero = np.eye(2 << state.n_qubits, 1, dtype=weights.real.dtype).reshape(-1, 2, *[1] * len(state.shape))
    factors = jnp.expand_dims(weights, range(len(shape) - weights.ndim)).T

    def step(states: Amplitudes | None, factors: Array, coefficient: Array) -> Amplitudes:
        terms = reverse_batch(broadcast(evolve(circuit, angles, states, engine), shape))
        # Behind the barrier, their gradient is summed over amplitudes first, which vector units do well.
        factors = lax.optimization_barrier(jnp.broadcast_to(factors, shape[::-1]))
        summed = reverse_batch(times(terms, factors.real, factors.imag).sum(2))
        return summed + times(jnp.asarray(zero), coefficient.real, coefficient.imag)

    total = step(None, factors * coefficients[-1], coefficients[-2])
    for coefficient in coefficients[-3::-1]:
        total = step(total[..., None], factors, coefficient)
    return total if isinstance(state, UnnormalisedPolynomial) else normalise(total)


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
        return _polynomial(state, engine)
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
        return _quadratic(span.weights, observables.matrices(span.basis)).T
    if not span and isinstance(observables, Paulis) and is_swept(state):
        return expect(*_as_one_sweep(state, engine), observables, engine).T
    return jnp.moveaxis(observables.expectations(span.amplitudes() if span else amplitudes(state, engine)), 0, -1)
