"""What can be known of a sampler: its device, whether it is a local simulator, its seed and its earlier jobs."""

import threading
import warnings
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np

from ketformer.backends.hardware.translation import import_extra

_NATIVE = "qiskit_aer.primitives", "qiskit.primitives.statevector_sampler"
_WRAPPERS = "qiskit.primitives", "qiskit_ibm_runtime"
_SIMULATORS = (
    "qiskit_aer",
    "qiskit.providers.basic_provider",
    "qiskit.providers.fake_provider",
    "qiskit_ibm_runtime.fake_provider",
)
_seeding = threading.Lock()


def _comes_from(thing: Any, packages: tuple[str, ...]) -> bool:
    """A subclass from anywhere else does not count, since it could do anything."""
    return f"{type(thing).__module__}.".startswith(tuple(f"{package}." for package in packages))


def device_of(sampler: Any) -> Any:
    """The Qiskit backend that a sampler holds, or None. Aer's sampler does not show it under a public name."""
    shown = getattr(sampler, "backend", None)
    held = [shown() if callable(shown) else shown, *vars(sampler).values()]
    return next((own for own in held if isinstance(own, import_extra("qiskit.providers").BackendV2)), None)


def is_native_simulator(sampler: Any) -> bool:
    """Aer's own sampler or Qiskit's state-vector one: free, known to read bits rightly, and without credentials."""
    return _comes_from(sampler, _NATIVE)


def is_local(sampler: Any) -> bool:
    is_wrapped = _comes_from(sampler, _WRAPPERS) and _comes_from(device_of(sampler), _SIMULATORS)
    return is_wrapped or is_native_simulator(sampler)


def fetch(sampler: Any, job_id: str) -> Any:
    """A job that another process submitted, or None. Of the providers, IBM's has a way to get one."""
    service = getattr(device_of(sampler), "service", None)
    return None if service is None else service.job(job_id)


def _derived(seed: Any, job_number: int) -> int:
    return int(np.random.default_rng([int(seed), job_number]).integers(2**31))


def _reseeded_twin(sampler: Any, seed: int) -> Any:
    """The native simulators take a seed only when they are built."""
    if isinstance(sampler, import_extra("qiskit.primitives").StatevectorSampler):
        return type(sampler)(seed=np.random.default_rng(seed))  # from a number, every circuit would start again
    return type(sampler).from_backend(device_of(sampler), seed=seed, options=vars(sampler.options))


def _seeded_options(sampler: Any) -> Any:
    """The options of `BackendSamplerV2`, or the simulator's of IBM's sampler, if they hold a seed."""
    options = getattr(sampler, "options", None)
    owners = options, getattr(options, "simulator", None)
    return next((own for own in owners if isinstance(getattr(own, "seed_simulator", None), Integral)), None)


def submit(sampler: Any, pubs: list[Any], shots: int, job_number: int) -> Any:
    """A seeded sampler would repeat its noise in every job, so each job gets a seed derived from the user's."""
    if isinstance(seed := getattr(sampler, "seed", None), Integral):
        if is_native_simulator(sampler):
            return _reseeded_twin(sampler, _derived(seed, job_number)).run(pubs, shots=shots)
        warnings.warn(f"A seeded {type(sampler).__name__} may repeat its shot noise in every job.", stacklevel=1)
    if (options := _seeded_options(sampler)) is None:
        return sampler.run(pubs, shots=shots)
    with _seeding:
        seed, options.seed_simulator = options.seed_simulator, _derived(options.seed_simulator, job_number)
        try:
            job = sampler.run(pubs, shots=shots)
            with suppress(Exception):  # its thread reads the seed later. The caller meets any error again.
                job.result()
            return job
        finally:
            options.seed_simulator = seed
