"""Ways to measure the states that a model describes."""

from ketformer.backends.backend import Backend
from ketformer.backends.exact import Exact
from ketformer.backends.hardware import JobError, Qiskit
from ketformer.backends.noisy import Noisy
from ketformer.backends.settings import from_settings, settings_of

EXACT = Exact()

__all__ = ["EXACT", "Backend", "Exact", "JobError", "Noisy", "Qiskit", "from_settings", "settings_of"]
