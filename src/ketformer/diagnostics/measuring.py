"""Run every diagnostic that applies to a model."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import equinox as eqx
import jax
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ketformer.circuit.importers.conversion import is_instance
from ketformer.diagnostics import circuits, models
from ketformer.diagnostics.diagnosis import Diagnosis
from ketformer.diagnostics.ensemble import Subject
from ketformer.diagnostics.fisher import fisher_information
from ketformer.diagnostics.gradients import GradientVariance, Scan, gradient_variances
from ketformer.diagnostics.states import MAX_QUBITS, StateStatistics, measured_states, state_statistics
from ketformer.estimators.estimator import Estimator
from ketformer.nn import CircuitLayer

_LISTS = list, tuple, range, np.ndarray
_DRAWS_A_SPECTRUM = 100  # a spectrum costs as much as many draws of a gradient


def _subject(model: Any, X: Any, y: Any, scan: Any, n_draws: int, rng: np.random.Generator) -> Subject:
    model = model.unwrap() if hasattr(model, "unwrap") else model  # from kf.torch.wrap
    if isinstance(model, Estimator | eqx.Module) and not isinstance(model, CircuitLayer):
        if X is None:
            raise ValueError("A model is diagnosed on samples: pass X.")
        if isinstance(model, Estimator):
            return models.of_estimator(model, X, y, int(rng.integers(2**31)))
        return models.of_module(model, X)
    if isinstance(model, BaseEstimator | type | str):
        raise ValueError(
            f"Expected a ketformer estimator, such as kf.EQSAMClassifier(), or a circuit, but got {model!r}."
        )
    if isinstance(model, CircuitLayer) or not callable(model) or is_instance(model, "pennylane", "QNode"):
        return circuits.of_circuit(model, X, n_draws, rng)
    if X is not None:
        raise ValueError("A function that builds circuits takes no X, since each size has its own number of features.")
    return circuits.of_family(model, scan, n_draws, rng)


def _scans(
    subject: Subject, scan: Mapping[str, Sequence[Any]], n_draws: int, rng: np.random.Generator, notes: list[str]
) -> Iterator[Scan]:
    assert subject.resized is not None
    for setting, values in scan.items():
        found: list[tuple[Any, int, dict[str, GradientVariance]]] = []
        for value in values:
            try:
                ensemble = subject.resized(setting, value)
                variances = gradient_variances(ensemble, n_draws, rng)
            except (ValueError, MemoryError) as error:
                notes.append(f"{setting}={value} was left out: {error}")
            else:
                found.append((value, max(measured_states(ensemble).values(), default=0), variances))
        for cost in found[0][2] if found else ():
            values, qubits, points = zip(*found, strict=True)
            yield Scan(setting, cost, list(values), list(qubits), [point[cost] for point in points])


def _statistics(subject: Subject, n_draws: int, rng: np.random.Generator, notes: list[str]) -> list[StateStatistics]:
    qubits = measured_states(subject.ensemble)
    small = {name: n for name, n in qubits.items() if n <= MAX_QUBITS}
    if len(small) < len(qubits):
        notes.append(f"States of more than {MAX_QUBITS} qubits have no expressibility or entanglement here.")
    if not qubits:
        notes.append("It prepares no qubit states, so it has no expressibility or entanglement.")
    try:
        return state_statistics(subject.ensemble, small, n_draws, rng, subject.has_own_weights) if small else []
    except jax.errors.UnexpectedTracerError:
        notes.append("Its states are made inside jax.vmap or a JAX loop, where they cannot be read.")
        return []


def diagnose(
    model: Any,
    X: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    scan: Mapping[str, Sequence[Any]] | None = None,
    n_draws: int = 1000,
    n_samples: int = 100,
    random_state: int | None = 0,
) -> Diagnosis:
    """Measure gradient variance, expressibility, entanglement and Fisher information, by exact simulation.

    Args:
        model: an estimator, fitted or not; a module; a circuit, in any form that `CircuitLayer` takes, or such a
            layer; or a function that builds a circuit from `(n_qubits, depth)`. It is left as it is.
        X: an estimator's samples, a module's tokens, or a circuit's features, which are random without it.
        y: tells an unfitted estimator its task. Without it, there are two classes or one target.
        scan: the settings to measure the gradient variance against, each with its values. By default these are the
            qubits and the depth, and `{}` measures it at the model's own size only.
        n_draws: of random weights, for each gradient variance and for the states. A hundredth as many give spectra.
        n_samples: of `X`, that the Fisher information is averaged over.
        random_state: seeds every draw.
    """
    for name, count, least in ("n_draws", n_draws, 10), ("n_samples", n_samples, 1):
        if not (isinstance(count, Integral) and count >= least):
            raise ValueError(f"{name} must be a whole number from {least} up, but got {count!r}.")
    if not (scan is None or (isinstance(scan, Mapping) and all(isinstance(own, _LISTS) for own in scan.values()))):
        raise ValueError(f'scan maps settings to lists of values, as {{"n_qubits": [2, 4, 6]}} does, but got {scan!r}.')
    rng, notes = np.random.default_rng(random_state), list[str]()
    subject = _subject(model, X, y, scan, n_draws, rng)
    if scan is None and not subject.scan:
        notes.append(subject.unscanned)
    ensemble, scan = subject.ensemble, (subject.scan or {}) if scan is None else scan
    if unknown := sorted(scan.keys() - subject.settings):
        raise ValueError(f"There is no setting {unknown[0]!r} to scan, among: {', '.join(subject.settings) or 'none'}.")
    if not np.isfinite(ensemble.inputs).all():
        raise ValueError("X holds NaN or infinity.")
    variances, scans, fisher, own_fisher = {}, [], None, None
    if ensemble.is_drawn.any():
        variances = gradient_variances(ensemble, n_draws, rng)
        scans = list(_scans(subject, scan, n_draws, rng, notes)) if scan else []
        fisher = fisher_information(ensemble, ensemble.draw(-(-n_draws // _DRAWS_A_SPECTRUM), rng), n_samples, rng)
    else:
        notes.append("It has no circuit weights to draw, so it has no gradient variance.")
    if subject.has_own_weights and len(ensemble.weights):
        own_fisher = fisher_information(ensemble, ensemble.weights[None], n_samples, rng)
    if any(own and own.highest_rank == own.rank < own.n_weights for own in (fisher, own_fisher)):
        notes.append("The Fisher information has as high a rank as its samples allow. Raise n_samples to see more.")
    states = _statistics(subject, n_draws, rng, notes)
    sizes = len(ensemble.weights), int(ensemble.is_drawn.sum())
    return Diagnosis(subject.name, *sizes, variances, scans, states, fisher, own_fisher, notes)
