"""The models by name. Listing them imports none of them."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ketformer.estimators.classifier import Classifier


class Entry(NamedTuple):
    module: str
    class_name: str
    takes_text: bool  # all take images and tables
    follows: str
    summary: str


_PAPER, _CODE, _GUESS = "its paper", "its authors' code", "a reconstruction"
_FEATURES, _SEQUENCES = "feature_models", "sequence_models"

# fmt: off
MODELS = {
    "eqsam": Entry("eqsam", "EQSAMClassifier", True, _PAPER, "Tokens attend to trainable memory states"),
    "pairwise": Entry("eqsam", "PairwiseClassifier", True, _PAPER, "EQSAM's baseline: tokens attend to each other"),
    "pgket": Entry("pgket", "PGKETClassifier", True, _PAPER, "A transformer with photonic Gaussian attention"),
    "qcnn": Entry(_FEATURES, "QCNNClassifier", False, _CODE, "Quantum convolution and pooling"),
    "sqnn": Entry(_FEATURES, "SQNNClassifier", False, _CODE, "Small circuits on patches feed one more"),
    "trvqc": Entry(_FEATURES, "TRVQCClassifier", False, "an early paper", "A variational circuit as a tensor ring"),
    "qsan": Entry(_FEATURES, "QSANClassifier", False, _GUESS, "Self-attention by reversible logic"),
    "qksan": Entry(_FEATURES, "QKSANClassifier", False, _GUESS, "A quantum kernel gates the value"),
    "gqhan": Entry(_FEATURES, "GQHANClassifier", False, _GUESS, "Hard attention after Grover's search"),
    "qsann": Entry(_SEQUENCES, "QSANNClassifier", True, _PAPER, "Gaussian scores of measured queries and keys"),
    "qmsan": Entry(_SEQUENCES, "QMSANClassifier", True, _GUESS, "Self-attention between mixed states"),
    "qcsam": Entry(_SEQUENCES, "QCSAMClassifier", True, _GUESS, "Self-attention with complex weights"),
    "hqvit": Entry(_SEQUENCES, "HQViTClassifier", True, f"{_PAPER}, gates assumed", "One SWAP test scores all patches"),
    "quixer": Entry(_SEQUENCES, "QuixerClassifier", True, _CODE, "A polynomial in a sum of the tokens' circuits"),
    "gksam": Entry("pgket", "GKSAMClassifier", True, _GUESS, "Classical: PGKET with a free Gaussian kernel"),
    "external": Entry("classical", "ExternalClassifier", True, _CODE, "Classical: external attention"),
    "transformer": Entry("classical", "TransformerClassifier", True, _PAPER, "Classical: softmax attention"),
}
# fmt: on


def classifier_named(name: str) -> "type[Classifier]":
    if (entry := MODELS.get(name.lower())) is None:
        raise ValueError(f"Unknown model {name!r}. The models are: {', '.join(MODELS)}.")
    return getattr(import_module(f"ketformer.estimators.{entry.module}"), entry.class_name)
