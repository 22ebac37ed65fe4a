"""Equinox layers and models, one file per paper."""

from ketformer.nn.attention import SoftmaxAttention
from ketformer.nn.circuit_layer import CircuitLayer
from ketformer.nn.compact_eqsam import CompactEQSAM
from ketformer.nn.eqsam import EQSAM, Pairwise
from ketformer.nn.external import ExternalAttention, ExternalTransformer
from ketformer.nn.gksam import GKSAM, GaussianAttention
from ketformer.nn.gqhan import GQHAN
from ketformer.nn.heads import LinearHead, OneAgainstRest, mean_token
from ketformer.nn.hqvit import HQViT, SwapTestAttention
from ketformer.nn.initial import Initial
from ketformer.nn.overlap_attention import EQSAMAttention, FidelityAttention
from ketformer.nn.pgket import PGKET, PGKETSeq2Seq, PhotonicAttention
from ketformer.nn.qcnn import QCNN
from ketformer.nn.qcsam import QCSAM
from ketformer.nn.qksan import QKSAN
from ketformer.nn.qmsan import QMSAN
from ketformer.nn.qsan import QSAN
from ketformer.nn.qsann import QSANN
from ketformer.nn.quixer import Quixer
from ketformer.nn.readout import Readout
from ketformer.nn.sqnn import SQNN
from ketformer.nn.transformer import SoftmaxTransformer
from ketformer.nn.trvqc import TRVQC
from ketformer.nn.words import OnWords

__all__ = [
    "EQSAM",
    "GKSAM",
    "GQHAN",
    "PGKET",
    "QCNN",
    "QCSAM",
    "QKSAN",
    "QMSAN",
    "QSAN",
    "QSANN",
    "SQNN",
    "TRVQC",
    "CircuitLayer",
    "CompactEQSAM",
    "EQSAMAttention",
    "ExternalAttention",
    "ExternalTransformer",
    "FidelityAttention",
    "GaussianAttention",
    "HQViT",
    "Initial",
    "LinearHead",
    "OnWords",
    "OneAgainstRest",
    "PGKETSeq2Seq",
    "Pairwise",
    "PhotonicAttention",
    "Quixer",
    "Readout",
    "SoftmaxAttention",
    "SoftmaxTransformer",
    "SwapTestAttention",
    "mean_token",
]
