"""Real circuits on a Qiskit sampler. Qiskit itself is imported only when it is used.

`operation` makes sampling a JAX operation, and `program` sorts a function's experiments into rounds. `plan` splits a
round into jobs, for circuits that `device` has routed and `packing` has put side by side. `connection` guards the
budget, and `jobs` submits and collects, into the `journal`.
"""

from ketformer.backends.hardware.backend import Qiskit
from ketformer.backends.hardware.jobs import JobError

__all__ = ["JobError", "Qiskit"]
