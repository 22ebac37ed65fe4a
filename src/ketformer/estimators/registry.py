"""The models by name. Listing them imports none of them."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ketformer.estimators.classifier import Classifier


class Entry(NamedTuple):
    module: str
    class_name: str
    summary: str


MODELS = {
    "eqsam": Entry("eqsam", "EQSAMClassifier", "External quantum self-attention: tokens attend to trainable memories"),
    "pairwise": Entry("eqsam", "PairwiseClassifier", "EQSAM's baseline: tokens attend to each other"),
    "pgket": Entry("pgket", "PGKETClassifier", "A transformer with photonic Gaussian-kernel attention"),
    "gksam": Entry("pgket", "GKSAMClassifier", "PGKET's classical twin, with a free Gaussian kernel"),
}


def classifier_named(name: str) -> "type[Classifier]":
    if (entry := MODELS.get(name.lower())) is None:
        raise ValueError(f"Unknown model {name!r}. The models are: {', '.join(MODELS)}.")
    return getattr(import_module(f"ketformer.estimators.{entry.module}"), entry.class_name)
