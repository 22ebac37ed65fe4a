"""What a recipe reads of the data, and what it decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ketformer.data.tokenizers.reading import Kind
from ketformer.data.tokenizers.request import TokenRequest
from ketformer.nn.readout import n_readout_wires
from ketformer.training.loop import Schedule

WordVectors = Literal["random", "counted", "frozen"]


@dataclass(frozen=True, kw_only=True)
class Summary:
    """All that a model's defaults may depend on.

    Args:
        shape: of a sample: its columns once they are numbers, its pixels, its steps and channels, or its words.
        n_classes, n_targets: the task's head. One of them is None.
        is_smooth: the samples are images whose neighbouring pixels are alike, so shifts are safe.
    """

    kind: Kind
    shape: tuple[int, ...]
    n_samples: int
    n_classes: int | None = None
    n_targets: int | None = None
    is_smooth: bool = False

    @property
    def head(self) -> dict[str, int | None]:
        return {"n_classes": self.n_classes} if self.n_targets is None else {"n_targets": self.n_targets}

    @property
    def n_outputs(self) -> int:
        return self.n_classes or self.n_targets or 0

    @property
    def readout_wires(self) -> int:
        return n_readout_wires(self.n_classes, self.n_targets)


@dataclass(frozen=True, kw_only=True)
class Training:
    """`Recipe` describes these."""

    epochs: int
    batch_size: int
    learning_rate: float = 0.01
    weight_decay: float = 0.0
    input_noise: float | Sequence[float] = 0.0
    image_shift: float = 0.0
    word_dropout: float = 0.0
    word_vectors: WordVectors = "random"
    calibrate: bool = False
    schedule: Schedule = "cosine"
    patience: int | None = None
    frozen_circuits: bool = False


@dataclass(frozen=True, kw_only=True)
class Spec:
    """A model with nothing left open. `sizes` holds its module's arguments, but for the key."""

    data: Summary
    tokens: TokenRequest
    sizes: dict[str, Any]
    training: Training
