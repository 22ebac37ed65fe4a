"""States as lazy descriptions. Nothing is simulated until a backend measures one.

Like an array, a state has a `shape`: it stands for that many states at once, and shapes broadcast.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Inexact

from ketformer.circuit.circuit import Circuit


class State(ABC):
    @property
    @abstractmethod
    def n_qubits(self) -> int: ...

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    def then(self, circuit: Circuit, *angles: ArrayLike) -> "State":
        """Apply `circuit` to this state. See `prepare` for `angles`."""
        return Evolved(circuit, tuple(map(jnp.asarray, angles)), self)


@dataclass(frozen=True, eq=False)
class Evolved(State):
    """A circuit with its angles, applied to `initial` or else to |0...0>."""

    circuit: Circuit
    angles: tuple[Array, ...]
    initial: State | None = None

    def __post_init__(self) -> None:
        shapes = [block.shape for block in self.angles]
        if () in shapes or sum(shape[-1] for shape in shapes) != self.circuit.n_angles:
            raise ValueError(f"The circuit takes {self.circuit.n_angles} angles on the last axis, but got {shapes}.")
        if self.initial is not None and self.initial.n_qubits != self.n_qubits:
            raise ValueError(f"A circuit on {self.n_qubits} qubits cannot act on {self.initial.n_qubits} qubits.")

    @property
    def n_qubits(self) -> int:
        return self.circuit.n_qubits

    @property
    def shape(self) -> tuple[int, ...]:
        initial = () if self.initial is None else self.initial.shape
        return jnp.broadcast_shapes(initial, *(block.shape[:-1] for block in self.angles))


@dataclass(frozen=True, eq=False, kw_only=True)
class Ring(Evolved):
    """A circuit on |0...0> that simulators run as a tensor ring. Hardware, and so gate noise, runs it untruncated."""

    bond: int


@dataclass(frozen=True, eq=False)
class Given(State):
    """The state with these amplitudes, normalised."""

    amplitudes: Inexact[Array, "*shape amplitudes"]

    def __post_init__(self) -> None:
        if self.amplitudes.ndim == 0 or self.amplitudes.shape[-1] != 2 ** max(self.n_qubits, 1):
            raise ValueError(f"A state has 2, 4, 8, ... amplitudes on its last axis, but got {self.amplitudes.shape}.")

    @property
    def n_qubits(self) -> int:
        return self.amplitudes.shape[-1].bit_length() - 1

    @property
    def shape(self) -> tuple[int, ...]:
        return self.amplitudes.shape[:-1]


@dataclass(frozen=True, eq=False)
class Combination(State):
    """Normalised weighted sums of `terms`: a linear combination of unitaries (LCU)."""

    terms: State
    weights: Inexact[Array, "... sums terms"]

    def __post_init__(self) -> None:
        if self.weights.ndim < 2 or self.terms.shape[-1:] != self.weights.shape[-1:]:
            raise ValueError(
                f"Weights of shape (..., sums, terms) combine states of shape (..., terms), "
                f"but got {self.weights.shape} and {self.terms.shape}."
            )

    @property
    def n_qubits(self) -> int:
        return self.terms.n_qubits

    @property
    def shape(self) -> tuple[int, ...]:
        return (*jnp.broadcast_shapes(self.terms.shape[:-1], self.weights.shape[:-2]), self.weights.shape[-2])


@dataclass(frozen=True, eq=False)
class Polynomial(State):
    """A polynomial in a weighted sum of the circuits of `terms`, applied to |0...0> and normalised."""

    terms: Evolved
    weights: Inexact[Array, "... terms"]
    coefficients: Inexact[Array, " degrees"]

    def __post_init__(self) -> None:
        if not self.weights.ndim or self.terms.shape[-1:] != self.weights.shape[-1:]:
            raise ValueError(
                f"Weights of shape (..., terms) go with angles of shape (..., terms, angles), "
                f"but got {self.weights.shape} and {[block.shape for block in self.terms.angles]}."
            )
        if self.coefficients.ndim != 1 or len(self.coefficients) < 2:
            raise ValueError(f"Expected a row of two or more coefficients, but got shape {self.coefficients.shape}.")

    @property
    def n_qubits(self) -> int:
        return self.terms.n_qubits

    @property
    def shape(self) -> tuple[int, ...]:
        return jnp.broadcast_shapes(self.terms.shape[:-1], self.weights.shape[:-1])


def prepare(circuit: Circuit, *angles: ArrayLike) -> State:
    """Run `circuit` on |0...0>.

    The last axes of `angles`, joined, fill the circuit's slots, and their other axes broadcast to the state's shape.
    Pass weights that all samples share as a block of their own: they are then processed once.
    """
    return Evolved(circuit, tuple(map(jnp.asarray, angles)))


def tensor_ring(circuit: Circuit, *angles: ArrayLike, bond: int) -> State:
    """`prepare`, simulated with at most `bond` singular values between neighbours on a ring of the wires."""
    if bond < 1:
        raise ValueError(f"A bond has at least one dimension, but got bond={bond}.")
    return Ring(circuit, tuple(map(jnp.asarray, angles)), bond=bond)


def from_amplitudes(amplitudes: ArrayLike) -> State:
    """Amplitude encoding. The last axis is normalised, and all zeros stand for |0...0>."""
    return Given(jnp.asarray(amplitudes) * 1.0)


def combine(terms: State, weights: ArrayLike) -> State:
    """`weights @ terms`, normalised: states (..., terms) and weights (..., sums, terms) give states (..., sums)."""
    return Combination(terms, jnp.asarray(weights) * 1.0)


def polynomial(circuit: Circuit, *angles: ArrayLike, weights: ArrayLike, coefficients: ArrayLike) -> State:
    """(c_0 + c_1 M + c_2 M^2 + ...) |0...0>, normalised, for M = sum(w_j U_j) / sum(|w_j|).

    U_j is `circuit` with the angles at place j of their last axis but one, which the state no longer has.
    """
    terms = Evolved(circuit, tuple(map(jnp.asarray, angles)))
    return Polynomial(terms, jnp.asarray(weights) * 1.0, jnp.asarray(coefficients) * 1.0)
