"""Gradient variance, expressibility, entanglement and Fisher information, for any model or circuit."""

from ketformer.diagnostics.diagnosis import Diagnosis
from ketformer.diagnostics.fisher import Fisher
from ketformer.diagnostics.gradients import GradientVariance, Scan
from ketformer.diagnostics.measuring import diagnose
from ketformer.diagnostics.states import StateStatistics, meyer_wallach

__all__ = ["Diagnosis", "Fisher", "GradientVariance", "Scan", "StateStatistics", "diagnose", "meyer_wallach"]
