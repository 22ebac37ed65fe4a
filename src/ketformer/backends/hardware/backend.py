"""Answers from a Qiskit sampler."""

from contextlib import AbstractContextManager
from numbers import Integral
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import NDArray

from ketformer.backends.hardware.connection import Connection
from ketformer.backends.hardware.translation import gate_angles
from ketformer.backends.hardware.usage import Usage
from ketformer.backends.lowering import Executor, Experiment, Lowering, OverlapMethod, Protocol, check_overlap_test


class _Runner:
    def __init__(self, backend: "Qiskit") -> None:
        self.backend = backend

    def __call__(self, protocol: Protocol) -> Array:
        return self.backend.run(protocol)


class _OnSampler(Executor):
    shots: int = eqx.field(static=True)
    sampled: Any = eqx.field(static=True)

    def run(self, protocol: Protocol) -> Array:
        return self.sampled(protocol)


class Qiskit(Lowering):
    """Runs the real circuits on any `SamplerV2`: Aer, a fake device or hardware. Training on it uses SPSA.

    Args:
        sampler: is shared by copies of this backend, and never saved in a model file.
        shots: repeats of each circuit, those lost to post-selection included.
        target: the Qiskit backend or `Target` to transpile for; by default, the sampler's own.
        overlap_test: "inverse" undoes one state's circuit on the other state, and "swap" is the paper's SWAP test.
        max_circuits: the most circuits in one job.

    Attributes:
        usage: the circuits and shots sent so far, and the shots that were kept.
    """

    shots: int = eqx.field(static=True, kw_only=True)
    max_circuits: int = eqx.field(static=True, kw_only=True)
    connection: Connection = eqx.field(static=True, kw_only=True)
    usage: Usage = eqx.field(static=True, kw_only=True)

    differentiable: ClassVar[bool] = False

    def __init__(
        self,
        sampler: Any,
        shots: int = 4096,
        *,
        target: Any = None,
        overlap_test: OverlapMethod = "inverse",
        max_circuits: int = 300,
    ) -> None:
        for name, count in {"shots": shots, "max_circuits": max_circuits}.items():
            if not (isinstance(count, Integral) and count >= 1):
                raise ValueError(f"{name} must be a whole number from 1 up, but got {count!r}.")
        self.shots, self.max_circuits, self.overlap_test = int(shots), int(max_circuits), overlap_test
        check_overlap_test(overlap_test)
        self.executor = _OnSampler(self.shots, _Runner(self))
        self.connection, self.usage = Connection(sampler, target), Usage()

    def __repr__(self) -> str:
        return f"Qiskit({self.connection.name}, shots={self.shots}, overlap_test={self.overlap_test!r})"

    @property
    def sampler(self) -> Any:
        return self.connection.sampler

    def announced(self, n_circuits: int, *, bar: bool = True) -> AbstractContextManager:
        """Say on standard error what is about to be sent, and show a bar in terminals and notebooks."""
        return self.usage.announced(n_circuits, self.shots, self.connection.name, bar=bar)

    def check(self, experiment: Experiment) -> None:
        """Transpile now, so that a circuit that does not fit the device is refused before anything is sent."""
        for basis in experiment.bases:
            self.connection.transpiled(experiment.in_basis(basis), experiment.measured)

    def counts(self, experiment: Experiment) -> NDArray[np.int32]:
        """Run an experiment, and return the kept shots with each outcome, shaped (bases, outcomes, *shape)."""
        rows = experiment.angle_rows()
        if not np.isfinite(rows).all():
            raise ValueError("A circuit's angles hold NaN or infinity, so it was not sent.")
        counts = np.zeros((len(experiment.bases), len(rows), experiment.n_outcomes), np.int32)
        with self.announced(experiment.n_circuits):
            for own, basis in zip(counts, experiment.bases, strict=True):
                circuit = experiment.in_basis(basis)
                transpiled = self.connection.transpiled(circuit, experiment.measured)
                for start in range(0, len(rows), self.max_circuits):
                    job = slice(start, start + self.max_circuits)
                    found = self.connection.send(transpiled, gate_angles(circuit, rows[job]), self.shots)
                    own[job] = [experiment.count(readings) for readings in found]
                    self.usage.add(own[job].sum(1), self.shots)
        return counts.swapaxes(1, 2).reshape(experiment.result_shape)

    def run(self, test: Protocol) -> Float[Array, "bases outcomes *shape"]:
        experiment = test.experiment()
        if not any(isinstance(block, jax.core.Tracer) for block in experiment.angles):
            return jnp.asarray(self.counts(experiment)) / self.shots

        def on_host(angles: Array) -> NDArray:  # under vmap, `angles` has more leading axes, and they stay in front
            counts = self.counts(eqx.tree_at(lambda old: old.angles, experiment, (np.asarray(angles),)))
            return np.moveaxis(counts, (0, 1), (-2, -1))

        shape = experiment.shape
        angles = jnp.concatenate([jnp.broadcast_to(b, (*shape, b.shape[-1])) for b in experiment.angles], -1)
        result = jax.ShapeDtypeStruct((*shape, *experiment.result_shape[:2]), np.int32)
        counts = jax.pure_callback(on_host, result, angles.astype(np.float32), vmap_method="expand_dims")
        return jnp.moveaxis(counts, (-2, -1), (0, 1)) / self.shots
