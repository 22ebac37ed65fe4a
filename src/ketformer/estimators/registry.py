"""The models by name. Listing them imports none of them."""

from typing import NamedTuple


class Entry(NamedTuple):
    recipe: str  # as file.Class in `recipes`
    takes_text: bool  # all take images, tables and series
    follows: str
    summary: str

    @property
    def stem(self) -> str:
        """Its estimators are called this, and then Classifier or Regressor."""
        return self.recipe.partition(".")[2]


_PAPER, _CODE, _GUESS = "its paper", "its authors' code", "a reconstruction"

MODELS = {
    "eqsam": Entry("eqsam.EQSAM", True, _PAPER, "Tokens attend to trainable memory states"),
    "pairwise": Entry("eqsam.Pairwise", True, _PAPER, "EQSAM's baseline: tokens attend to each other"),
    "compact-eqsam": Entry("compact_eqsam.CompactEQSAM", True, "our own design", "EQSAM in circuits that fit a device"),
    "pgket": Entry("pgket.PGKET", True, _PAPER, "A transformer with photonic Gaussian attention"),
    "qcnn": Entry("qcnn.QCNN", False, _CODE, "Quantum convolution and pooling"),
    "sqnn": Entry("sqnn.SQNN", False, _CODE, "Small circuits on patches feed one more"),
    "trvqc": Entry("trvqc.TRVQC", False, "an early paper", "A variational circuit as a tensor ring"),
    "qsan": Entry("qsan.QSAN", False, _GUESS, "Self-attention by reversible logic"),
    "qksan": Entry("qksan.QKSAN", False, _GUESS, "A quantum kernel gates the value"),
    "gqhan": Entry("gqhan.GQHAN", False, _GUESS, "Hard attention after Grover's search"),
    "qsann": Entry("qsann.QSANN", True, _PAPER, "Gaussian scores of measured queries and keys"),
    "qmsan": Entry("qmsan.QMSAN", True, _GUESS, "Self-attention between mixed states"),
    "qcsam": Entry("qcsam.QCSAM", True, _GUESS, "Self-attention with complex weights"),
    "hqvit": Entry("hqvit.HQViT", True, f"{_PAPER}, gates assumed", "One SWAP test scores all patches"),
    "quixer": Entry("quixer.Quixer", True, _CODE, "A polynomial in a sum of the tokens' circuits"),
    "gksam": Entry("gksam.GKSAM", True, _GUESS, "Classical: PGKET with a free Gaussian kernel"),
    "external": Entry("external.External", True, _CODE, "Classical: external attention"),
    "transformer": Entry("transformer.Transformer", True, _PAPER, "Classical: softmax attention"),
}

# The name of each estimator's class, with its model and task.
CLASSES = {
    entry.stem + suffix: (name, task)
    for name, entry in MODELS.items()
    for suffix, task in (("Classifier", "classification"), ("Regressor", "regression"))
}
