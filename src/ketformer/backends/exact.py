"""Measurements from state vectors and closed forms, with no shots, noise or ancillas."""

from collections.abc import Iterable

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Complex, Float

from ketformer.backends.backend import Backend, check_pair, checked_outcomes, checked_paulis, checked_wires
from ketformer.circuit import State
from ketformer.circuit.optics import ScoreCircuit
from ketformer.circuit.states import Ring
from ketformer.engine import optics
from ketformer.engine.attention import Mask, gaussian_attention, gaussian_logits
from ketformer.engine.qubits.amplitudes import to_complex
from ketformer.engine.qubits.evolve import ENGINES, Engine
from ketformer.engine.qubits.measure import amplitudes, inner_products, measure
from ketformer.engine.qubits.observables import Outcomes, Paulis
from ketformer.engine.qubits.ring import needs_ring, ring_probabilities
from ketformer.engine.qubits.subsystems import mixed_overlaps, resolved_overlaps


def _magnitude(real: Array, imaginary: Array) -> Array:
    return jnp.sqrt(real * real + imaginary * imaginary + jnp.finfo(real.dtype).eps ** 2)  # differentiable at 0


def check_engine(engine: Engine) -> None:
    if engine not in ENGINES:
        raise ValueError(f"Unknown engine {engine!r}. The engines are: {', '.join(ENGINES)}.")


class Exact(Backend):
    """The default backend. A sum of states that cancels is read as the fully mixed state.

    Args:
        engine: "kernel" is the float32 CPU kernel, and "xla" runs on any device and in float64; "auto" picks between
            them. "autodiff" is "xla" with forward-mode and higher derivatives, in memory that grows with depth.
    """

    engine: Engine = eqx.field(default="auto", static=True)

    def __check_init__(self) -> None:
        check_engine(self.engine)

    def amplitudes(self, state: State) -> Complex[Array, "*shape amplitudes"]:
        """The state vector itself, for inspection. No other backend could give it, so models never use it."""
        return to_complex(amplitudes(state, self.engine))

    def expectations(self, state: State, paulis: Iterable[str]) -> Float[Array, "*shape paulis"]:
        if not (strings := checked_paulis(state, paulis)):
            return jnp.zeros((*state.shape, 0))
        return jnp.clip(measure(state, Paulis(strings), self.engine), -1, 1)

    def probabilities(self, state: State, wires: Iterable[int]) -> Float[Array, "*shape outcomes"]:
        measured = measure(state, Outcomes(checked_wires(state, wires)), self.engine)
        positive = jnp.maximum(measured, 0) + jnp.finfo(measured.dtype).eps ** 2
        return positive / positive.sum(-1, keepdims=True)

    def chances(self, state: State, outcomes: Iterable[int]) -> Float[Array, "*shape outcomes"]:
        if not (outcomes := checked_outcomes(state, outcomes)):
            return jnp.zeros((*state.shape, 0))
        if isinstance(state, Ring) and needs_ring(state):
            return ring_probabilities(state, outcomes)
        return super().chances(state, outcomes)

    def overlap(self, kets: State, bras: State) -> Float[Array, "... kets bras"]:
        check_pair(kets, bras)
        return inner_products(kets, bras, _magnitude, self.engine)

    def inner(self, kets: State, bras: State) -> Complex[Array, "... kets bras"]:
        check_pair(kets, bras)
        return inner_products(kets, bras, lax.complex, self.engine)

    def partial_overlap(self, kets: State, bras: State, n_compared: int, *, resolved: bool = False) -> Array:
        check_pair(kets, bras, n_compared)
        compare = resolved_overlaps if resolved else mixed_overlaps
        return compare(amplitudes(kets, self.engine), amplitudes(bras, self.engine), n_compared)

    def no_click(self, circuit: ScoreCircuit, queries: Array, keys: Array) -> Array:
        return jnp.exp(gaussian_logits(optics.metric(circuit), jnp.asarray(queries), jnp.asarray(keys)))

    def attend(self, circuit: ScoreCircuit, queries: Array, keys: Array, values: Array | None, mask: Mask) -> Array:
        return gaussian_attention(optics.metric(circuit), queries, keys, values, mask)
