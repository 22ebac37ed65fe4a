"""A job with a known answer, which a sampler must get right before it is sent anything else."""

import numpy as np
from numpy.typing import NDArray

from ketformer.backends.hardware.device import Device
from ketformer.backends.hardware.plan import Estimate, Planner
from ketformer.backends.lowering import Experiment
from ketformer.circuit import templates

_SHOTS = 32
_BITS = np.array([[1, 1, 0], [0, 0, 1]])  # made-up zeros, reversed bits and binary read as hexadecimal all differ


class Probe:
    def __init__(self, planner: Planner) -> None:
        device = planner.device
        if "initial_layout" in device.options:  # which is for circuits of another size
            device = Device(device.backend, device.name)
        self.planner = Planner(device, _SHOTS, planner.max_circuits, pack=False)
        self._bits = _BITS[:, : device.n_qubits]
        n = self._bits.shape[1]
        circuit, wires = templates.rotations(n, "rx"), tuple(range(n))
        self.experiment = Experiment((np.pi * self._bits,), "measurement", circuit, (), wires, ("Z" * n,), 2**n)

    @property
    def estimate(self) -> Estimate:
        return self.planner.estimate([(1, [self.experiment])])

    def fault(self, counts: NDArray) -> str | None:
        """What is wrong with the counts of its circuits, if anything."""
        expected = ["".join(map(str, bits)) for bits in self._bits]
        read = [format(own.argmax(), f"0{self._bits.shape[1]}b") for own in counts]
        return None if read == expected else f"qubits set to {' and '.join(expected)} mostly read {' and '.join(read)}"
