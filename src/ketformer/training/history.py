"""What happened in each epoch."""

from dataclasses import dataclass, field


@dataclass
class History:
    """One entry an epoch. `loss` and `accuracy` are means over the epoch's batches, each taken before its update.

    Regression, and a loss of your own, leave the accuracies empty.
    """

    loss: list[float] = field(default_factory=list)
    accuracy: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    validation_accuracy: list[float] = field(default_factory=list)

    @property
    def epochs(self) -> int:
        return len(self.loss)

    def summary(self) -> str:
        """The latest epoch in a line."""
        if not self.loss:
            return ""
        line = f"loss {self.loss[-1]:.3f}"
        if not self.accuracy:
            return line + (f"  validation {self.validation_loss[-1]:.3f}" if self.validation_loss else "")
        line += f"  accuracy {self.accuracy[-1]:.1%}"
        return line + (f"  validation {self.validation_accuracy[-1]:.1%}" if self.validation_accuracy else "")
