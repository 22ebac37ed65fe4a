"""From a question to real circuits, and from their counts back to an answer.

`tests` names the three things that real qubits can be asked, `experiment` is the circuit that each one runs, and
`measured` answers a model's questions from their outcomes. A backend only says how a test is run.
"""

from ketformer.backends.lowering.experiment import Experiment
from ketformer.backends.lowering.measured import Measured
from ketformer.backends.lowering.tests import HadamardTest, Measurement, OverlapTest, Test

__all__ = ["Experiment", "HadamardTest", "Measured", "Measurement", "OverlapTest", "Test"]
