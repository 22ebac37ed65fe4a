"""From measured bits to counts, with readout mitigation; and zero-noise extrapolation."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8

from ketformer.backends.lowering import Experiment

_LEAST_CONTRAST = 0.2  # between reading a 1 and a 0; to invert less would mostly amplify shot noise


def calibration_circuits(circuit: Any) -> list[Any]:
    """The measurements of `circuit` alone: of qubits in 0, and of qubits in 1."""
    pair = [circuit.copy_empty_like(), circuit.copy_empty_like()]
    for bit, prepared in enumerate(pair):
        prepared.global_phase = 0
        for step in circuit.get_instructions("measure"):
            if bit:
                prepared.x(step.qubits)
            prepared.append(step)
    return pair


def readout_inverses(calibration: UInt8[np.ndarray, "2 shots bits"]) -> Float[np.ndarray, "bits true read"]:
    """Each bit's inverted confusion matrix, from what the `calibration_circuits` read."""
    ones = calibration.mean(1).T
    ones = np.where(np.diff(ones) < _LEAST_CONTRAST, [0, 1], ones)
    return np.linalg.inv(np.stack([1 - ones, ones], 1))


def outcome_counts(
    experiment: Experiment, bits: UInt8[np.ndarray, "shots bits"], inverses: Float[np.ndarray, "bits true read"] | None
) -> Float[np.ndarray, " outcomes"]:
    """The kept shots of one circuit with each outcome. With `inverses`, a count may be fractional or negative."""
    n_ancillas, n_wires = len(experiment.ancillas), len(experiment.wires)
    inverses = np.broadcast_to(np.eye(2), (bits.shape[1], 2, 2)) if inverses is None else inverses

    def all_zero(n_bits: int) -> np.ndarray:
        """How much each shot counts as one whose first `n_bits` are truly 0."""
        return inverses[np.arange(n_bits), 0, bits[:, :n_bits]].prod(1)

    kept = all_zero(n_ancillas)
    if experiment.n_outcomes < 2**n_wires:  # the inverse test, which tells only all zeros from the rest
        zero = all_zero(bits.shape[1]).sum()
        return np.array([zero, kept.sum() - zero])
    counts = np.bincount(bits[:, n_ancillas:] @ 2 ** np.arange(n_wires)[::-1], kept, 2**n_wires)
    for wire, inverse in enumerate(inverses[n_ancillas:]):
        counts = (inverse @ counts.reshape(2**wire, 2, -1)).ravel()
    return counts


def folded(circuit: Any, noise_factor: int) -> Any:
    """Each two-qubit gate G becomes G (G^-1 G)^k: the same unitary, with 2k + 1 = `noise_factor` times the noise."""
    if noise_factor == 1:
        return circuit
    longer = circuit.copy_empty_like()
    for step in circuit.data:
        longer.append(step)
        if len(step.qubits) == 2 and step.name != "barrier":
            if (inverse := step.operation.inverse()).name != step.name:
                raise ValueError(f"noise_factors repeats gates, but the device has no inverse of its {step.name}.")
            for gate in [inverse, step.operation] * (noise_factor // 2):
                longer.barrier(*step.qubits)  # so that a provider's compiler does not cancel the pair
                longer.append(gate, step.qubits)
    return longer


def extrapolated(
    shares: Float[np.ndarray, "factors ... outcomes"], noise_factors: Sequence[int]
) -> Float[np.ndarray, "... outcomes"]:
    """Richardson's extrapolation to the noise factor 0. Negative shares become 0, and the rest keep the total."""
    weights = [math.prod(other / (other - own) for other in noise_factors if other != own) for own in noise_factors]
    estimate = np.tensordot(weights, shares, 1)
    positive = estimate.clip(0)
    total = estimate.sum(-1, keepdims=True).clip(0, 1)
    return positive * total / np.maximum(positive.sum(-1, keepdims=True), np.finfo(float).tiny)
