"""Write down the real circuits behind an answer."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from ketformer.backends.lowering.experiment import Experiment
from ketformer.backends.lowering.measured import Measured
from ketformer.backends.lowering.shortcuts import outcome_chances
from ketformer.backends.lowering.tests import Test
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
    """Qubit experiments in the order they run and what each gave, photonic scorings, and the answer that follows."""

    experiments: list[Experiment]
    shares: list[Float[Array, "bases outcomes *shape"]]
    scorings: list[Scoring]
    answer: Any


Supply = Callable[[int, Experiment], Array]  # from an experiment and its number to its shares


class _Recorder(Measured):
    transcript: Transcript
    optics: Measured
    supply: Supply | None

    def run(self, test: Test) -> Float[Array, "bases outcomes *shape"]:
        experiments, shares, *_ = self.transcript
        experiments.append(test.experiment())
        shares.append(self.supply(len(shares), experiments[-1]) if self.supply else outcome_chances(test, None, "auto"))
        return shares[-1]

    def no_click(self, circuit: ScoreCircuit, queries: Array, keys: Array) -> Array:
        self.transcript.scorings.append(Scoring(circuit.mesh, circuit[1:], queries, keys))
        return self.optics.no_click(circuit, queries, keys)

    def attend(self, circuit: ScoreCircuit, queries: Array, keys: Array, values: Array | None, mask: Mask) -> Array:
        self.transcript.scorings.append(Scoring(circuit.mesh, circuit[1:], queries, keys))
        return self.optics.attend(circuit, queries, keys, values, mask)


def record(question: Callable, model: Any, inputs: Any, backend: Measured, supply: Supply | None = None) -> Transcript:
    """What `question(model, inputs, backend)` runs. Outcomes are exact, unless they come from `supply`.

    The angles of an experiment can depend on what earlier ones gave.
    """
    transcript = Transcript([], [], [], None)
    recorder = _Recorder(transcript, backend, supply, shots=backend.shots, overlap_test=backend.overlap_test)
    return transcript._replace(answer=question(model, inputs, recorder))
