"""The variance of a cost's gradient over random weights. Where it falls exponentially, there is a barren plateau."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

from ketformer.diagnostics.ensemble import Ensemble, Outputs, outputs_of, with_weights

_ROUNDING = 1e-10  # a variance this far below the largest is float32's rounding of a gradient that is 0


@dataclass(frozen=True)
class GradientVariance:
    """The variance of each weight's partial derivative, averaged over the `n_active` circuit weights that matter."""

    variance: float
    standard_error: float
    n_active: int


@dataclass(frozen=True)
class Scan:
    """The gradient variance of one cost as one setting takes several values. `qubits` are of each largest state."""

    setting: str
    cost: str
    values: list[Any]
    qubits: list[int]
    points: list[GradientVariance]

    @property
    def factor_per_qubit(self) -> float | None:
        """What each further qubit multiplies the variance by, in a least-squares fit of its logarithm."""
        variances = np.array([point.variance for point in self.points])
        qubits = np.array(self.qubits)[variances > 0]
        return float(np.exp(np.polyfit(qubits, np.log(variances[variances > 0]), 1)[0])) if len({*qubits}) > 1 else None


def _costs(module: Any, kind: Outputs, weights: Array, sample: Array) -> dict[str, Array]:
    if kind == "outcomes":
        return with_weights(module, weights).costs(sample)
    decode: Any = {"classes": jax.nn.softmax, "labels": jax.nn.sigmoid, "values": jnp.asarray}[kind]
    return {"output": decode(outputs_of(module, weights, sample))[0]}


def _gradients(module: Any, kind: Outputs, weights: Array, sample: Array) -> dict[str, Array]:
    costs, pullback = jax.vjp(lambda weights: _costs(module, kind, weights, sample), weights)
    return {name: pullback({own: jnp.full_like(costs[own], own == name) for own in costs})[0] for name in costs}


def gradient_variances(ensemble: Ensemble, n_draws: int, rng: np.random.Generator) -> dict[str, GradientVariance]:
    """For each cost. Sums run over chunks, so that memory does not grow with the draws."""
    sums: dict[str, Any] = {}
    lengths: dict[str, list[float]] = {}
    for weights, numbers in ensemble.chunks(n_draws, 2 * len(ensemble.weights), rng):
        for name, rows in ensemble.map(_gradients, (ensemble.outputs,), weights, ensemble.inputs[numbers]).items():
            rows = rows[:, ensemble.is_drawn].astype(float)
            sums[name] = sums.get(name, 0) + np.array([rows.sum(0), (rows**2).sum(0)])
            lengths.setdefault(name, []).extend((rows**2).sum(1))
    return {name: _summarised(sums[name][0], sums[name][1], np.array(lengths[name])) for name in sums}


def _summarised(total: NDArray, squares: NDArray, lengths: NDArray) -> GradientVariance:
    count = len(lengths)
    variances = np.maximum(squares - total**2 / count, 0) / (count - 1)
    n_active = int(np.sum(variances > _ROUNDING * variances.max()))
    mean, error = np.array([variances.sum(), lengths.std(ddof=1) / count**0.5]) / max(n_active, 1)
    return GradientVariance(float(mean), float(error), n_active)
