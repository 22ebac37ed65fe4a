"""What a prediction costs on hardware."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import jax
import numpy as np

from ketformer.backends.lowering.recorder import Transcript
from ketformer.circuit import Circuit
from ketformer.interop.transcripts import in_batches, model_inputs, require_circuits, transcribe

_LARGEST_VARIANCE = 0.25  # of one shot, for an outcome with the chance 1/2
_LEAST_KEPT = 1e-9  # keeps the bill finite where a sum cancels


@dataclass(frozen=True, kw_only=True)
class Cost:
    """Gates are counted as Rx, Ry, Rz, H and CNOT, with all qubits connected. What does not apply is None.

    Attributes:
        qubits, two_qubit_gates, depth: the most in any one circuit, ancillas included and measurement not.
        circuits_per_prediction: the circuits that one sample needs when it runs alone.
        shared_circuits: how many of those do not depend on the sample, so that a batch runs them once.
        post_selection_probability: the mean share of shots that is kept, in the step that keeps fewest.
        shots: for each circuit, to keep the standard error of every measured probability within `error`.
            Under post-selection, that is the root mean square over the samples.
        modes, beamsplitters: the most in any one photonic circuit.
    """

    qubits: int | None = None
    two_qubit_gates: int | None = None
    depth: int | None = None
    circuits_per_prediction: int
    shared_circuits: int
    post_selection_probability: float | None = None
    shots: int
    error: float
    modes: int | None = None
    beamsplitters: int | None = None


def _depth(circuit: Circuit) -> int:
    layers = dict.fromkeys(range(circuit.n_qubits), 0)
    for gate in circuit.gates:
        layers |= dict.fromkeys(gate.touched, 1 + max(layers[wire] for wire in gate.touched))
    return max(layers.values())


def _n_circuits(transcript: Transcript) -> int:
    qubit_circuits = sum(experiment.n_circuits for experiment in transcript.experiments)
    return qubit_circuits + sum(math.prod(scoring.shape) for scoring in transcript.scorings)


def cost(model: Any, X: Any, *, error: float = 0.01) -> Cost:
    """The hardware that predicting `X` needs. It works without Qiskit.

    Args:
        model: a fitted classifier, or a module, whose `X` is then tokens.
        error: the standard error to allow in each measured probability.
    """
    return cost_of_inputs(model, model_inputs(model, X), error)


def cost_of_inputs(model: Any, inputs: Any, error: float) -> Cost:
    if not (isinstance(error, Real) and 1e-9 <= error < 1):
        raise ValueError(f"error is a probability's standard error, from 1e-9 to below 1, but got {error!r}.")
    kept, counts = [], {}
    for transcript in in_batches(model, inputs):
        require_circuits(model, transcript)
        counts[len(jax.tree.leaves(transcript.answer)[0])] = _n_circuits(transcript)
        kept.append([shares.sum(1, np.float64).ravel() for shares in transcript.shares])
    if len(counts) == 1:  # two sizes of batch tell what is shared
        size = 2 if 1 in counts else 1
        counts[size] = _n_circuits(transcribe(model, jax.tree.map(lambda array: array[[0] * size], inputs)))
    (few, n_few), (many, n_many) = counts.items()
    own = (n_many - n_few) // (many - few)

    steps = zip(transcript.experiments, zip(*kept, strict=True), strict=True)
    chances = [np.clip(np.concatenate(parts), _LEAST_KEPT, 1) for step, parts in steps if step.ancillas] or [np.ones(1)]
    circuits = [step.in_basis(basis) for step in transcript.experiments for basis in step.bases]
    meshes = [scoring.mesh for scoring in transcript.scorings]
    return Cost(
        qubits=max((circuit.n_qubits for circuit in circuits), default=None),
        two_qubit_gates=max((sum(bool(gate.controls) for gate in circuit.gates) for circuit in circuits), default=None),
        depth=max(map(_depth, circuits), default=None),
        circuits_per_prediction=n_few - (few - 1) * own,
        shared_circuits=n_few - few * own,
        post_selection_probability=min(float(step.mean()) for step in chances) if circuits else None,
        shots=math.ceil(_LARGEST_VARIANCE / error / error * max(np.mean(1 / step) for step in chances)),
        error=float(error),
        modes=max((mesh.n_modes for mesh in meshes), default=None),
        beamsplitters=max((len(mesh.beamsplitters) for mesh in meshes), default=None),
    )
