"""From a measurement to real circuits, and from their counts back to numbers.

`protocols` names the three things that real qubits can measure, `experiment` is the circuit that each one runs, and
`backend` works out a model's measurements from their outcomes. An `Executor` runs the protocols.
"""

from ketformer.backends.lowering.backend import Executor, Lowering
from ketformer.backends.lowering.experiment import Experiment, Shares
from ketformer.backends.lowering.protocols import (
    HadamardTest,
    Measurement,
    OverlapMethod,
    OverlapTest,
    Protocol,
    check_overlap_test,
)

__all__ = [
    "Executor",
    "Experiment",
    "HadamardTest",
    "Lowering",
    "Measurement",
    "OverlapMethod",
    "OverlapTest",
    "Protocol",
    "Shares",
    "check_overlap_test",
]
