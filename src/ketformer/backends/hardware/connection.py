"""A sampler, and the calls that spend shots on it: each has a budget, an announcement and a journal."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self

import equinox as eqx
import jax
import numpy as np
from numpy.typing import NDArray

from ketformer.backends.hardware import samplers
from ketformer.backends.hardware.jobs import JobError, Round
from ketformer.backends.hardware.journal import Journal, journal_for
from ketformer.backends.hardware.mitigation import extrapolated
from ketformer.backends.hardware.plan import Estimate, Planner
from ketformer.backends.hardware.probe import Probe
from ketformer.backends.hardware.usage import Usage, say
from ketformer.backends.lowering import Experiment

DEFAULT_MAX_SHOTS = 1_000_000  # about six minutes of an IBM device


@dataclass
class _Call:
    connection: "Connection"
    journal: Journal
    spent: Estimate = field(default_factory=Estimate)
    seen: Counter[str] = field(default_factory=Counter)  # equal rounds of one call each get shots of their own


_call = ContextVar[_Call | None]("call", default=None)


def _digest(description: Any, arrays: Any) -> str:
    result = hashlib.sha256(repr(description).encode())
    for array in filter(eqx.is_array, jax.tree.leaves(arrays)):
        if not jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key):
            result.update(repr(array.shape).encode() + np.asarray(array).tobytes())
    return result.hexdigest()[:32]


class Connection:
    """Copies of a backend share one, since a sampler may hold credentials."""

    def __init__(self, sampler: Any, planner: Planner, max_shots: float | None) -> None:
        if max_shots is not None and not (isinstance(max_shots, Real) and max_shots >= 1):
            raise ValueError(f"max_shots must be a number from 1 up, or math.inf for no limit, but got {max_shots!r}.")
        self.sampler, self.planner, self.usage = sampler, planner, Usage()
        self.is_local, self._is_proved = samplers.is_local(sampler), samplers.is_native_simulator(sampler)
        self.max_shots = max_shots or (math.inf if self.is_local else DEFAULT_MAX_SHOTS)

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        if not samplers.is_native_simulator(self.sampler):
            raise TypeError(
                "This sampler may hold credentials, so it is never pickled. Use the estimator's save method, "
                "or call set_params(backend=None) first."
            )
        return vars(self)

    @property
    def in_call(self) -> bool:
        return (call := _call.get()) is not None and call.connection is self

    @contextmanager
    def call(self, estimate: Estimate, identity: Any, *, bar: bool = True) -> Iterator[None]:
        """Refuse a call that is over budget, or announce it. The arrays of `identity` name its journal."""
        if not self._is_proved and estimate.jobs:
            estimate += Probe(self.planner).estimate
        self._check_budget(estimate)
        planner = self.planner
        mitigation = planner.mitigate_readout, planner.noise_factors
        settings = type(self.sampler), planner.device.name, planner.shots, mitigation
        with journal_for(None if self.is_local or not estimate.jobs else _digest(settings, identity)) as journal:
            if not journal.is_empty:
                say(f"resuming from {journal.path}. Jobs that have finished are not sent again.")
            token = _call.set(_Call(self, journal))
            try:
                with self.usage.announced(estimate, planner, is_billed=not self.is_local, bar=bar):
                    yield
            except (JobError, KeyboardInterrupt) as error:
                if journal.path and not journal.is_empty:
                    error.add_note(f"The finished jobs are in {journal.path}. The same call resumes from there.")
                raise
            finally:
                _call.reset(token)

    @contextmanager
    def keeping_seed(self, seed: int, name: str) -> Iterator[int]:
        """With another seed, a fit that starts again would ask for other circuits than those in its journal."""
        with journal_for(None if self.is_local else f"seed-{_digest(name, ())}") as journal:
            yield journal.first_seed(seed)

    def run(self, experiments: Sequence[Experiment]) -> list[NDArray]:
        """Run experiments together. Each gives its outcomes' shares of the shots, shaped (*shape, bases, outcomes)."""
        if not all(np.isfinite(block).all() for own in experiments for block in own.angles):
            raise ValueError("A circuit's angles hold NaN or infinity, so it was not sent.")
        if not self.in_call:
            with self.call(self.planner.estimate([(1, experiments)]), experiments):
                return self.run(experiments)
        if not self._is_proved and any(own.n_circuits for own in experiments):
            self._prove()
        counts, factors, shares = iter(self._counts(self.planner, experiments)), self.planner.noise_factors, []
        for own in experiments:
            stacked = np.array([[next(counts) for _ in own.bases] for _ in factors]) / self.planner.shots
            by_row = extrapolated(stacked, factors).swapaxes(0, 1)
            shares.append(by_row.reshape(*own.shape, len(own.bases), own.n_outcomes))
        return shares

    def _counts(self, planner: Planner, experiments: Sequence[Experiment], name: str | None = None) -> list[NDArray]:
        call, tasks = _call.get(), planner.tasks(experiments)
        assert call is not None
        if name is None:
            layouts = [(own.circuit, own.ancillas, own.wires, own.bases, own.n_outcomes) for own in experiments]
            call.seen[digest := _digest(layouts, experiments)] += 1
            name = f"{digest}-{call.seen[digest]}"
        together = Round(self.sampler, planner, tasks, name, call.journal, self.usage)
        together.recover()
        jobs = together.missing_jobs()
        call.spent = sum((planner.price(tasks, job) for job in jobs), call.spent)
        self._check_budget(call.spent)  # the estimate cannot count the steps of a while loop
        together.run(jobs)
        counts = together.counts()
        if self.is_local:
            call.journal.forget(name)
        return counts

    def _prove(self) -> None:
        probe, call = Probe(self.planner), _call.get()
        assert call is not None
        try:
            fault = probe.fault(self._counts(probe.planner, [probe.experiment], "probe")[0])
        except JobError as error:
            if not isinstance(error.__cause__, OverflowError):  # which binary read as hexadecimal causes
                raise
            fault = "its shots hold more bits than were measured"
        if fault:
            call.journal.forget("probe")
            raise JobError(
                f"{self.planner.device.name} failed a test with a known answer, so nothing more was sent: {fault}. "
                "BackendSamplerV2 needs a backend that returns every shot, in hexadecimal. Use the provider's own "
                "SamplerV2."
            )
        self._is_proved = True

    def _check_budget(self, estimate: Estimate) -> None:
        if estimate.shots > self.max_shots:
            raise ValueError(
                f"This call needs {estimate.shots:,} shots in {estimate.jobs:,} jobs, about "
                f"{estimate.seconds / 60:,.1f} minutes of a device, but max_shots is {self.max_shots:,.0f}. "
                f"Use fewer samples, shots or epochs, or allow it with Qiskit(..., max_shots={estimate.shots:_})."
            )
