"""A model's circuits as Qiskit objects."""

from typing import TYPE_CHECKING, Any

from ketformer.backends.hardware.translation import import_extra, to_qiskit
from ketformer.backends.lowering import Experiment
from ketformer.interop.transcripts import BoundCircuit, model_inputs, require_circuits, runs, transcribe

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def as_qiskit(experiment: Experiment, run: BoundCircuit) -> "QuantumCircuit":
    circuit = to_qiskit(run.circuit, experiment.measured, run.angles.tolist())
    circuit.name = "_".join([experiment.kind, run.basis, *map(str, run.index)])
    circuit.metadata = {
        "kind": experiment.kind,
        "basis": run.basis,
        "index": list(run.index),
        "post_selected_bits": len(experiment.ancillas),
    }
    return circuit


def circuits(model: Any, X: Any) -> "list[QuantumCircuit]":
    """The circuits that predict `X`, with their measurements, in the order they run.

    The angles of an LCU depend on what earlier circuits measure, and here they come from exact simulation.

    Args:
        model: a fitted estimator, or a module, whose `X` is then tokens.
    """
    import_extra()
    transcript = transcribe(model, model_inputs(model, X))
    require_circuits(model, transcript)
    if transcript.scorings:
        raise ValueError(
            "This model is photonic, so it has no qubit circuits. ketformer.interop.export writes its programs."
        )
    return [as_qiskit(experiment, run) for experiment in transcript.experiments for run in runs(experiment)]
