"""Any circuit as a layer."""

import math
from typing import Any, ClassVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from ketformer.backends import EXACT, Backend
from ketformer.circuit import ParametricCircuit, State, as_parametric
from ketformer.circuit.importers.observables import pauli_sum
from ketformer.circuit.readouts import Probabilities, Readout, Unreadable
from ketformer.nn.initial import Initial


class CircuitLayer(eqx.Module):
    """Maps features (..., n_features) to the expectations of observables (..., n_observables).

    Args:
        circuit: a Qiskit `QuantumCircuit`, a `Circuit`, or what `from_pennylane` or `from_qasm` returns.
        observables: a list of Pauli strings, in which letter i is for qubit i; of dictionaries of such strings and
            their coefficients; or of Qiskit's or PennyLane's operators. "probabilities" gives the probability of each
            outcome instead, with qubit 0 as the most significant bit. The default is what an imported QNode
            measured, or else Z on each qubit.
        n_features: for a `Circuit`, how many of its first slots are features.
        key: a JAX key or a whole number. It seeds the initial weights, which are uniform from 0 to 2 pi.

    Attributes:
        weights: the circuit's parameters that are not features, in the order of Qiskit's `circuit.parameters`.
    """

    weights: Float[Array, " weights"]
    circuit: ParametricCircuit = eqx.field(static=True)
    observables: Readout = eqx.field(static=True, repr=False)

    circuit_weights: ClassVar[tuple[str, ...]] = ("weights",)

    def __init__(
        self, circuit: Any, observables: Any = None, *, n_features: int | None = None, key: PRNGKeyArray | int | Initial
    ) -> None:
        self.circuit = as_parametric(circuit, n_features or 0)
        if n_features not in (None, self.circuit.n_features):
            raise ValueError(f"The circuit has {self.circuit.n_features} features, but got n_features={n_features}.")
        self.observables = _read_observables(observables, self.circuit)
        self.weights = Initial.of(key).uniform(self.circuit.n_weights, high=2 * math.pi)

    def __call__(self, x: ArrayLike = (), backend: Backend = EXACT) -> Float[Array, "... observables"]:  # type: ignore[assignment]
        state = self.state(x)
        if isinstance(self.observables, Probabilities):
            return backend.probabilities(state, self.observables.wires)
        strings = list(dict.fromkeys(string for terms in self.observables for string, _ in terms))
        expectations = backend.expectations(state, strings)
        if self.observables == tuple(((string, 1),) for string in strings):
            return expectations
        sums = [[terms.get(string, 0) for string in strings] for terms in map(dict, self.observables)]
        return jnp.matmul(expectations, np.array(sums, expectations.dtype).T, precision="highest")

    def state(self, x: ArrayLike = ()) -> State:  # type: ignore[assignment]
        """The state that the layer measures."""
        if (x := jnp.asarray(x)).shape[-1:] != (n_features := self.circuit.n_features,):
            hint = "" if n_features else ' In Qiskit, the features are the ParameterVector that is named "x".'
            raise ValueError(f"The circuit takes {n_features} features on the last axis, but got {x.shape}.{hint}")
        return self.circuit.prepare(x, self.weights)


def _read_observables(observables: Any, circuit: ParametricCircuit) -> Readout:
    n_qubits = circuit.n_qubits
    if observables is None:
        if isinstance(circuit.readout, Unreadable):
            raise ValueError(
                f"The QNode measures {circuit.readout.description}, but a layer gives expectations of fixed "
                "observables, or one set of probabilities. Pass `observables` to say what it should measure."
            )
        return circuit.readout or _read_observables(["I" * wire + "Z" for wire in range(n_qubits)], circuit)
    if isinstance(observables, str) and observables == "probabilities":
        return Probabilities(tuple(range(n_qubits)))
    sums = tuple(
        pauli_sum(one, n_qubits) for one in (observables if isinstance(observables, list | tuple) else [observables])
    )
    if not any(sums):
        raise ValueError("A layer needs at least one observable.")
    return sums
