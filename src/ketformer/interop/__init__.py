"""A model's real circuits: as Qiskit objects, as files, as a bill and as pictures."""

from ketformer.interop.bill import Cost, cost
from ketformer.interop.files import export
from ketformer.interop.qiskit_circuits import circuits

__all__ = ["Cost", "circuits", "cost", "export"]
