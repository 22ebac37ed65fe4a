"""Submit the jobs of one round together, and collect them. Whatever finishes goes into the journal."""

import itertools
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ketformer.backends.hardware import samplers
from ketformer.backends.hardware.journal import Journal
from ketformer.backends.hardware.mitigation import outcome_counts, readout_inverses
from ketformer.backends.hardware.plan import Part, Planner, Task
from ketformer.backends.hardware.translation import measured_bits
from ketformer.backends.hardware.usage import Usage, say

POLLING_PAUSES = (0.1, 1, 3, 10, 30)  # seconds, before each new try after a dropped connection
_MOST_QUEUED = 50

_unreached = dict[tuple[str, str], Any]()  # uncollected jobs by round and id, for a later call in this process


class JobError(RuntimeError):
    """A sampler's job was refused, failed or returned the wrong results."""


class _Job(NamedTuple):
    id: str
    handle: Any
    parts: list[Part]


def _is_dropped(error: BaseException | None) -> bool:
    """Errors of sockets and of `requests` are OSErrors, and a provider's client raises its own from them."""
    return error is not None and (isinstance(error, OSError) or _is_dropped(error.__cause__))


def _result(handle: Any) -> Any:
    for pause in POLLING_PAUSES:
        try:
            return handle.result()
        except Exception as error:
            if not _is_dropped(error):
                raise
        time.sleep(pause)
    return handle.result()


class Round:
    """Tasks that do not depend on each other. `name` is theirs in the journal."""

    def __init__(
        self, sampler: Any, planner: Planner, tasks: Sequence[Task], name: str, journal: Journal, usage: Usage
    ) -> None:
        self._sampler, self._planner, self._tasks, self._name = sampler, planner, tasks, name
        self._journal, self._usage = journal, usage

    def counts(self) -> list[NDArray]:
        """For each task, its rows' outcome counts so far. A row that is missing holds NaN."""
        counts = [np.full((task.n_rows, task.experiment.n_outcomes), np.nan) for task in self._tasks]
        for task, rows, known in self._journal.counts(self._name):  # the oldest wins: later rounds built on it
            counts[task][rows] = known
        return counts

    def recover(self) -> None:
        """Collect the jobs that an earlier call left behind."""
        for job_id, parts in self._journal.unfinished(self._name):
            try:
                handle = _unreached.pop((self._name, job_id), None) or samplers.fetch(self._sampler, job_id)
                if handle is None:
                    raise JobError("this sampler cannot fetch a job by its id")
                self._collect(_Job(job_id, handle, parts))
            except Exception as error:
                say(f"the earlier job {job_id} gave no results, so its circuits run again: {error}")

    def missing_jobs(self) -> list[list[Part]]:
        rows: list[Any] = [np.flatnonzero(np.isnan(own[:, 0])) for own in self.counts()]
        return list(self._planner.jobs(self._tasks, rows))

    def run(self, jobs: list[list[Part]]) -> None:
        """After a failure nothing more is submitted, but the jobs in the queue are still collected."""
        waiting, queued, errors = deque(jobs), deque[_Job](), list[JobError]()
        most = 1 if samplers.is_local(self._sampler) else _MOST_QUEUED
        try:
            while queued or waiting:
                try:
                    if waiting and len(queued) < most:
                        self._submit(waiting.popleft(), queued)
                    else:
                        self._collect_first(queued)
                except JobError as error:
                    errors.append(error)
                    waiting.clear()
        except KeyboardInterrupt:
            self._abandon(queued)
            raise
        if errors:
            raise errors[0]

    def _submit(self, parts: list[Part], queued: deque[_Job]) -> None:
        number = self._usage.jobs + 1
        pubs = [pub for part in parts for pub in self._planner.pubs(self._tasks[part.task], part)]
        try:
            handle = samplers.submit(self._sampler, pubs, self._planner.shots, number)
            queued.append(_Job(str(handle.job_id()), handle, parts))
        except Exception as error:
            raise JobError(f"Job {number} could not be submitted to {self._planner.device.name}: {error}") from error
        self._journal.submitted(self._name, queued[-1].id, parts)
        self._usage.add_job(self._planner.price(self._tasks, parts))

    def _collect_first(self, queued: deque[_Job]) -> None:
        """The job stays in the queue while we wait for it, so that Ctrl-C finds it there."""
        try:
            self._collect(queued[0])
        except JobError:
            queued.popleft()
            raise
        queued.popleft()

    def _collect(self, job: _Job) -> None:
        try:
            pub_results = iter(_result(job.handle))
            results = [(part, self._counted(part, pub_results)) for part in job.parts]
        except Exception as error:
            if _is_dropped(error):
                _unreached[self._name, job.id] = job.handle
            else:
                self._journal.finished(self._name, job.id, [])
            raise JobError(f"The job with the id {job.id} failed on {self._planner.device.name}: {error}") from error
        self._journal.finished(self._name, job.id, results)

    def _counted(self, part: Part, pub_results: Iterator[Any]) -> NDArray:
        experiment, shots = self._tasks[part.task].experiment, self._planner.shots
        n_runs, own = part.n_runs + self._planner.n_calibrations, list[Any]()
        while sum(result.data.size for result in own) < n_runs and (more := list(itertools.islice(pub_results, 1))):
            own += more
        counts, kept = np.zeros((part.n_runs, part.copies, experiment.n_outcomes)), np.zeros((part.n_runs, part.copies))
        for copy in range(part.copies):
            bits = np.concatenate([measured_bits(result, copy) for result in own])
            if bits.shape != (expected := (n_runs, shots, len(experiment.measured))):
                raise ValueError(f"it returned (circuits, shots, bits) = {bits.shape} in place of {expected}.")
            bits, calibration = np.split(bits, [part.n_runs])
            inverses = readout_inverses(calibration) if len(calibration) else None
            counts[:, copy] = [outcome_counts(experiment, run, inverses) for run in bits]
            kept[:, copy] = shots - bits[..., : len(experiment.ancillas)].any(-1).sum(1)
        self._usage.add_circuits(kept.ravel()[: len(part.rows)], shots)
        return counts.reshape(-1, experiment.n_outcomes)[: len(part.rows)]

    def _abandon(self, queued: deque[_Job]) -> None:
        """Nobody is left to read what the device would bill for, so cancel what has not finished, and keep the rest."""
        done = []
        for job in queued:
            _unreached[self._name, job.id] = job.handle  # it may finish before the cancellation arrives
            with suppress(Exception):
                if job.handle.done() is True:
                    done.append(job)
                    continue
            with suppress(Exception):
                job.handle.cancel()
        for job in done:
            with suppress(JobError):
                self._collect(job)
                del _unreached[self._name, job.id]
