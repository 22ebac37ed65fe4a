"""Transpile for a sampler's device, and send it jobs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ketformer.backends.hardware.translation import import_extra, readings, routed, to_qiskit
from ketformer.circuit import Circuit

# Where the samplers of Aer, Qiskit and IBM keep their seeds. None of them takes one for a single job.
_SEED_PATHS = (("_seed",), ("options", "seed_simulator"), ("options", "simulator", "seed_simulator"))
_seeding = threading.Lock()


class JobError(RuntimeError):
    """A sampler's job was refused, failed or returned the wrong results."""


def _device_of(sampler: Any) -> Any:
    device = getattr(sampler, "backend", None) or getattr(sampler, "_backend", None)
    return device() if callable(device) else device


def _is_statevector_sampler(sampler: Any) -> bool:
    return isinstance(sampler, import_extra("qiskit.primitives").StatevectorSampler)


class Connection:
    """A sampler and what was sent to it. Copies of a backend share one, since a sampler may hold credentials."""

    def __init__(self, sampler: Any, target: Any) -> None:
        if not isinstance(sampler, import_extra("qiskit.primitives").BaseSamplerV2):
            raise TypeError(
                f"Expected a Qiskit SamplerV2, such as qiskit_aer.primitives.SamplerV2(), but got {sampler!r}."
            )
        device = _device_of(sampler) if target is None else target
        self.sampler, self.target = sampler, getattr(device, "target", device)
        self.name = getattr(device, "name", None) or type(sampler).__name__
        self.n_jobs = 0
        self._transpiled = dict[tuple[Circuit, tuple[int, ...]], Any]()

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        if not (type(self.sampler).__module__.startswith("qiskit_aer.") or _is_statevector_sampler(self.sampler)):
            raise TypeError(
                "This sampler may hold credentials, so it is never pickled. Use the estimator's save method, "
                "or call set_params(backend=None) first."
            )
        return vars(self) | {"_transpiled": {}}

    def transpiled(self, circuit: Circuit, measured: tuple[int, ...]) -> Any:
        if (circuit, measured) not in self._transpiled:
            built = to_qiskit(circuit, measured)
            if self.target is not None:
                if circuit.n_qubits > (self.target.num_qubits or circuit.n_qubits):
                    raise ValueError(
                        f"A circuit needs {circuit.n_qubits} qubits, but {self.name} has {self.target.num_qubits}."
                    )
                built = routed(circuit, measured, self.target)
            self._transpiled[circuit, measured] = built
        return self._transpiled[circuit, measured]

    def send(self, circuit: Any, angles: NDArray, shots: int) -> NDArray[np.int64]:
        """Run one job, with `circuit` at each row of `angles`. Return the readings, shaped (rows, shots)."""
        self.n_jobs += 1
        name = f"Job {self.n_jobs} ({len(angles)} circuits on {self.name})"
        values = angles[:, [parameter.index for parameter in circuit.parameters]]
        try:
            with self._fresh_seed():
                job = self.sampler.run([(circuit, values)], shots=shots)
                name = f"{name}, with the id {job.job_id()},"
                try:
                    found = readings(job.result()[0])
                except KeyboardInterrupt:  # nobody is left to read what the device would bill for
                    with suppress(Exception):
                        job.cancel()
                    raise
        except Exception as error:
            raise JobError(f"{name} failed: {error}") from error
        if found.shape != (len(angles), shots):
            raise JobError(f"{name} returned {found.shape} readings in place of {(len(angles), shots)}.")
        return found

    @contextmanager
    def _fresh_seed(self) -> Iterator[None]:
        """A seeded sampler would repeat its noise in every job, so each job gets a seed derived from the user's."""
        for *path, name in _SEED_PATHS:
            owner = reduce(lambda parent, child: getattr(parent, child, None), path, self.sampler)
            if isinstance(getattr(owner, name, None), int | np.integer):
                break
        else:
            yield
            return
        with _seeding:
            seed = getattr(owner, name)
            generator = np.random.default_rng([seed, self.n_jobs])
            # Given a number, Qiskit's own sampler would start again from it for every circuit.
            setattr(owner, name, generator if _is_statevector_sampler(self.sampler) else int(generator.integers(2**31)))
            try:
                yield
            finally:
                setattr(owner, name, seed)
