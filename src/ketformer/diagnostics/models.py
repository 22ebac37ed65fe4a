"""An estimator or a module as something to diagnose."""

from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp
from sklearn.base import clone, is_regressor

from ketformer.circuit import ParametricCircuit
from ketformer.diagnostics.circuits import DEPTHS, QUBITS
from ketformer.diagnostics.ensemble import Ensemble, Outputs, Subject, outputs_of
from ketformer.diagnostics.states import measured_states
from ketformer.estimators.estimator import Estimator
from ketformer.estimators.inputs import converted
from ketformer.nn.circuit_weights import is_classical

_OUTPUTS: dict[str, Outputs] = {"classification": "classes", "multi-label": "labels", "regression": "values"}
_WIDTHS = {"n_qubits": QUBITS, "n_modes": (4, 8, 16, 32), "token_width": (4, 8, 16)}  # the first that a model has
_DEPTHS = {"depth": DEPTHS, "n_layers": DEPTHS, "n_rounds": DEPTHS}


def _ensemble(module: Any, inputs: NDArray, outputs: Outputs) -> Ensemble:
    ensemble = Ensemble(module, inputs, outputs, is_classical(module))
    if ensemble.is_drawn.any() or not measured_states(ensemble):
        return ensemble
    return Ensemble(module, inputs, outputs)  # it runs circuits, but does not say which weights are theirs


def _of_prepared(estimator: Estimator, X: ArrayLike) -> Ensemble:
    return _ensemble(estimator.model_, estimator.tokenize(X), _OUTPUTS[estimator.task_.name])


def _any_labels(estimator: Estimator, count: int) -> NDArray:
    """Labels that pose the estimator's task. They size its head, and enter no diagnostic."""
    if not hasattr(estimator, "task_"):
        return np.linspace(0, 1, count) if is_regressor(estimator) else np.arange(count) % 2
    (size,) = estimator.task_.head.values()
    numbers = np.arange(count) % size
    return numbers if estimator.task_.name == "classification" else (np.arange(count)[:, None] + np.arange(size)) % 2


def of_estimator(estimator: Estimator, X: ArrayLike, y: ArrayLike | None, seed: int) -> Subject:
    labels = _any_labels(estimator, len(converted(X))) if y is None else y

    def prepared(**settings: Any) -> Estimator:
        # Exact simulation, whatever the estimator's backend: nothing is sent to a device.
        return clone(estimator).set_params(backend=None, verbose=False, **settings).prepare(X, labels)

    seeded = {"random_state": seed} if estimator.random_state is None else {}
    own = estimator if hasattr(estimator, "model_") else prepared(**seeded)
    settings, ensemble = estimator.get_params(), _of_prepared(own, X)
    # The sizes that were chosen from the data stay as they are, so that a scan changes only what it names.
    kept = {name: size for name, size in own.sizes_.items() if name in settings and settings[name] is None}
    firsts = (next((name for name in table if name in settings), None) for table in (_WIDTHS, _DEPTHS))
    scan = {name: (_WIDTHS | _DEPTHS)[name] for name in firsts if name}

    def resized(setting: str, value: Any) -> Ensemble:
        return _of_prepared(prepared(**seeded | kept | {setting: value}), X)

    subject = Subject(type(estimator).__name__, ensemble, True, tuple(settings), scan, resized)
    if any(isinstance(size, ParametricCircuit) for size in own.sizes_.values()):
        reason = "Its own circuit fixes its size, so nothing was scanned. Diagnose that circuit alone for the scans."
        return subject._replace(scan=None, unscanned=reason)
    return subject


def of_module(module: Any, X: ArrayLike) -> Subject:
    """Outputs are read as log-probabilities if they sum to 1 as such, and otherwise as values."""
    if not (inputs := np.asarray(X)).ndim or not len(inputs):
        raise ValueError("X needs a first axis with at least one sample.")
    probe = Ensemble(module, inputs, "values")
    outputs = jax.device_get(probe.map(outputs_of, (probe.weights,), inputs[:8]))
    is_classifier = outputs.shape[1] > 1 and np.allclose(logsumexp(outputs, 1), 0, atol=1e-4)
    return Subject(type(module).__name__, _ensemble(module, inputs, "classes" if is_classifier else "values"), True)
