"""Answers from state vectors and closed forms, with no shots, noise or ancillas."""

from collections.abc import Sequence

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Complex, Float

from ketformer.backends.backend import Backend, check_outcomes, check_pair, check_paulis, check_wires
from ketformer.circuit import State
from ketformer.circuit.optics import ScoreCircuit
from ketformer.circuit.states import Ring
from ketformer.engine import optics
from ketformer.engine.attention import Mask, gaussian_attention, gaussian_logits
from ketformer.engine.qubits.amplitudes import to_complex
from ketformer.engine.qubits.evolve import ENGINES, Engine
from ketformer.engine.qubits.measure import amplitudes, inner_products, measure
from ketformer.engine.qubits.observables import Outcomes, Paulis
from ketformer.engine.qubits.ring import needs_ring, ring_chances
from ketformer.engine.qubits.subsystems import mixed_overlaps, resolved_overlaps


def _magnitude(real: Array, imaginary: Array) -> Array:
    return jnp.sqrt(real * real + imaginary * imaginary + jnp.finfo(real.dtype).eps ** 2)  # a finite slope at 0


class Exact(Backend):
    """The default backend. A sum of states that cancels is read as the fully mixed state.

    Args:
        engine: "kernel" is the float32 CPU kernel, and "xla" runs on any device and in float64; "auto" picks between
            them. "autodiff" is "xla" with forward-mode and higher derivatives, in memory that grows with depth.
    """

    engine: Engine = eqx.field(default="auto", static=True)

    def __check_init__(self) -> None:
        if self.engine not in ENGINES:
            raise ValueError(f"Unknown engine {self.engine!r}. The engines are: {', '.join(ENGINES)}.")

    def amplitudes(self, state: State) -> Complex[Array, "*shape amplitudes"]:
        """The state vector itself, for inspection. No other backend could give it, so models do not ask."""
        return to_complex(amplitudes(state, self.engine))

    def expectations(self, state: State, paulis: Sequence[str]) -> Float[Array, "*shape paulis"]:
        check_paulis(state, paulis)
        return jnp.clip(measure(state, Paulis(tuple(paulis)), self.engine), -1, 1)

    def probabilities(self, state: State, wires: Sequence[int]) -> Float[Array, "*shape outcomes"]:
        check_wires(state, wires)
        chances = measure(state, Outcomes(wires), self.engine)
        chances = jnp.maximum(chances, 0) + jnp.finfo(chances.dtype).eps ** 2
        return chances / chances.sum(-1, keepdims=True)

    def chances(self, state: State, outcomes: Sequence[int]) -> Float[Array, "*shape outcomes"]:
        if not (isinstance(state, Ring) and needs_ring(state)):
            return super().chances(state, outcomes)
        check_outcomes(state, outcomes)
        return ring_chances(state, outcomes)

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
