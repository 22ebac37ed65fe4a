"""Write down the real circuits behind a model's output."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from ketformer.backends.exact import Exact
from ketformer.backends.lowering.backend import Executor, Lowering
from ketformer.backends.lowering.experiment import Experiment, Shares
from ketformer.backends.lowering.protocols import OverlapMethod, Protocol
from ketformer.backends.lowering.shortcuts import ideal_shares
from ketformer.circuit.optics import Mesh, ScoreCircuit
from ketformer.engine.attention import Mask


class Scoring(eqx.Module):
    """A photonic circuit, run on every pair of a query and a key."""

    mesh: Mesh = eqx.field(static=True)
    settings: tuple[Array, ...]
    queries: Float[Array, "... queries modes"]
    keys: Float[Array, "... keys modes"]

    @property
    def circuit(self) -> ScoreCircuit:
        return ScoreCircuit(self.mesh, *self.settings)

    @property
    def shape(self) -> tuple[int, ...]:
        leading = jnp.broadcast_shapes(self.circuit.gain.shape, self.queries.shape[:-2], self.keys.shape[:-2])
        return (*leading, self.queries.shape[-2], self.keys.shape[-2])


class Transcript(NamedTuple):
    """Qubit experiments in the order they run and what each gave, photonic scorings, and the output that follows."""

    experiments: list[Experiment]
    shares: list[Shares]
    scorings: list[Scoring]
    answer: Any


class _Recorder(Executor):
    transcript: Transcript

    def run(self, protocol: Protocol) -> Shares:
        self.transcript.experiments.append(protocol.experiment())
        self.transcript.shares.append(ideal_shares(protocol, None, "auto"))
        return self.transcript.shares[-1]


class _Recording(Lowering):
    scorings: list[Scoring]

    def no_click(self, circuit: ScoreCircuit, queries: Array, keys: Array) -> Array:
        self.scorings.append(Scoring(circuit.mesh, circuit[1:], queries, keys))
        return Exact().no_click(circuit, queries, keys)

    def attend(self, circuit: ScoreCircuit, queries: Array, keys: Array, values: Array | None, mask: Mask) -> Array:
        self.scorings.append(Scoring(circuit.mesh, circuit[1:], queries, keys))
        return Exact().attend(circuit, queries, keys, values, mask)


def record(function: Callable, model: Any, inputs: Any, overlap_test: OverlapMethod) -> Transcript:
    """What `function(model, inputs, backend)` runs. Outcomes are exact, and later angles can depend on them."""
    transcript = Transcript([], [], [], None)
    backend = _Recording(_Recorder(None, transcript), overlap_test, transcript.scorings)
    return transcript._replace(answer=function(model, inputs, backend))
