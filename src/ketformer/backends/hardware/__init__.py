"""Real circuits on a Qiskit sampler. Qiskit itself is imported only when it is used."""

from ketformer.backends.hardware.backend import Qiskit
from ketformer.backends.hardware.connection import JobError

__all__ = ["JobError", "Qiskit"]
