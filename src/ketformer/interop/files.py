"""Export a model's circuits as files, with a manifest of how their results combine. docs/hardware.md describes it."""

import json
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from ketformer.backends.lowering.recorder import Scoring, Transcript
from ketformer.interop import photonic
from ketformer.interop.folder import check_unused, write_folder
from ketformer.interop.qasm import to_qasm
from ketformer.interop.transcripts import model_inputs, module_of, require_circuits, runs, transcribe
from ketformer.nn import OnWords
from ketformer.tasks import Regression

FORMAT, FORMAT_VERSION = "ketformer-export", 1
MANIFEST, SCRIPT = "manifest.json", "piquasso_score.py"

_QUBIT_NOTES = {
    "order": "Steps run in order. Angles that depend on earlier steps' results, such as an LCU's, are simulated: "
    "they come from exact results. A run with measured results needs ketformer's Qiskit backend.",
    "bits": "Read the register c as a number, with c[0] the lowest bit. Keep a shot if its highest post_selected_bits "
    "bits are 0. P(k) is the share of kept shots that read k, and `expected` lists the share of all shots.",
}
_LCU_NOTE = (
    "Sums of sums of states are folded into one LCU. If inner sum j gives state i the weight a[j][i], the outer sum "
    "has the weights b, and the Hadamard tests give the states' Gram matrix G, then the LCU gives state i the sum over "
    "j of b[j] a[j][i] / sqrt(a[j] G a[j])."
)
_RESULTS = {
    "inverse_test": "The overlap of the pair at the index's last two places is sqrt(P(0)). "
    "`expected` lumps all other readings together.",
    "swap_test": "The overlap of the pair at the index's last two places is sqrt(max(0, P(0) - P(1))). If only some "
    "wires are swapped, P(0) - P(1) is the trace of their states' product. Any lower bits are what the ket's other "
    "wires and then the bra's read, and they split that trace.",
    "hadamard_test": "As shares of all shots, P(0) - P(1) is the real part of an inner product in basis X, and the "
    "imaginary part in Y. The index's last place counts pairs row by row: for a Gram matrix, those above the diagonal.",
    "measurement": "P(k) is the probability of outcome k in this basis. For one qubit, the expectation is P(0) - P(1).",
}
_PHOTONIC_RESULT = (
    f"`python {SCRIPT} FILE` prints each query's probability of no click with each key. Divided by its sum, a row is "
    "that query's attention. The tokens are simulated: they come from the classical layers, with exact scores."
)


def _notes(transcript: Transcript) -> dict[str, str]:
    """A Hadamard test before a post-selected step is the sign of a folded LCU."""
    steps = transcript.experiments
    is_folded = any(step.kind == "hadamard_test" for step in steps) and any(step.ancillas for step in steps)
    return (_QUBIT_NOTES if steps else {}) | ({"lcu": _LCU_NOTE} if is_folded else {})


def _expected(model: Any, outputs: Any) -> dict[str, Any]:
    """A bare module has no task. Its outputs count as log-probabilities if they are normalised."""
    task, probabilities, values = getattr(model, "task_", None), None, None
    if isinstance(task, Regression):
        values = task.answers(outputs).tolist()
    elif task is not None:
        probabilities = task.answers(outputs).tolist()
    elif np.allclose(np.logaddexp.reduce(outputs, -1), 0, atol=1e-4):
        probabilities = np.exp(outputs).tolist()
    return {
        "task": task and task.name,
        "classes": model.classes_.tolist() if hasattr(model, "classes_") else None,
        "expected_outputs": outputs.tolist(),
        "expected_probabilities": probabilities,
        "expected_values": values,
    }


def _readout_rule(module: Any) -> str | None:
    """A module's `readout` may say how the last step gives the outputs."""
    readout: Any = getattr(module.model if isinstance(module, OnWords) else module, "readout", None)
    return readout.rule() if hasattr(readout, "rule") else None


def _qubit_files(transcript: Transcript, steps: list[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    for experiment, shares in zip(transcript.experiments, transcript.shares, strict=True):
        entries = []
        for run in runs(experiment):
            name = "-".join(map(str, [len(steps), experiment.kind, run.basis, *run.index])) + ".qasm"
            expected = shares[experiment.bases.index(run.basis), :, *run.index].clip(0).tolist()
            entries.append({"file": name, "basis": run.basis, "index": run.index, "expected": expected})
            yield name, to_qasm(run.circuit, experiment.measured, run.angles.tolist())
        steps.append(
            {
                "kind": experiment.kind,
                "result": _RESULTS[experiment.kind],
                "shape": experiment.shape,
                "qubits": experiment.circuit.n_qubits,
                "post_selected_bits": len(experiment.ancillas),
                "circuits": entries,
            }
        )


def _photonic_files(scoring: Scoring, steps: list[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    leading, entries = scoring.shape[:-2], []
    heads = np.broadcast_to(np.arange(scoring.circuit.gain.size).reshape(scoring.circuit.gain.shape), leading)
    tokens = [np.broadcast_to(part, (*leading, *part.shape[-2:])) for part in (scoring.queries, scoring.keys)]
    for head, index in enumerate(np.ndindex(scoring.circuit.gain.shape)):
        name = f"{len(steps)}-scores-{head}.json"
        entries.append({"file": name, "head": head})
        yield name, photonic.circuit_json(scoring.circuit.pick(*index), *(part[heads == head] for part in tokens))
    steps.append({"kind": "no_click", "result": _PHOTONIC_RESULT, "shape": scoring.shape, "circuits": entries})


def export(model: Any, X: Any, folder: str | os.PathLike) -> dict[str, Any]:
    """Write the circuits that predict `X` to a new or empty folder, and return the manifest.

    Qubit circuits are OpenQASM 3, and photonic ones are JSON, with a Piquasso program that runs them.

    Args:
        model: a fitted estimator, or a module, whose `X` is then tokens.
    """
    check_unused(folder)
    transcript = transcribe(model, model_inputs(model, X))
    require_circuits(model, transcript)
    steps = list[dict[str, Any]]()
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "model": type(model).__name__,
        **_expected(model, transcript.answer),
        "notes": _notes(transcript),
        "readout": _readout_rule(module_of(model)),
        "steps": steps,
    }

    def files() -> Iterator[tuple[str, str]]:
        yield from _qubit_files(transcript, steps)
        for scoring in transcript.scorings:
            yield from _photonic_files(scoring, steps)
        if transcript.scorings:
            yield SCRIPT, photonic.piquasso_script()
        yield MANIFEST, json.dumps(manifest, indent=1, default=str)

    write_folder(folder, ((name, text.encode()) for name, text in files()))
    return manifest
