"""One or several real values for each sample."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from jaxtyping import Array, Float
from numpy.typing import NDArray
from sklearn.utils import check_array

from ketformer.data import limits
from ketformer.tasks.task import Metric, PerSample, Task

Values = Float[Array, "batch targets"]


def _squared_error(outputs: Values, targets: Values) -> Values:
    return (outputs - targets) ** 2


def _r2(truth: NDArray, answers: NDArray) -> float:
    varies = np.ptp(truth, axis=0) > 0
    return 1 - np.mean(((truth - answers) ** 2).mean(0)[varies] / truth.var(0)[varies]) if varies.any() else np.nan


def _as_columns(y: NDArray) -> NDArray:
    try:
        values = y.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Regression needs numbers as targets: {error}. For classes, use a classifier.") from error
    return check_array(values.reshape(len(y), -1), input_name="y")


@dataclass(frozen=True, eq=False)
class Regression(Task):
    """A module gives each target in standard deviations from its training `mean`. Metrics are means over targets."""

    mean: NDArray  # shaped like one sample's labels
    deviation: NDArray

    name = "regression"
    metrics: ClassVar[dict[str, Metric]] = {
        "r2": Metric("R²", _r2),
        "rmse": Metric("RMSE", lambda y, p: np.sqrt(((y - p) ** 2).mean(0)).mean(), False),
        "mae": Metric("MAE", lambda y, p: np.abs(y - p).mean(), False),
    }

    @classmethod
    def of(cls, y: NDArray) -> Self:
        values = _as_columns(y)
        limits.CLASSES.check(values.shape[1], "y")
        deviation = values.std(0) * (np.ptp(values, axis=0) > 0)
        return cls(values.mean(0).reshape(y.shape[1:]), deviation.reshape(y.shape[1:]))

    @property
    def head(self) -> dict[str, int]:
        return {"n_targets": self.mean.size}

    @property
    def loss(self) -> PerSample:
        return _squared_error

    def truth(self, y: NDArray) -> NDArray:
        if (values := _as_columns(y)).shape[1] != self.mean.size:
            raise ValueError(f"The model has {self.mean.size} targets, but got labels of shape {y.shape}.")
        return values

    def targets(self, y: NDArray) -> NDArray:
        return (self.truth(y) - self.mean) / np.where(self.deviation > 0, self.deviation, 1)

    def answers(self, outputs: NDArray) -> NDArray:
        return self.mean + self.deviation * outputs.astype(float)

    def predictions(self, answers: NDArray) -> NDArray:
        return answers.reshape(len(answers), *self.mean.shape)

    def to_data(self) -> dict[str, Any]:
        return {name: values.tolist() for name, values in vars(self).items()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        return cls(**{name: np.array(values, float) for name, values in data.items()})
