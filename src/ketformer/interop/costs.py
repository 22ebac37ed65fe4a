"""What predictions cost on hardware."""

import math
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from ketformer.backends.lowering import Experiment
from ketformer.backends.lowering.recorder import Transcript
from ketformer.circuit import Circuit
from ketformer.interop.device_costs import on_device
from ketformer.interop.transcripts import in_batches, predicted_inputs, require_circuits, transcribe

_LARGEST_VARIANCE = 0.25  # of one shot, for an outcome with probability 1/2
_LEAST_KEPT = 1e-9  # keeps the cost finite where a sum cancels


@dataclass(frozen=True, kw_only=True)
class Cost:
    """Gates are Rx, Ry, Rz, H and CNOT with all qubits connected, or a device's own. What does not apply is None.

    Attributes:
        qubits, two_qubit_gates, depth: the most in any one circuit, ancillas included and measurement not.
        circuits_per_prediction: the circuits that one sample needs when it runs alone.
        shared_circuits: how many of those do not depend on the sample, so that a call runs them once.
        post_selection_probability: the mean share of shots that is kept, in the step that keeps fewest.
        shots: for each circuit. They keep the standard error of every measured probability within `error`. Where a
            model discards shots or outcomes, that holds among the rest, as the root mean square over the samples.
        modes, beamsplitters: the most in any one photonic circuit.
        jobs, billed_shots, qpu_seconds: to predict all samples on a device, by IBM's estimate of usage.
        side_by_side: the most copies of a circuit that share the chip.
        fidelity: the probability that a shot of the noisiest circuit has no error, by the device's calibration.
        shots_for_accuracy: the least power of two at which shot noise changes at most 1 % of the predictions, or
            adds at most 1 % of a regressor's variance.
        verdict: whether the model can survive the device's noise, in words.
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
    jobs: int | None = None
    billed_shots: int | None = None
    qpu_seconds: float | None = None
    side_by_side: int | None = None
    fidelity: float | None = None
    shots_for_accuracy: int | None = None
    verdict: str | None = None


def _depth(circuit: Circuit) -> int:
    layers = dict.fromkeys(range(circuit.n_qubits), 0)
    for gate in circuit.gates:
        layers |= dict.fromkeys(gate.touched, 1 + max(layers[wire] for wire in gate.touched))
    return max(layers.values())


def _n_circuits(transcript: Transcript) -> int:
    qubit_circuits = sum(experiment.n_circuits for experiment in transcript.experiments)
    return qubit_circuits + sum(math.prod(scoring.shape) for scoring in transcript.scorings)


def _kept_and_used(experiment: Experiment, shares: Any) -> NDArray:
    """For each circuit, the share of shots that post-selection keeps, and the share that the model then uses."""
    kept = shares.sum(1, np.float64) if experiment.ancillas else np.ones_like(shares[:, 0], np.float64)
    used = kept if experiment.used is None else shares[:, sorted(set(experiment.used))].sum(1, np.float64)
    return np.clip([kept.ravel(), used.ravel()], _LEAST_KEPT, 1)


def cost(model: Any, X: Any, *, error: float = 0.01, shots: int | None = None, device: Any = None) -> Cost:
    """The hardware that predicting `X` needs. Nothing is sent anywhere, and without a device it needs no Qiskit.

    Args:
        model: a fitted estimator, or a module, whose `X` is then tokens.
        error: the standard error to allow in each measured probability. It sets the shots.
        shots: for each circuit. If given, they set the error.
        device: a Qiskit backend, real or fake, to route the circuits for and to estimate jobs and time on.
    """
    return cost_of_inputs(model, predicted_inputs(model, X), error, shots, device)


def cost_of_inputs(model: Any, inputs: Any, error: float, shots: int | None, device: Any) -> Cost:
    if not (isinstance(error, Real) and 1e-9 <= error < 1):
        raise ValueError(f"error is a probability's standard error, from 1e-9 to below 1, but got {error!r}.")
    if shots is not None and not (isinstance(shots, Integral) and shots >= 1):
        raise ValueError(f"shots must be a whole number from 1 up, but got {shots!r}.")
    batches, counts = [], {}
    for transcript in in_batches(model, inputs):
        require_circuits(model, transcript)
        if device is not None and transcript.scorings:
            raise ValueError("This model is photonic, so it cannot run on a Qiskit device.")
        counts[len(jax.tree.leaves(transcript.answer)[0])] = _n_circuits(transcript)
        batches.append([*map(_kept_and_used, transcript.experiments, transcript.shares)])
    if len(counts) == 1:  # two sizes of batch tell what is shared
        size = 2 if 1 in counts else 1
        counts[size] = _n_circuits(transcribe(model, jax.tree.map(lambda array: array[[0] * size], inputs)))
    (few, n_few), (many, n_many) = counts.items()
    own = (n_many - n_few) // (many - few)

    steps = [np.hstack(parts) for parts in zip(*batches, strict=True)]
    variance = _LARGEST_VARIANCE * max((float(np.mean(1 / used)) for _, used in steps if len(used)), default=1)
    circuits = [step.in_basis(basis) for step in transcript.experiments for basis in step.bases]
    meshes = [scoring.mesh for scoring in transcript.scorings]
    unrouted = Cost(
        qubits=max((circuit.n_qubits for circuit in circuits), default=None),
        two_qubit_gates=max((sum(bool(gate.controls) for gate in circuit.gates) for circuit in circuits), default=None),
        depth=max(map(_depth, circuits), default=None),
        circuits_per_prediction=n_few - (few - 1) * own,
        shared_circuits=n_few - few * own,
        post_selection_probability=min((float(kept.mean()) for kept, _ in steps if len(kept)), default=None),
        shots=math.ceil(variance / error / error) if shots is None else int(shots),
        error=float(error) if shots is None else math.sqrt(variance / shots),
        modes=max((mesh.n_modes for mesh in meshes), default=None),
        beamsplitters=max((len(mesh.beamsplitters) for mesh in meshes), default=None),
    )
    return unrouted if device is None else replace(unrouted, **on_device(model, inputs, device, unrouted.shots))
