"""The Fisher information of a model's outputs, and the effective dimension of Abbas et al. (2021)."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray
from scipy.special import logsumexp

from ketformer.diagnostics.ensemble import Ensemble, Outputs, outputs_of
from ketformer.engine.free_memory import require_memory

N_DATA = 100_000
_DISTRIBUTIONS = "outcomes", "classes"
_ROWS_A_SAMPLE = 10
_FEWEST_ROWS = 1000
_ROUNDING = 1e-10  # an eigenvalue this far below the largest is float32's rounding of 0


@dataclass(frozen=True, eq=False)
class Fisher:
    """The spectra of the Fisher information at some weights.

    Attributes:
        eigenvalues: a row for each draw of weights, largest first. Those past a row's end are 0.
        highest_rank: the most that so many samples and outputs allow.
    """

    eigenvalues: NDArray
    n_weights: int
    highest_rank: int

    @property
    def rank(self) -> int:
        """The highest among the draws."""
        return int(np.count_nonzero(self.eigenvalues, axis=1).max())

    @property
    def normalised(self) -> NDArray:
        """The eigenvalues, scaled so that the mean trace is the number of weights."""
        return self.eigenvalues * self.n_weights / (self.eigenvalues.sum(1).mean() or 1)

    def effective_dimension(self, n_data: float = N_DATA) -> float:
        """2 log(mean sqrt(det(1 + k F))) / log(k), with k = n / (2 pi log n). It tends to the rank as n grows."""
        if not n_data >= 20:
            raise ValueError(f"The effective dimension is defined from 20 data on, but got n_data={n_data}.")
        resolution = n_data / (2 * np.pi * np.log(n_data))
        log_volumes = np.log1p(resolution * self.normalised).sum(1) / 2
        return float(2 * logsumexp(log_volumes, b=1 / len(log_volumes)) / np.log(resolution))


def _coordinates(module: Any, kind: Outputs, weights: Array, sample: Array) -> Array:
    """Outputs in which the Fisher metric is Euclidean, so that F = J^T J for their Jacobian J."""
    outputs = outputs_of(module, weights, sample)
    if kind == "labels":
        return 2 * jnp.arctan(jnp.tanh(outputs / 4))
    return outputs if kind == "values" else 2 * jnp.exp(jax.nn.log_softmax(outputs) / 2)


def _row(module: Any, kind: Outputs, weights: Array, sample: Array, output: Array) -> Array:
    return jax.grad(lambda weights: _coordinates(module, kind, weights, sample)[output])(weights)


def _terms(
    ensemble: Ensemble, weights: NDArray, samples: NDArray, n_outputs: int, n_rows: int, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """The outputs whose gradients are summed, as (samples, rows), and their factors. Too many are sampled, unbiased."""
    if n_rows == n_outputs:
        return np.tile(np.arange(n_outputs), (len(samples), 1)), np.ones((len(samples), n_rows))
    shares = np.ones((len(samples), n_outputs))
    if ensemble.outputs in _DISTRIBUTIONS:
        shares = ensemble.map(_coordinates, (ensemble.outputs, weights), samples).astype(float) ** 2
    shares /= shares.sum(1, keepdims=True)
    outputs = np.array([rng.choice(n_outputs, n_rows, p=row) for row in shares])
    return outputs, 1 / (n_rows * np.take_along_axis(shares, outputs, 1))


def fisher_information(ensemble: Ensemble, draws: NDArray, n_samples: int, rng: np.random.Generator) -> Fisher:
    """At each row of weights in `draws`, averaged over `n_samples` of the inputs."""
    samples = ensemble.inputs[rng.permutation(len(ensemble.inputs))[:n_samples]]
    n_outputs, n_weights = len(ensemble.shapes(outputs_of)), len(ensemble.weights)
    n_rows = min(n_outputs, max(_ROWS_A_SAMPLE, _FEWEST_ROWS // len(samples)))
    require_memory(12 * len(samples) * n_rows * n_weights, "The Fisher information", "Use a smaller n_samples.")
    repeated, spectra = samples.repeat(n_rows, 0), []
    for weights in draws:
        outputs, factors = _terms(ensemble, weights, samples, n_outputs, n_rows, rng)
        rows = ensemble.map(_row, (ensemble.outputs, weights), repeated, outputs.ravel().astype(np.int32))
        rows = rows * np.sqrt(factors.reshape(-1, 1) / len(samples))
        spectrum = np.linalg.eigvalsh(rows @ rows.T if len(rows) < n_weights else rows.T @ rows)[::-1]
        spectra.append(np.where(spectrum > _ROUNDING * spectrum[0], spectrum, 0))
    n_free = n_outputs - (ensemble.outputs in _DISTRIBUTIONS)  # probabilities sum to 1
    return Fisher(np.array(spectra), n_weights, len(samples) * min(n_rows, n_free))
