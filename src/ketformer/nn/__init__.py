"""Equinox layers and models, one file per paper."""

from ketformer.nn.attention import SoftmaxAttention
from ketformer.nn.eqsam import EQSAM, Pairwise
from ketformer.nn.gksam import GKSAM, GaussianAttention
from ketformer.nn.initial import Initial
from ketformer.nn.pgket import PGKET, PGKETSeq2Seq, PhotonicAttention
from ketformer.nn.readout import Readout
from ketformer.nn.words import OnWords

__all__ = [
    "EQSAM",
    "GKSAM",
    "PGKET",
    "GaussianAttention",
    "Initial",
    "OnWords",
    "PGKETSeq2Seq",
    "Pairwise",
    "PhotonicAttention",
    "Readout",
    "SoftmaxAttention",
]
