"""A model's real circuits: as Qiskit objects, as files, as a cost and as pictures."""

from ketformer.interop.costs import Cost, cost
from ketformer.interop.files import export
from ketformer.interop.qiskit_circuits import circuits

__all__ = ["Cost", "circuits", "cost", "export"]
