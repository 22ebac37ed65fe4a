"""What predictions cost on one device, from the plan that the Qiskit backend would follow."""

import math
from bisect import bisect_left
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from ketformer.backends import EXACT, Noisy, Qiskit
from ketformer.backends.hardware.device import Device
from ketformer.backends.hardware.operation import OnSampler
from ketformer.backends.hardware.plan import MAX_JOB_SHOTS, Planner
from ketformer.backends.hardware.probe import Probe
from ketformer.backends.hardware.program import program_for
from ketformer.backends.lowering import Lowering
from ketformer.interop.transcripts import module_of, overlap_test_of, precision_of
from ketformer.tasks import Regression
from ketformer.training import in_chunks, outputs

_LETHAL_FIDELITY, _SAFE_FIDELITY = 0.2, 0.8
_SHOTS = 2 ** np.arange(4, 25)
_N_TRIALS = 1024  # predictions at each number of shots: of the first samples, repeated if there are too few
_TOLERANCE = 0.01


def _planner(model: Any, device: Any, shots: int) -> Planner:
    """With the mitigation and transpiler options of the model's own Qiskit backend, if it has one."""
    name = getattr(device, "name", "the device")
    if not isinstance(backend := getattr(model, "backend", None), Qiskit):
        return Planner(Device(device, name), shots)
    own = backend.connection.planner
    packs = own.pack or backend.connection.is_local
    return replace(own, device=Device(device, name, own.device.options), shots=shots, pack=packs)


def _verdict(fidelity: float, name: str) -> str:
    fact = f"{fidelity:.0%} of the shots of its noisiest circuit are free of errors"
    if fidelity < _LETHAL_FIDELITY:
        return f"This model cannot survive {name}: only {fact}. Use a shallower one, such as compact-eqsam."
    if fidelity < _SAFE_FIDELITY:
        return f"This model is at risk on {name}: {fact}. Train and score it under Noisy.from_device first."
    return f"This model can run on {name}: {fact}. Train it under Noisy.from_device."


def _damage(task: Any, exact: NDArray, sampled: NDArray) -> float:
    """A bound on the accuracy that shots cost, without labels. For a regressor, the variance that they add."""
    if isinstance(task, Regression):  # its outputs are in units of the targets' standard deviation
        return float(np.mean((sampled - exact) ** 2))
    if task is None:
        return float(np.mean(sampled.argmax(-1) != exact.argmax(-1)))
    return float(np.mean(task.decoded(sampled) != task.decoded(exact)))


def _shots_for_accuracy(model: Any, inputs: Any) -> int | None:
    module, task = module_of(model), getattr(model, "task_", None)
    trials = jax.tree.map(lambda array: array[np.arange(_N_TRIALS) % len(array)], inputs)
    exact = in_chunks(outputs, module, trials, EXACT)

    def is_enough(shots: int) -> bool:
        sampled = in_chunks(outputs, module, trials, Noisy(shots=shots, overlap_test=overlap_test_of(model)))
        return _damage(task, exact, sampled) <= _TOLERANCE

    first = bisect_left(_SHOTS.tolist(), True, key=is_enough)
    return int(_SHOTS[first]) if first < len(_SHOTS) else None


def on_device(model: Any, inputs: Any, device: Any, shots: int) -> dict[str, Any]:
    """The fields of `Cost` that a device sets."""
    repeats = math.ceil(shots / (MAX_JOB_SHOTS // 3))  # so many shots that a circuit and its calibrations fill a job
    planner = _planner(model, device, math.ceil(shots / repeats))
    with precision_of(model):
        traced = Lowering(OnSampler(planner.shots), overlap_test_of(model))
        rounds = program_for(outputs, module_of(model), inputs, traced).rounds
        estimate = planner.estimate(rounds) * repeats + Probe(planner).estimate
        enough = _shots_for_accuracy(model, inputs)
    tasks = planner.tasks(experiment for _, experiments in rounds for experiment in experiments)
    routes = [(task.route, planner.copies(task, task.n_rows)) for task in tasks]
    fidelity = min(route.fidelity(copies) for route, copies in routes)
    counted = [route.operations for route, _ in routes]
    return {
        "qubits": max(len({qubit for _, qubits in own for qubit in qubits}) for own in counted),
        "two_qubit_gates": max(sum(n for (_, qubits), n in own.items() if len(qubits) == 2) for own in counted),
        "depth": max(route.circuit.depth(lambda step: step.name not in ("measure", "barrier")) for route, _ in routes),
        "jobs": estimate.jobs,
        "billed_shots": estimate.shots,
        "qpu_seconds": estimate.seconds,
        "side_by_side": max(copies for _, copies in routes),
        "fidelity": fidelity,
        "shots_for_accuracy": enough,
        "verdict": _verdict(fidelity, planner.device.name),
    }
