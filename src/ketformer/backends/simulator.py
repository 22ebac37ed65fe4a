"""The executor behind `Noisy`: outcome probabilities from algebra or a density matrix, and then finite shots."""

from abc import abstractmethod
from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from ketformer.backends.keys import KeyStream, fresh_key
from ketformer.backends.lowering import Executor, Experiment, Measurement, OverlapTest, Protocol, Shares
from ketformer.backends.lowering.preparation import is_post_selected, preparation
from ketformer.backends.lowering.shortcuts import ideal_shares, with_readout_error
from ketformer.engine.bit_flips import flip_bits
from ketformer.engine.qubits.evolve import Engine
from ketformer.engine.sampling import frequencies


class NoiseModel(eqx.Module):
    """The noise of a device, which replaces `Noisy`'s uniform gate and readout errors."""

    @abstractmethod
    def readings(self, experiment: Experiment, engine: Engine) -> Float[Array, "bases readings *shape"]:
        """The probability of all that `experiment.measured` can read, with the first wire as the highest bit."""

    @abstractmethod
    def as_data(self) -> dict[str, Any]:
        """All of the model, as data for `json.dumps`."""


def depolarised(probabilities: Array, rate: float | None, n_wires: int, axis: int) -> Array:
    """In any basis, two of the three Pauli errors flip the measured bit."""
    return probabilities if rate is None else flip_bits(probabilities, [2 / 3 * rate] * n_wires, axis)


class Simulator(Executor):
    """The fields are `Noisy`'s."""

    engine: Engine = eqx.field(default="auto", static=True)
    depolarizing: float | None = None
    gate_error: float | None = None
    readout_error: float | None = None
    device: NoiseModel | None = None
    keys: KeyStream | None = None

    def run(self, protocol: Protocol) -> Shares:
        shares = self._expected_shares(protocol)
        if isinstance(protocol, Measurement):
            shares = depolarised(shares, self.depolarizing, len(protocol.wires), 1)
        shares = jnp.maximum(shares, 0)
        return shares if self.shots is None else frequencies(fresh_key(self.keys), self.shots, shares, 1)

    def _expected_shares(self, protocol: Protocol) -> Shares:
        if self.device is not None:
            experiment = protocol.experiment()
            return experiment.kept(self.device.readings(experiment, self.engine))
        if self.gate_error is None:
            return ideal_shares(protocol, self.readout_error, self.engine)
        from ketformer.engine.density import noisy_overlaps, noisy_probabilities  # Numba takes a while to import

        if isinstance(protocol, OverlapTest) and not (protocol.swaps or is_post_selected(protocol.kets)):
            ket, bra = preparation(protocol.kets), preparation(protocol.bras)
            readout_error = 0.0 if self.readout_error is None else self.readout_error
            zero = noisy_overlaps(*ket, *bra, self.gate_error, readout_error, self.engine)
            return jnp.stack([zero, 1 - zero])[None]
        experiment = protocol.experiment()
        circuit, angles, bases = experiment.circuit, experiment.angles, experiment.measured_bases
        readings = noisy_probabilities(circuit, angles, experiment.measured, bases, self.gate_error, self.engine)
        return with_readout_error(experiment, readings, self.readout_error)
