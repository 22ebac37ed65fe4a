"""Ways to answer a model's questions about states."""

from ketformer.backends.backend import Backend
from ketformer.backends.exact import Exact
from ketformer.backends.hardware import JobError, Qiskit
from ketformer.backends.noisy import Noisy

EXACT = Exact()

__all__ = ["EXACT", "Backend", "Exact", "JobError", "Noisy", "Qiskit"]
