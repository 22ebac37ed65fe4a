"""Measurements with finite shots and noise."""

import copy
import dataclasses
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any, ClassVar, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float, PRNGKeyArray

from ketformer.backends.backend import Backend, checked_paulis, checked_wires
from ketformer.backends.device_noise import DeviceNoise
from ketformer.backends.exact import Exact, check_engine
from ketformer.backends.keys import KeyStream
from ketformer.backends.lowering import Lowering, OverlapMethod, check_overlap_test
from ketformer.backends.noisy_optics import NoisyOptics
from ketformer.backends.simulator import NoiseModel, Simulator, depolarised
from ketformer.circuit import State
from ketformer.circuit.optics import ScoreCircuit
from ketformer.engine.attention import Mask
from ketformer.engine.qubits.evolve import Engine

MAX_SHOTS = 2**24  # float32 counts exactly up to here
_HIGHEST_RATES = dict.fromkeys(["depolarizing", "gate_error", "readout_error", "photon_loss", "dark_counts"], 1.0) | {
    "phase_error": 2 * math.pi
}


def _rate_field() -> Any:
    """A noise rate. It is kept as an array, so that a sweep compiles once; 0 is kept as None, so that it is free."""
    return eqx.field(default=None, converter=lambda rate: np.float64(rate) if rate else None, kw_only=True)


def _plain_count(shots: Any) -> Any:
    return int(shots) if isinstance(shots, np.integer) else shots


class _Depolarised(Exact):
    """EQSAM's channel on the output, which needs no real circuit."""

    rate: float = eqx.field(kw_only=True)

    def expectations(self, state: State, paulis: Iterable[str]) -> Float[Array, "*shape paulis"]:
        strings = checked_paulis(state, paulis)
        exact = super().expectations(state, strings)
        shrink = jnp.asarray(1 - 4 / 3 * self.rate, exact.dtype)
        return exact * jnp.array([shrink ** (len(pauli) - pauli.count("I")) for pauli in strings], exact.dtype)

    def probabilities(self, state: State, wires: Iterable[int]) -> Float[Array, "*shape outcomes"]:
        wires = checked_wires(state, wires)
        return depolarised(super().probabilities(state, wires), self.rate, len(wires), -1)

    chances = Backend.chances  # the channel mixes all outcomes, so a tensor ring saves nothing


