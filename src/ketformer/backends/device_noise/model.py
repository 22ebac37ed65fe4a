"""The noise model that routes each circuit for a device, and simulates it on the qubits that it lands on."""

import json
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from ketformer.backends.device_noise.calibration import Calibration, describe
from ketformer.backends.hardware.translation import import_extra, routed
from ketformer.backends.lowering import Experiment
from ketformer.backends.simulator import NoiseModel
from ketformer.circuit import Circuit, Slot
from ketformer.engine.qubits.evolve import Engine

if TYPE_CHECKING:
    from ketformer.engine.density.tables import Tables


@lru_cache(maxsize=16)
def _calibration(text: str) -> Calibration:
    return Calibration.from_data(json.loads(text))


@lru_cache(maxsize=256)
def _tables(device: Calibration, circuit: Circuit, measured: tuple[int, ...]) -> "Tables":
    from ketformer.backends.device_noise.channels import noisy_operations  # Numba takes a while to import
    from ketformer.engine.density.tables import tabulate

    if circuit.n_qubits > len(device.qubits):
        raise ValueError(f"A circuit needs {circuit.n_qubits} qubits, but {device.name} has {len(device.qubits)}.")
    try:
        on_device = routed(circuit, measured, device.target)
    except import_extra("qiskit.transpiler").TranspilerError as error:
        raise ValueError(f"A circuit cannot be routed for {device.name} in Qiskit's standard gates: {error}") from error
    slots = [gate.angle for gate in circuit.gates if isinstance(gate.angle, Slot)]
    operations, qubits = noisy_operations(on_device, slots, device)
    return tabulate(operations, qubits, only_in_z=qubits)


class DeviceNoise(NoiseModel):
    """A snapshot of a device's calibration. It holds no connection, so it is safe to save and to share."""

    name: str = eqx.field(static=True)
    text: str = eqx.field(static=True, repr=False)  # JSON, which is quick to hash and to compare

    def __init__(self, data: dict[str, Any]) -> None:
        """`data` is what `as_data` gives."""
        self.text = json.dumps(data, separators=(",", ":"))
        self.name = _calibration(self.text).name

    @classmethod
    def of(cls, device: Any) -> "DeviceNoise":
        return cls(describe(device))

    def as_data(self) -> dict[str, Any]:
        return json.loads(self.text)

    def readings(self, experiment: Experiment, engine: Engine) -> Float[Array, "bases readings *shape"]:
        from ketformer.engine.density import outcome_probabilities

        device, in_z = _calibration(self.text), ("Z" * len(experiment.measured),)
        by_basis = (_tables(device, experiment.in_basis(basis), experiment.measured) for basis in experiment.bases)
        return jnp.concatenate([outcome_probabilities(own, experiment.angles, in_z, 0.0, engine) for own in by_basis])
