"""The questions that a model may ask."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import equinox as eqx
import numpy as np
from jaxtyping import Array, Complex, Float, PRNGKeyArray

from ketformer.circuit import State
from ketformer.circuit.optics import ScoreCircuit
from ketformer.engine.attention import Mask

_NO_OPTICS = "The {} backend runs qubit circuits, not photonic ones. Use Exact or Noisy."


class Backend(eqx.Module):
    """Frozen settings for how to answer. A model describes states and asks; it never sees an amplitude."""

    differentiable: ClassVar[bool] = True

    def bind(self, key: PRNGKeyArray) -> "Backend":
        """The backend that draws its noise from `key`."""
        return self

    @abstractmethod
    def expectations(self, state: State, paulis: Sequence[str]) -> Float[Array, "*shape paulis"]:
        """<P> for Pauli strings such as "XIZ". Letter i is for wire i, and wires past the string's end get I."""

    @abstractmethod
    def probabilities(self, state: State, wires: Sequence[int]) -> Float[Array, "*shape outcomes"]:
        """The chance of each outcome of measuring `wires`. The first wire is the most significant bit."""

    def chances(self, state: State, outcomes: Sequence[int]) -> Float[Array, "*shape outcomes"]:
        """The chances of a few outcomes of measuring all wires, for states too large to list them all."""
        check_outcomes(state, outcomes)
        return self.probabilities(state, range(state.n_qubits))[..., np.array(outcomes)]

    @abstractmethod
    def overlap(self, kets: State, bras: State) -> Float[Array, "... kets bras"]:
        """|<bra|ket>| for all pairs along the two states' last axes."""

    @abstractmethod
    def inner(self, kets: State, bras: State) -> Complex[Array, "... kets bras"]:
        """<bra|ket> for all pairs along the two states' last axes."""

    @abstractmethod
    def partial_overlap(self, kets: State, bras: State, n_compared: int, *, resolved: bool = False) -> Array:
        """trace(rho sigma) of the first `n_compared` wires, for all pairs along the two states' last axes.

        `resolved` also reads the other wires of both, and splits the trace over two more axes: those readings.
        """

    def no_click(
        self, circuit: ScoreCircuit, queries: Float[Array, "... queries modes"], keys: Float[Array, "... keys modes"]
    ) -> Float[Array, "... queries keys"]:
        """The chance that `circuit` gives no click, for all pairs. Its shape broadcasts with the leading axes."""
        raise ValueError(_NO_OPTICS.format(type(self).__name__))

    def attend(
        self,
        circuit: ScoreCircuit,
        queries: Float[Array, "... queries modes"],
        keys: Float[Array, "... keys modes"],
        values: Float[Array, "... keys width"] | None,
        mask: Mask,
    ) -> Float[Array, "... queries width"]:
        """Mix `values` by each query's normalised `no_click`, without building that whole; or with None, return it."""
        raise ValueError(_NO_OPTICS.format(type(self).__name__))


def check_paulis(state: State, paulis: Sequence[str]) -> None:
    if isinstance(paulis, str) or not all(
        set(pauli) <= set("IXYZ") and len(pauli) <= state.n_qubits for pauli in paulis
    ):
        raise ValueError(f"Expected a list of strings of up to {state.n_qubits} letters from IXYZ, but got {paulis!r}.")


def check_wires(state: State, wires: Sequence[int]) -> None:
    if len(set(wires)) != len(wires) or not all(0 <= wire < state.n_qubits for wire in wires):
        raise ValueError(f"Expected distinct wires from 0 to {state.n_qubits - 1}, but got {wires}.")


def check_outcomes(state: State, outcomes: Sequence[int]) -> None:
    if not len(outcomes) or not all(0 <= outcome < 2**state.n_qubits for outcome in outcomes):
        raise ValueError(f"Expected outcomes from 0 to {2**state.n_qubits - 1}, but got {outcomes}.")


def check_pair(kets: State, bras: State, n_compared: int = 1) -> None:
    if not 1 <= n_compared <= kets.n_qubits:
        raise ValueError(f"n_compared must be from 1 to {kets.n_qubits}, but got {n_compared}.")
    if kets.n_qubits != bras.n_qubits or not kets.shape or not bras.shape:
        raise ValueError(
            "Expected two batches of states on the same number of qubits, but got "
            f"shape {kets.shape} on {kets.n_qubits} qubits and shape {bras.shape} on {bras.n_qubits}."
        )
