"""Evaluate lazy states, with the shortcuts that linearity allows."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from ketformer.circuit.states import Combination, Evolved, Given, State
from ketformer.engine.qubits.amplitudes import Amplitudes, contract, encode, inverse_root, normalise, weighted_sums
from ketformer.engine.qubits.evolve import Engine, evolve


class _Span(NamedTuple):
    """Many states, as real combinations of a few that they all share."""

    basis: Amplitudes
    gram: Float[Array, "basis basis"]
    weights: Float[Array, "*shape basis"]

    def amplitudes(self) -> Amplitudes:
        return weighted_sums(self.basis, self.weights)


def _quadratic(weights: Array, matrices: Array) -> Array:
    return contract("...s,st,...t->...", weights, matrices, weights)


def _as_span(state: State, engine: Engine, later: tuple[Evolved, ...] = ()) -> _Span | None:
    """Fold nested sums into one, and move circuits that do not vary (`later`) onto its terms, where that is cheaper."""
    if isinstance(state, Evolved) and state.initial is not None and all(block.ndim == 1 for block in state.angles):
        return _as_span(state.initial, engine, (state, *later))
    if not isinstance(state, Combination) or jnp.iscomplexobj(state.weights):
        return None
    n_terms, n_sums, size = state.weights.shape[-1], math.prod(state.shape), 2**state.n_qubits
    if inner := _as_span(state.terms, engine, later):
        basis, gram, weights = inner.basis, inner.gram, contract("...st,...tb->...sb", state.weights, inner.weights)
    elif len(state.terms.shape) == 1 and n_terms * (size + n_sums) < 2 * n_sums * size:
        terms = state.terms
        for node in later:
            terms = terms.then(node.circuit, *node.angles)
        basis, weights = amplitudes(terms, engine), state.weights
        gram = contract("aps,apt->st", basis, basis)
    else:
        return None
    # Below this floor, rounding hides whether the terms cancel.
    floor = jnp.finfo(weights.dtype).eps * jnp.sum(weights * weights, -1)
    return _Span(basis, gram, weights * inverse_root(jnp.maximum(_quadratic(weights, gram), floor))[..., None])


def amplitudes(state: State, engine: Engine = "auto") -> Amplitudes:
    """A sum whose terms cancel gives the zero vector."""
    if span := _as_span(state, engine):
        return span.amplitudes()
    match state:
        case Given():
            return encode(state.amplitudes)
        case Combination():
            return normalise(weighted_sums(amplitudes(state.terms, engine), state.weights))
        case Evolved(initial=Evolved() as first):  # one circuit needs one sweep, and fuses better
            joined = Evolved(first.circuit.then(state.circuit), first.angles + state.angles, first.initial)
            if joined.shape == first.shape:
                return amplitudes(joined, engine)
    assert isinstance(state, Evolved)
    initial = None if state.initial is None else amplitudes(state.initial, engine)
    return evolve(state.circuit, state.angles, initial, engine)


def measure(
    state: State, elements: Callable[[Amplitudes, Amplitudes], Array], engine: Engine = "auto"
) -> Float[Array, "*shape observables"]:
    """Expectations of the observables whose matrix `elements` are given."""
    span = _as_span(state, engine)
    if span and span.gram.size <= math.prod(state.shape):
        matrices = elements(span.basis[..., :, None], span.basis[..., None, :])
        return contract("...s,stk,...t->...k", span.weights, matrices, span.weights)
    states = span.amplitudes() if span else amplitudes(state, engine)
    return elements(states, states)