class Noisy(Backend):
    """Measurements with finite shots and noise. Models can train under it.

    Args:
        shots: repeats of each circuit, those lost to post-selection included, or None for exact probabilities.
        depolarizing: EQSAM's channel on each qubit of a model's output: X, Y or Z, each with a third of this rate.
        gate_error: the probability of a random Pauli error on a gate's qubits, after every gate of the real circuits.
        readout_error: the probability that a measured bit is wrong, ancillas included.
        device: a device's own gate and readout errors, in place of those two. `from_device` sets it.
        overlap_test: "inverse" undoes one state's circuit on the other state, and "swap" is the paper's SWAP test.
        photon_loss: the share of light lost before each detector.
        dark_counts: the probability that a detector clicks in the dark, in each shot.
        phase_error: the standard deviation, in radians, of an error on each beamsplitter's two angles.
    """

    engine: Engine = eqx.field(default="auto", static=True)
    shots: int | None = eqx.field(default=None, converter=_plain_count, static=True, kw_only=True)
    overlap_test: OverlapMethod = eqx.field(default="inverse", static=True, kw_only=True)
    depolarizing: float | None = _rate_field()
    gate_error: float | None = _rate_field()
    readout_error: float | None = _rate_field()
    photon_loss: float | None = _rate_field()
    dark_counts: float | None = _rate_field()
    phase_error: float | None = _rate_field()
    device: NoiseModel | None = eqx.field(default=None, kw_only=True)
    keys: KeyStream | None = eqx.field(default=None, init=False, repr=False)

    takes_key: ClassVar[bool] = True

    def __check_init__(self) -> None:
        check_engine(self.engine)
        check_overlap_test(self.overlap_test)
        if self.shots is not None and not (type(self.shots) is int and 1 <= self.shots <= MAX_SHOTS):
            raise ValueError(f"shots must be None or a whole number from 1 to {MAX_SHOTS:,}, but got {self.shots!r}.")
        for name, highest in _HIGHEST_RATES.items():
            if (rate := getattr(self, name)) is not None and not 0 <= rate <= highest:
                raise ValueError(f"{name} must be from 0 to {highest:g}, but got {rate}.")
        if self.device is not None and not isinstance(self.device, NoiseModel):
            raise ValueError(f"To simulate a device, call Noisy.from_device(device). Got device={self.device!r}.")
        if self.device is not None and (self.gate_error or self.readout_error):
            raise ValueError("A device brings its own gate_error and readout_error, so leave those out.")

    @classmethod
    def from_device(cls, device: Any, *, shots: int | None = None, **settings: Any) -> Self:
        """The noise of a Qiskit `BackendV2`, real or fake. Only its calibration is read, and no job is sent.

        Each circuit is routed as the `Qiskit` backend routes it, and gets the gate errors, relaxation and readout
        errors of the qubits that it lands on. `settings` are this class's other arguments.
        """
        return cls(device=DeviceNoise.of(device), shots=shots, **settings)

    @property
    def noises(self) -> frozenset[str]:
        """The kinds of noise that are switched on."""
        settings = (field.name for field in dataclasses.fields(self))
        own = frozenset(name for name in settings if isinstance(getattr(self, name), Real))
        return own if self.device is None else own | {"gate_error", "readout_error"}

    def bind(self, key: PRNGKeyArray) -> Self:
        return self._with_keys(KeyStream(key))

    def fold_in(self, step: ArrayLike) -> Self:
        return self if self.keys is None else self._with_keys(self.keys.fold_in(step))

    def warm_up(self) -> "Noisy | None":
        if self.device is None:
            return None
        return Noisy(self.engine, shots=self.shots, overlap_test=self.overlap_test, depolarizing=self.depolarizing)

    def expectations(self, state: State, paulis: Iterable[str]) -> Float[Array, "*shape paulis"]:
        return self._qubits.expectations(state, paulis)

    def probabilities(self, state: State, wires: Iterable[int]) -> Float[Array, "*shape outcomes"]:
        return self._qubits.probabilities(state, wires)

    def chances(self, state: State, outcomes: Iterable[int]) -> Float[Array, "*shape outcomes"]:
        return self._qubits.chances(state, outcomes)

    def overlap(self, kets: State, bras: State) -> Float[Array, "... kets bras"]:
        return self._qubits.overlap(kets, bras)

    def inner(self, kets: State, bras: State) -> Complex[Array, "... kets bras"]:
        return self._qubits.inner(kets, bras)

    def partial_overlap(self, kets: State, bras: State, n_compared: int, *, resolved: bool = False) -> Array:
        return self._qubits.partial_overlap(kets, bras, n_compared, resolved=resolved)

    def kept_shots(self, state: State) -> Float[Array, "*shape"]:
        """How many shots of one run survive the post-selection that makes `state`. Without `shots`, their share."""
        return self.lowering.kept_shots(state)

    def no_click(self, circuit: ScoreCircuit, queries: Array, keys: Array) -> Array:
        return self._optics.no_click(circuit, queries, keys)

    def attend(self, circuit: ScoreCircuit, queries: Array, keys: Array, values: Array | None, mask: Mask) -> Array:
        return self._optics.attend(circuit, queries, keys, values, mask)

    @property
    def lowering(self) -> Lowering:
        """The real circuits, on a simulator with this noise."""
        rates = self.depolarizing, self.gate_error, self.readout_error
        return Lowering(Simulator(self.shots, self.engine, *rates, self.device, self.keys), self.overlap_test)

    @property
    def _qubits(self) -> Backend:
        """Exact algebra, unless the noise depends on which circuits really run."""
        if any(setting is not None for setting in (self.shots, self.gate_error, self.readout_error, self.device)):
            return self.lowering
        return Exact(self.engine) if self.depolarizing is None else _Depolarised(self.engine, rate=self.depolarizing)

    @property
    def _optics(self) -> NoisyOptics:
        return NoisyOptics(self.shots, self.photon_loss, self.dark_counts, self.phase_error, self.keys)

    def _with_keys(self, keys: KeyStream) -> Self:
        bound = copy.copy(self)  # not built anew, since traced rates cannot be checked
        object.__setattr__(bound, "keys", keys)
        return bound
