"""Which jobs run a round of experiments, and what they will cost."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ketformer.backends.hardware.device import Device, Route
from ketformer.backends.hardware.packing import even_copies
from ketformer.backends.hardware.translation import gate_angles
from ketformer.backends.lowering import Experiment
from ketformer.circuit import Circuit

MAX_JOB_SHOTS = 10_000_000  # IBM's limit on the executions of one job

# IBM's estimate of usage is 2 s a job, and for each shot a delay of 250 us plus the circuit's length. Its quick
# formula allows 100 us for that length, and so do we unless the circuit is longer.
_JOB_SECONDS, _DELAY_SECONDS, _LEAST_CIRCUIT_SECONDS = 2.0, 250e-6, 100e-6


@dataclass(frozen=True)
class Estimate:
    """`shots` are those that a provider bills: copies that run side by side share one."""

    circuits: int = 0
    shots: int = 0
    jobs: int = 0
    seconds: float = 0.0

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(*(own + more for own, more in zip(astuple(self), astuple(other), strict=True)))

    def __mul__(self, times: int) -> "Estimate":
        return Estimate(*(own * times for own in astuple(self)))


class Task(NamedTuple):
    """An experiment's circuits in one basis and at one noise factor. Their rows count in C order."""

    experiment: Experiment
    circuit: Circuit
    route: Route
    noise_factor: int

    @property
    def n_rows(self) -> int:
        return math.prod(self.experiment.shape)

    def angles(self, rows: NDArray) -> NDArray:
        shape = self.experiment.shape or (1,)
        index = np.unravel_index(rows, shape)
        blocks = (np.broadcast_to(block, (*shape, block.shape[-1]))[index] for block in self.experiment.angles)
        return gate_angles(self.circuit, np.hstack([np.zeros((len(rows), 0)), *blocks]))


class Part(NamedTuple):
    """The rows of one task that a job holds, `copies` of them in each run."""

    task: int
    rows: Sequence[int]
    copies: int

    @property
    def n_runs(self) -> int:
        return math.ceil(len(self.rows) / self.copies)


@dataclass(frozen=True)
class Planner:
    """The fields are the arguments of `Qiskit`."""

    device: Device
    shots: int = 4096
    max_circuits: int = 300
    pack: bool = True
    mitigate_readout: bool = False
    noise_factors: tuple[int, ...] = (1,)

    def __post_init__(self) -> None:
        runs = 1 + self.n_calibrations  # that a job must have room for
        limits = {"shots": (1, MAX_JOB_SHOTS // runs), "max_circuits": (runs, MAX_JOB_SHOTS)}
        for name, (least, most) in limits.items():
            if not (isinstance(count := getattr(self, name), Integral) and least <= int(count) <= most):
                raise ValueError(f"{name} must be a whole number from {least} to {most:,}, but got {count!r}.")
            object.__setattr__(self, name, int(count))
        factors = self.noise_factors
        are_odd = all(isinstance(factor, Integral) and factor > 0 and factor % 2 for factor in factors)
        if not (are_odd and 1 in factors and len(set(factors)) == len(factors)):
            raise ValueError(f"noise_factors are 1 and other distinct odd numbers, such as (1, 3), but got {factors}.")

    @property
    def n_calibrations(self) -> int:
        """The extra runs of each part. Every job calibrates its own readout, so that drift does not matter."""
        return 2 * self.mitigate_readout

    def tasks(self, experiments: Iterable[Experiment]) -> list[Task]:
        """By experiment, noise factor and basis. A circuit that does not fit the device is refused here."""
        return [
            Task(experiment, circuit, self.device.route(circuit, experiment.measured), factor)
            for experiment in experiments
            for factor in self.noise_factors
            for circuit in map(experiment.in_basis, experiment.bases)
        ]

    def copies(self, task: Task, n_rows: int) -> int:
        return even_copies(n_rows, len(task.route.regions)) if self.pack and n_rows > 1 else 1

    def jobs(self, tasks: Sequence[Task], rows: Iterable[Sequence[int]]) -> Iterator[list[Part]]:
        """As few jobs as hold these `rows` of each task."""
        capacity = min(self.max_circuits, MAX_JOB_SHOTS // self.shots)
        job, room = list[Part](), capacity
        for number, (task, left) in enumerate(zip(tasks, rows, strict=True)):
            copies = self.copies(task, len(left))
            while len(left):
                if room <= self.n_calibrations:
                    yield job
                    job, room = [], capacity
                size = (room - self.n_calibrations) * copies
                job.append(Part(number, left[:size], copies))
                left, room = left[size:], room - job[-1].n_runs - self.n_calibrations
        if job:
            yield job

    def pubs(self, task: Task, part: Part) -> list[Any]:
        """What a sampler takes for a part: its runs, and then its calibrations. Spare copies repeat earlier rows."""
        circuit = task.route.built(part.copies, task.noise_factor)
        if circuit.num_parameters:
            angles = task.angles(np.resize(part.rows, part.n_runs * part.copies)).reshape(part.n_runs, -1)
            pubs: list[Any] = [(circuit, angles[:, [parameter.index for parameter in circuit.parameters]])]
        else:  # Aer would run one circuit for all rows of an empty array
            pubs = [(circuit, None)] * part.n_runs
        return pubs + [(own, None) for own in (task.route.calibrations(part.copies) if self.mitigate_readout else [])]

    def price(self, tasks: Sequence[Task], job: list[Part]) -> Estimate:
        total = Estimate(jobs=1, seconds=_JOB_SECONDS)
        for part in job:
            task, shots = tasks[part.task], (part.n_runs + self.n_calibrations) * self.shots
            length = max(task.route.seconds * task.noise_factor, _LEAST_CIRCUIT_SECONDS)
            total += Estimate(len(part.rows), shots, 0, shots * (_DELAY_SECONDS + length))
        return total

    def estimate(self, rounds: Iterable[tuple[int, Sequence[Experiment]]]) -> Estimate:
        """For rounds of experiments, each with how often it runs. Only the shapes of their angles are read."""
        total = Estimate()
        for times, experiments in rounds:
            tasks = self.tasks(experiments)
            for job in self.jobs(tasks, [range(task.n_rows) for task in tasks]):
                total += self.price(tasks, job) * times
        return total
