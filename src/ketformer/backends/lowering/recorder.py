"""Write down the real circuits behind an answer."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
from jaxtyping import Array, Float

from ketformer.backends.lowering.experiment import Experiment
from ketformer.backends.lowering.measured import Measured
from ketformer.backends.lowering.shortcuts import outcome_chances
from ketformer.backends.lowering.tests import OverlapMethod, Test


class Transcript(NamedTuple):
    """Experiments in the order they run, what each gave, and the answer that follows."""

    experiments: list[Experiment]
    shares: list[Float[Array, "bases outcomes *shape"]]
    answer: Any


class RealCircuits(Measured):
    """Hands each test to a function."""

    runner: Callable[[Test], Array] = eqx.field(static=True)

    def run(self, test: Test) -> Float[Array, "bases outcomes *shape"]:
        return self.runner(test)


def record(
    question: Callable[..., Any],
    model: Any,
    inputs: Any,
    overlap_test: OverlapMethod = "inverse",
    shots: int | None = None,
    supplied: Callable[[int, Experiment], Array] | None = None,
) -> Transcript:
    """Ask `question(model, inputs, backend)`. Outcomes are exact, unless they are `supplied` by experiment and number.

    The angles of an experiment can depend on what earlier ones gave.
    """
    experiments, shares = list[Experiment](), list[Array]()

    def run(test: Test) -> Array:
        experiments.append(test.experiment())
        shares.append(supplied(len(shares), experiments[-1]) if supplied else outcome_chances(test, None, "auto"))
        return shares[-1]

    answer = question(model, inputs, RealCircuits(run, shots=shots, overlap_test=overlap_test))
    return Transcript(experiments, shares, answer)
