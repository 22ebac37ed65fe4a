"""A circuit as something to diagnose, and its narrower and deeper relatives."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float
from numpy.typing import ArrayLike, NDArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import Circuit, ParametricCircuit, State, as_parametric
from ketformer.circuit.readouts import PauliSum
from ketformer.diagnostics.ensemble import Ensemble, Subject
from ketformer.nn import CircuitLayer

QUBITS, DEPTHS = (2, 4, 6, 8), (1, 2, 4, 8)


class _Measured(eqx.Module):
    """Runs a circuit once for each row of weights, and gives the log-probabilities of measuring all qubits."""

    weights: Float[Array, "repeats weights"]
    circuit: ParametricCircuit = eqx.field(static=True)
    observable: PauliSum = eqx.field(static=True)

    def __call__(self, features: Float[Array, "batch features"], backend: Backend) -> Float[Array, "batch outcomes"]:
        state = self._state(features)
        return jnp.log(backend.probabilities(state, range(state.n_qubits)))

    def costs(self, features: Float[Array, " features"]) -> dict[str, Array]:
        state, n_qubits = self._state(features), self.circuit.n_qubits
        probabilities = EXACT.probabilities(state, range(n_qubits))
        zeros = 1 - lax.population_count(jnp.arange(2**n_qubits)) / n_qubits
        costs = {"global": probabilities[0], "local": jnp.sum(probabilities * zeros)}
        if self.observable:
            expectations = EXACT.expectations(state, [string[:n_qubits] for string, _ in self.observable])
            costs["output"] = jnp.sum(expectations * np.array([factor for _, factor in self.observable]))
        return costs

    def _state(self, features: Float[Array, "... features"]) -> State:
        state, later = self.circuit.prepare(features, self.weights[0]), replace(self.circuit, amplitudes=())
        for weights in self.weights[1:]:
            state = state.then(later.circuit, *later.blocks(features, weights))
        return state


def _ensemble(circuit: ParametricCircuit, features: NDArray, weights: Any, observable: PauliSum = ()) -> Ensemble:
    return Ensemble(_Measured(weights, circuit, observable), features, "outcomes", lowest=0.0)


def _features(circuit: ParametricCircuit, X: ArrayLike | None, count: int, rng: np.random.Generator) -> NDArray:
    if X is None:
        return 2 * np.pi * rng.random((count if circuit.n_features else 1, circuit.n_features))
    features = np.asarray(X, float)
    if features.ndim != 2 or features.shape[1] != circuit.n_features or not len(features):
        raise ValueError(f"The circuit takes X of shape (samples, {circuit.n_features}), but got {features.shape}.")
    return features


def _first_qubits(circuit: ParametricCircuit, n_qubits: int) -> ParametricCircuit:
    """Without the gates that touch any later qubit."""
    if n_qubits > circuit.n_qubits or (circuit.amplitudes and n_qubits < circuit.n_qubits):
        raise ValueError("the circuit cannot be cut to that many qubits. Pass a function that builds it at any size.")
    kept = Circuit(n_qubits, (gate for gate in circuit.circuit.gates if all(wire < n_qubits for wire in gate.touched)))
    return replace(circuit, circuit=kept, angles=circuit.angles[: kept.n_angles])


def of_circuit(model: Any, X: ArrayLike | None, n_draws: int, rng: np.random.Generator) -> Subject:
    is_layer = isinstance(model, CircuitLayer)
    samples = np.asarray(X)
    n_features = samples.shape[-1] if samples.ndim == 2 else 0
    circuit = model.circuit if is_layer else as_parametric(model, n_features)
    features, blank = _features(circuit, X, n_draws, rng), np.zeros((1, circuit.n_weights))
    observable = model.observables[0] if is_layer and isinstance(model.observables, tuple) else ()

    def resized(setting: str, value: int) -> Ensemble:
        if value < 1:
            raise ValueError("it must be at least 1.")
        if setting == "depth":
            return _ensemble(circuit, features, blank.repeat(value, 0), observable)
        return _ensemble(_first_qubits(circuit, value), features, blank, observable)

    n = circuit.n_qubits
    qubits = [n] if circuit.amplitudes else sorted({*range(n, 1, -max(1, n // 4)), min(n, 2)})
    ensemble = _ensemble(circuit, features, np.asarray(model.weights)[None] if is_layer else blank, observable)
    scan = {"n_qubits": qubits, "depth": DEPTHS}
    return Subject(f"A circuit on {n} qubits", ensemble, is_layer, tuple(scan), scan, resized)


def of_family(family: Callable[[int, int], Any], scan: Any, n_draws: int, rng: np.random.Generator) -> Subject:
    """The family's largest circuit. Each scan keeps the other size at its largest."""
    scan = {"n_qubits": QUBITS, "depth": DEPTHS} | dict(scan or {})
    largest = {setting: max(scan[setting], default=1) for setting in ("n_qubits", "depth")}

    def resized(setting: str, value: int) -> Ensemble:
        circuit = as_parametric(family(*(largest | {setting: value}).values()))
        return _ensemble(circuit, _features(circuit, None, n_draws, rng), np.zeros((1, circuit.n_weights)))

    name = "A circuit on {n_qubits} qubits, of depth {depth}".format(**largest)
    return Subject(name, resized("depth", largest["depth"]), False, tuple(largest), scan, resized)
