"""The measurements that a model may make."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, Literal, NamedTuple

import equinox as eqx
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float, PRNGKeyArray

from ketformer.circuit import State
from ketformer.circuit.optics import ScoreCircuit
from ketformer.engine.attention import Mask

Gradient = Literal["adjoint", "parameter-shift", "spsa"]

_NO_OPTICS = "The {} backend runs qubit circuits, not photonic ones. Use Exact or Noisy."


class Workload(NamedTuple):
    """A function that `Backend.call` will run so many `times`. Shapes may stand in for the arguments' arrays."""

    times: int
    function: Callable[..., Any]
    arguments: tuple[Any, ...]


class Backend(eqx.Module):
    """Frozen settings for how to measure. A model describes states and measures them; it never sees an amplitude."""

    takes_key: ClassVar[bool] = False  # whether `bind` makes a difference
    submits_jobs: ClassVar[bool] = False  # then whatever measures on it should run through `call`

    @property
    def differentiable(self) -> bool:
        """Whether `jax.grad` works through its measurements."""
        return True

    @property
    def gradient(self) -> Gradient:
        """How training gets its gradients."""
        return "adjoint" if self.differentiable else "spsa"

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Compile and run a JAX function that measures on this backend. Leaves that are not arrays are static."""
        return eqx.filter_jit(function)(*arguments)

    def spending(self, workloads: Iterable[Workload], identity: Any) -> AbstractContextManager:
        """A context that makes one call of many, where shots cost money. The arrays of `identity` recognise it."""
        return nullcontext()

    def keeping_seed(self, seed: int, name: str) -> AbstractContextManager[int]:
        """A context that gives `seed`, or that of a failed run of this `name`, whose paid jobs can then be reused."""
        return nullcontext(seed)

    def bind(self, key: PRNGKeyArray) -> "Backend":
        """The backend that draws its noise from `key`."""
        return self

    def fold_in(self, step: ArrayLike) -> "Backend":
        """The backend for one step of a JAX loop, such as `lax.scan`. Each `step` number gets noise of its own."""
        return self

    def warm_up(self) -> "Backend | None":
        """A much cheaper backend to start training on, if there is one."""
        return None

    @abstractmethod
    def expectations(self, state: State, paulis: Iterable[str]) -> Float[Array, "*shape paulis"]:
        """<P> for Pauli strings such as "XIZ". Letter i is for wire i, and wires past the string's end get I."""

    @abstractmethod
    def probabilities(self, state: State, wires: Iterable[int]) -> Float[Array, "*shape outcomes"]:
        """The probability of each outcome of measuring `wires`. The first wire is the most significant bit."""

    def chances(self, state: State, outcomes: Iterable[int]) -> Float[Array, "*shape outcomes"]:
        """The probabilities of a few outcomes of measuring all wires, for states too large to list them all."""
        picked = np.array(checked_outcomes(state, outcomes), int)
        return self.probabilities(state, range(state.n_qubits))[..., picked]

    @abstractmethod
    def overlap(self, kets: State, bras: State) -> Float[Array, "... kets bras"]:
        """|<bra|ket>| for all pairs along the two states' last axes."""

    @abstractmethod
    def inner(self, kets: State, bras: State) -> Complex[Array, "... kets bras"]:
        """<bra|ket> for all pairs along the two states' last axes."""

    @abstractmethod
    def partial_overlap(self, kets: State, bras: State, n_compared: int, *, resolved: bool = False) -> Array:
        """trace(rho sigma) of the first `n_compared` wires, for all pairs along the two states' last axes.

        `resolved` also measures the other wires of both, and splits the trace over two more axes: their outcomes.
        """

    def no_click(
        self, circuit: ScoreCircuit, queries: Float[Array, "... queries modes"], keys: Float[Array, "... keys modes"]
    ) -> Float[Array, "... queries keys"]:
        """The probability that `circuit` gives no click, for all pairs. Its shape broadcasts with the leading axes."""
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


def checked_paulis(state: State, paulis: Iterable[str]) -> tuple[str, ...]:
    strings = tuple(paulis)
    if isinstance(paulis, str) or not all(
        isinstance(pauli, str) and set(pauli) <= set("IXYZ") and len(pauli) <= state.n_qubits for pauli in strings
    ):
        got = paulis if isinstance(paulis, str) else list(strings)
        raise ValueError(f"Expected a list of strings of up to {state.n_qubits} letters from IXYZ, but got {got!r}.")
    return strings


def _indices(numbers: Iterable[int], limit: int, name: str) -> tuple[int, ...]:
    given = list(numbers)
    if not all(0 <= number < limit and number == int(number) for number in given):
        raise ValueError(f"Expected {name} from 0 to {limit - 1}, but got {given}.")
    return tuple(map(int, given))


def checked_wires(state: State, wires: Iterable[int]) -> tuple[int, ...]:
    chosen = _indices(wires, state.n_qubits, "distinct wires")
    if len(set(chosen)) != len(chosen):
        raise ValueError(f"Expected distinct wires from 0 to {state.n_qubits - 1}, but got {list(chosen)}.")
    return chosen


def checked_outcomes(state: State, outcomes: Iterable[int]) -> tuple[int, ...]:
    return _indices(outcomes, 2**state.n_qubits, "outcomes")


def check_pair(kets: State, bras: State, n_compared: int = 1) -> None:
    if not 1 <= n_compared <= kets.n_qubits:
        raise ValueError(f"n_compared must be from 1 to {kets.n_qubits}, but got {n_compared}.")
    if kets.n_qubits != bras.n_qubits or not kets.shape or not bras.shape:
        raise ValueError(
            "Expected two batches of states on the same number of qubits, but got "
            f"shape {kets.shape} on {kets.n_qubits} qubits and shape {bras.shape} on {bras.n_qubits}."
        )
