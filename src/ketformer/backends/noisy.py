"""Answers with finite shots and noise."""

from collections.abc import Sequence

import jax.numpy as jnp
from jaxtyping import Array

from ketformer.backends.exact import Exact
from ketformer.backends.noisy_optics import NoisyOptics
from ketformer.backends.randomised import check_rate, rate_field
from ketformer.circuit import State
from ketformer.engine.bit_flips import flip_bits


class Noisy(NoisyOptics, Exact):
    """The same questions, with finite shots and noise. Models can train under it.

    Args:
        shots: repeats of each circuit, or None for exact chances.
        photon_loss: the share of light lost before each detector.
        dark_counts: the chance that a detector clicks in the dark, in each shot.
        phase_error: the standard deviation, in radians, of an error on each beamsplitter's two angles.
    """

    depolarizing: float | None = rate_field()

    def __check_init__(self) -> None:
        check_rate("depolarizing", self.depolarizing)

    def expectations(self, state: State, paulis: Sequence[str]) -> Array:
        exact = Exact.expectations(self, state, paulis)
        if self.depolarizing is None:
            return exact
        shrink = jnp.asarray(1 - 4 / 3 * self.depolarizing, exact.dtype)
        return exact * jnp.stack([shrink ** (len(pauli) - pauli.count("I")) for pauli in paulis])

    def probabilities(self, state: State, wires: Sequence[int]) -> Array:
        flip = None if self.depolarizing is None else 2 / 3 * self.depolarizing
        return flip_bits(Exact.probabilities(self, state, wires), [flip] * len(wires), -1)
