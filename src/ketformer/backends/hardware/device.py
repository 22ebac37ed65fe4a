"""Circuits as one device runs them: routed, folded and packed. Each is built once."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from statistics import fmean
from typing import Any

from ketformer.backends.hardware import packing
from ketformer.backends.hardware.mitigation import calibration_circuits, folded
from ketformer.backends.hardware.translation import import_extra, routed, slots, to_qiskit, transpiled
from ketformer.circuit import Circuit


class Device:
    """A Qiskit backend or `Target`, or None for a sampler that takes any circuit. `options` are `transpile`'s."""

    def __init__(self, backend: Any, name: str, options: Mapping[str, Any] | None = None) -> None:
        self.backend, self.name, self.options = backend, name, dict(options or {})
        self.target = getattr(backend, "target", backend)
        if backend is not None and not isinstance(self.target, import_extra("qiskit.transpiler").Target):
            raise TypeError(f"Expected a Qiskit backend or Target, such as FakeKingston(), but got {backend!r}.")
        if backend is None and self.options:
            raise ValueError("transpile_options needs a device to transpile for. Pass one as target.")
        self._routes = dict[tuple[Circuit, tuple[int, ...]], Route]()

    def __reduce__(self) -> tuple[Any, ...]:
        return Device, (self.backend, self.name, self.options)

    @property
    def n_qubits(self) -> int | None:
        return None if self.target is None else self.target.num_qubits or None

    def route(self, circuit: Circuit, measured: tuple[int, ...]) -> "Route":
        if self.n_qubits and circuit.n_qubits > self.n_qubits:
            raise ValueError(f"A circuit needs {circuit.n_qubits} qubits, but {self.name} has {self.n_qubits}.")
        if (circuit, measured) not in self._routes:
            self._routes[circuit, measured] = Route(self, circuit, measured)
        return self._routes[circuit, measured]


class Route:
    """One circuit in a device's gates and on its qubits, with a parameter for each rotation that reads a slot."""

    def __init__(self, device: Device, circuit: Circuit, measured: tuple[int, ...]) -> None:
        self._device, self._n_angles = device, len(slots(circuit))
        if device.backend is None:
            self.circuit = to_qiskit(circuit, measured)
        else:
            self.circuit = routed(circuit, measured, device.backend, **device.options)
        self.operations = packing.operations(self.circuit)
        self._built = dict[tuple[int, int], Any]()

    @cached_property
    def regions(self) -> list[packing.Region]:
        """Where copies can run side by side. A user who chose the qubits gets only those."""
        if self._device.target is None or "initial_layout" in self._device.options:
            return [{qubit: qubit for qubit in range(self.circuit.num_qubits)}]
        return packing.regions(self.operations, self._device.target)

    @cached_property
    def seconds(self) -> float:
        """How long one shot's gates and measurements take, or 0 if the device does not say."""
        if self._device.target is not None:
            with suppress(import_extra().QiskitError):
                return self.circuit.estimate_duration(self._device.target)
        return 0.0

    def fidelity(self, copies: int) -> float:
        """The probability of a shot without any error, as the mean over the copies."""
        return fmean(packing.fidelity(self.operations, own, self._device.target) for own in self.regions[:copies])

    def built(self, copies: int, noise_factor: int) -> Any:
        if (copies, noise_factor) not in self._built:
            circuit = folded(self.circuit, noise_factor)
            if copies > 1:
                circuit = packing.side_by_side(circuit, self.regions[:copies], self._n_angles)
            self._built[copies, noise_factor] = circuit
        return self._built[copies, noise_factor]

    def calibrations(self, copies: int) -> list[Any]:
        pair = calibration_circuits(self.built(copies, 1))
        if self._device.backend is None:
            return pair
        layout = list(range(self.circuit.num_qubits))
        return [transpiled(own, self._device.backend, initial_layout=layout, optimization_level=0) for own in pair]
