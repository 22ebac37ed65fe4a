"""Measurements on a Qiskit sampler."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Literal

import numpy as np

from ketformer.backends.backend import Gradient, Workload
from ketformer.backends.hardware import samplers
from ketformer.backends.hardware.connection import Connection
from ketformer.backends.hardware.device import Device
from ketformer.backends.hardware.operation import OnSampler
from ketformer.backends.hardware.plan import Estimate, Planner
from ketformer.backends.hardware.program import program_for
from ketformer.backends.hardware.translation import import_extra
from ketformer.backends.hardware.usage import Usage
from ketformer.backends.lowering import Lowering, OverlapMethod, check_overlap_test


class Qiskit(Lowering):
    """Runs the real circuits on any `SamplerV2`: Aer, a fake device or hardware.

    Args:
        sampler: is shared by copies of this backend, and never saved in a model file.
        shots: repeats of each circuit, those lost to post-selection included.
        max_shots: a call that would be billed for more is refused before its first job. The default is a million,
            or no limit on a local simulator.
        gradient: "spsa" estimates it from two predictions of a batch. "parameter-shift" is exact but for shot noise,
            and takes two more circuits for each trained rotation of each circuit.
        pack: run small circuits side by side on one chip. By default it does, except on a local simulator.
        mitigate_readout: measure each qubit's readout errors in every job, and invert them.
        noise_factors: for zero-noise extrapolation, such as (1, 3). Each circuit runs with its two-qubit gates repeated
            so many times.
        target: the Qiskit backend or `Target` to transpile for; by default, the sampler's own.
        transpile_options: arguments of `qiskit.transpile`, such as `optimization_level` or `initial_layout`.
        overlap_test: "inverse" undoes one state's circuit on the other state, and "swap" is the paper's SWAP test.
        max_circuits: the most circuits in one job. Those that run side by side count as one.
    """

    executor: OnSampler

    submits_jobs: ClassVar[bool] = True

    def __init__(
        self,
        sampler: Any,
        shots: int = Planner.shots,
        *,
        max_shots: float | None = None,
        gradient: Literal["spsa", "parameter-shift"] = "spsa",
        pack: bool | None = None,
        mitigate_readout: bool = False,
        noise_factors: Sequence[int] = (1,),
        target: Any = None,
        transpile_options: Mapping[str, Any] | None = None,
        overlap_test: OverlapMethod = "inverse",
        max_circuits: int = Planner.max_circuits,
    ) -> None:
        if not isinstance(sampler, import_extra("qiskit.primitives").BaseSamplerV2):
            raise TypeError(
                f"Expected a Qiskit SamplerV2, such as qiskit_aer.primitives.SamplerV2(), but got {sampler!r}."
            )
        if gradient not in ("spsa", "parameter-shift"):
            raise ValueError(f"gradient must be 'spsa' or 'parameter-shift', but got {gradient!r}.")
        check_overlap_test(overlap_test)
        chip = samplers.device_of(sampler) if target is None else target
        device = Device(chip, getattr(chip, "name", None) or type(sampler).__name__, transpile_options)
        packs = not samplers.is_local(sampler) if pack is None else bool(pack)  # a simulator pays for every qubit
        planner = Planner(device, shots, max_circuits, packs, bool(mitigate_readout), tuple(noise_factors))
        self.executor = OnSampler(planner.shots, Connection(sampler, planner, max_shots), gradient != "spsa")
        self.overlap_test = overlap_test

    def __repr__(self) -> str:
        """With the settings that change results, since a checkpoint recognises its backend by this."""
        planner = self.connection.planner
        return (
            f"Qiskit({planner.device.name}, shots={self.shots}, overlap_test={self.overlap_test!r}, "
            f"gradient={self.gradient!r}, mitigate_readout={planner.mitigate_readout}, "
            f"noise_factors={planner.noise_factors})"
        )

    @property
    def connection(self) -> Connection:
        assert self.executor.connection is not None
        return self.executor.connection

    @property
    def sampler(self) -> Any:
        return self.connection.sampler

    @property
    def shots(self) -> int:
        return self.connection.planner.shots

    @property
    def usage(self) -> Usage:
        """The jobs, circuits and shots sent so far, and the shots that were kept."""
        return self.connection.usage

    @property
    def differentiable(self) -> bool:
        return self.executor.shifts_parameters

    @property
    def gradient(self) -> Gradient:
        return "parameter-shift" if self.differentiable else "spsa"

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """It is one call: checked against `max_shots` as a whole, and resumed as a whole after a failure."""
        program = program_for(function, *arguments)
        if self.connection.in_call:
            return program(*arguments)
        estimate = self.connection.planner.estimate(program.rounds)
        with self.connection.call(estimate, (arguments, np.array(estimate.circuits))):  # `attention` is another call
            return program(*arguments)

    def spending(self, workloads: Iterable[Workload], identity: Any) -> AbstractContextManager:
        planner = self.connection.planner
        each = (planner.estimate(program_for(own.function, *own.arguments).rounds) * own.times for own in workloads)
        return self.connection.call(sum(each, Estimate()), identity, bar=False)

    def keeping_seed(self, seed: int, name: str) -> AbstractContextManager[int]:
        return self.connection.keeping_seed(seed, name)
