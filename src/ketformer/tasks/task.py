"""What every task provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

from jaxtyping import Array
from numpy.typing import NDArray

PerSample = Callable[[Array, Array], Array]  # (a module's outputs, targets) -> a value for each sample, or each target


class Metric(NamedTuple):
    """`measure(truth, answers)` takes the results of a task's `truth` and `answers`. It is NaN where undefined."""

    label: str
    measure: Callable[[NDArray, NDArray], float]
    higher_is_better: bool = True
    in_percent: bool = False


class Task(ABC):
    """Labels become `targets` to train on. A module's outputs become `answers`, and those `predictions`."""

    name: ClassVar[str]
    metrics: ClassVar[dict[str, Metric]]

    @classmethod
    @abstractmethod
    def of(cls, y: NDArray) -> Self:
        """The task that the training labels pose."""

    @property
    @abstractmethod
    def head(self) -> dict[str, int]:
        """The module's argument that chooses its last step: `n_classes` or `n_targets`."""

    @property
    @abstractmethod
    def loss(self) -> PerSample: ...

    @property
    def loss_of_scores(self) -> PerSample:
        """`loss`, for outputs that were multiplied by a factor."""
        return self.loss

    @property
    def accuracy(self) -> PerSample | None:
        return None

    @abstractmethod
    def truth(self, y: NDArray) -> NDArray:
        """Labels as the metrics take them. Those that do not suit the task are refused."""

    def targets(self, y: NDArray) -> NDArray:
        """Labels as the loss takes them."""
        return self.truth(y)

    def strata(self, targets: NDArray) -> NDArray | None:
        """The groups that a split of the samples should keep in proportion."""
        return None

    @abstractmethod
    def answers(self, outputs: NDArray) -> NDArray:
        """Probabilities, or values in the targets' units, with a column for each class or target."""

    @abstractmethod
    def predictions(self, answers: NDArray) -> NDArray:
        """Shaped and typed like the training labels."""

    def decoded(self, outputs: NDArray) -> NDArray:
        """The predictions for the module's outputs."""
        return self.predictions(self.answers(outputs))

    @abstractmethod
    def to_data(self) -> dict[str, Any]:
        """For JSON. `from_data` reads it back."""

    @classmethod
    @abstractmethod
    def from_data(cls, data: dict[str, Any]) -> Self: ...

    def measure(self, y: NDArray, answers: NDArray) -> dict[str, float]:
        truth = self.truth(y)
        return {name: float(metric.measure(truth, answers)) for name, metric in self.metrics.items()}
