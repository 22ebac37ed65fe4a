"""What can be known of a sampler: its device, whether it is a local simulator, its seed and its earlier jobs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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


def _reseeded_twin(sampler: Any, job_number: int) -> Any:
    """These two take a seed only when they are built."""
    if not isinstance(seed := getattr(sampler, "seed", None), Integral):
        return None
    settings = {"default_shots": getattr(sampler, "default_shots", None), "seed": _derived(seed, job_number)}
    if isinstance(sampler, exact := import_extra("qiskit.primitives").StatevectorSampler):
        # Given a number, it would start again from that for every circuit.
        return exact(**settings | {"seed": np.random.default_rng(settings["seed"])})
    with suppress(ImportError):
        if isinstance(sampler, aer := import_extra("qiskit_aer.primitives").SamplerV2):
            return aer.from_backend(device_of(sampler), **settings, options=vars(sampler.options))
    return None


@contextmanager
def _changed(owner: Any, attributes: dict[str, Any]) -> Iterator[None]:
    before = {name: getattr(owner, name) for name in attributes}
    try:
        for name, value in attributes.items():
            setattr(owner, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(owner, name, value)


def _seed_change(sampler: Any, job_number: int) -> tuple[Any, dict[str, Any]] | None:
    if twin := _reseeded_twin(sampler, job_number):
        return sampler, vars(twin)
    options = getattr(sampler, "options", None)
    for owner in options, getattr(options, "simulator", None):  # BackendSamplerV2's and IBM's
        if isinstance(seed := getattr(owner, "seed_simulator", None), Integral):
            return owner, {"seed_simulator": _derived(seed, job_number)}
    return None


def submit(sampler: Any, pubs: list[Any], shots: int, job_number: int) -> Any:
    """A seeded sampler would repeat its noise in every job, so each job gets a seed derived from the user's."""
    if _seed_change(sampler, job_number) is None:
        return sampler.run(pubs, shots=shots)
    with _seeding, _changed(*_seed_change(sampler, job_number)):  # type: ignore[misc]
        job = sampler.run(pubs, shots=shots)
        with suppress(Exception):  # its thread reads the seed later. The caller meets any error again.
            job.result()
        return job
