"""Equinox layers and models, one file per paper."""

from ketformer.nn.eqsam import EQSAM, Pairwise
from ketformer.nn.initial import Initial
from ketformer.nn.readout import Readout

__all__ = ["EQSAM", "Initial", "Pairwise", "Readout"]
