"""Answers with finite shots and noise."""

import dataclasses
from collections.abc import Sequence
from numbers import Real

import jax.numpy as jnp
from jaxtyping import Array, Complex, Float

from ketformer.backends.backend import Backend
from ketformer.backends.exact import Exact
from ketformer.backends.lowering import Measured, Measurement, Test
from ketformer.backends.lowering.shortcuts import misread_and_kept, outcome_chances
from ketformer.backends.noisy_optics import NoisyOptics
from ketformer.backends.randomised import check_rate, rate_field
from ketformer.circuit import State
from ketformer.engine.bit_flips import flip_bits
from ketformer.engine.sampling import frequencies


class Noisy(NoisyOptics, Measured, Exact):
    """The same questions, with finite shots and noise. Models can train under it.

    Args:
        shots: repeats of each circuit, those lost to post-selection included, or None for exact chances.
        depolarizing: EQSAM's channel on each qubit of a model's output: X, Y or Z, each with a third of this chance.
        gate_error: the chance of a random Pauli error on a gate's qubits, after every gate of the real circuits.
        readout_error: the chance that a measured bit is read wrongly, ancillas included.
        overlap_test: "inverse" undoes one state's circuit on the other state, and "swap" is the paper's SWAP test.
        photon_loss: the share of light lost before each detector.
        dark_counts: the chance that a detector clicks in the dark, in each shot.
        phase_error: the standard deviation, in radians, of an error on each beamsplitter's two angles.
    """

    depolarizing: float | None = rate_field()
    gate_error: float | None = rate_field()
    readout_error: float | None = rate_field()

    def __check_init__(self) -> None:
        for name in ("depolarizing", "gate_error", "readout_error"):
            check_rate(name, getattr(self, name))

    @property
    def noises(self) -> frozenset[str]:
        """The kinds of noise that are switched on."""
        settings = (field.name for field in dataclasses.fields(self) if field.init)
        return frozenset(name for name in settings if isinstance(getattr(self, name), Real))

    def run(self, test: Test) -> Float[Array, "bases outcomes *shape"]:
        if self.gate_error is None:
            chances = outcome_chances(test, self.readout_error, self.engine)
        else:
            from ketformer.engine.density import noisy_chances  # Numba takes a while to import

            real = test.experiment()
            chances = noisy_chances(
                real.circuit, real.angles, real.measured, real.measured_bases, self.gate_error, self.engine
            )
            chances = misread_and_kept(real, chances, self.readout_error)
        if isinstance(test, Measurement):
            chances = self._depolarised(chances, len(test.wires), 1)
        chances = jnp.maximum(chances, 0)
        return chances if self.shots is None else frequencies(self.fresh_key(), self.shots, chances, 1)

    def expectations(self, state: State, paulis: Sequence[str]) -> Float[Array, "*shape paulis"]:
        if self._runs_tests:
            return Measured.expectations(self, state, paulis)
        exact = Exact.expectations(self, state, paulis)
        if self.depolarizing is None:
            return exact
        shrink = jnp.asarray(1 - 4 / 3 * self.depolarizing, exact.dtype)
        return exact * jnp.stack([shrink ** (len(pauli) - pauli.count("I")) for pauli in paulis])

    def probabilities(self, state: State, wires: Sequence[int]) -> Float[Array, "*shape outcomes"]:
        if self._runs_tests:
            return Measured.probabilities(self, state, wires)
        return self._depolarised(Exact.probabilities(self, state, wires), len(wires), -1)

    def chances(self, state: State, outcomes: Sequence[int]) -> Float[Array, "*shape outcomes"]:
        return (Backend.chances if self._runs_tests or self.depolarizing is not None else Exact.chances)(
            self, state, outcomes
        )

    def overlap(self, kets: State, bras: State) -> Float[Array, "... kets bras"]:
        return (Measured.overlap if self._runs_tests else Exact.overlap)(self, kets, bras)

    def inner(self, kets: State, bras: State) -> Complex[Array, "... kets bras"]:
        return (Measured.inner if self._runs_tests else Exact.inner)(self, kets, bras)

    def partial_overlap(self, kets: State, bras: State, n_compared: int, *, resolved: bool = False) -> Array:
        way = Measured.partial_overlap if self._runs_tests else Exact.partial_overlap
        return way(self, kets, bras, n_compared, resolved=resolved)

    @property
    def _runs_tests(self) -> bool:
        """Whether it matters how a question is put to real qubits."""
        return any(setting is not None for setting in (self.shots, self.gate_error, self.readout_error))

    def _depolarised(self, chances: Array, n_wires: int, axis: int) -> Array:
        """In any basis, two of the three Pauli errors flip the reading."""
        return chances if self.depolarizing is None else flip_bits(chances, [2 / 3 * self.depolarizing] * n_wires, axis)
