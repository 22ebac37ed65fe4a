import io
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from ketformer.cli.options import ModelFile
from ketformer.cli.samples import DATA_HELP, Count, OverlapTest, first_samples, load_model

_DRAWN_SAMPLES = 6


def _figures(estimator: Any, samples: Any, transcript: Any, data: str | None) -> Iterator[tuple[str, Any]]:
    import numpy as np

    from ketformer.data.class_names import CLASS_NAMES
    from ketformer.interop import drawings, photonic

    yield "training", drawings.draw_history(estimator.history_)
    if samples is None:
        print("Attention maps need --data.", file=sys.stderr)
    elif hasattr(estimator.model_, "attention"):
        yield "attention", drawings.draw_attention(estimator, samples[:_DRAWN_SAMPLES], CLASS_NAMES.get(data or ""))
    for step, scoring in enumerate(transcript.scorings):
        for head, index in enumerate(np.ndindex(scoring.circuit.gain.shape)):
            yield f"mesh-{step}-{head}", photonic.draw_mesh(scoring.circuit.pick(*index))
    for step, experiment in enumerate(transcript.experiments):
        yield f"circuit-{step}-{experiment.kind}", drawings.draw_circuit(experiment)


def _as_png(figure: Any) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=110, bbox_inches="tight")
    return content.getvalue()


def _fake_device(name: str) -> Any:
    """One of the calibration snapshots that come with qiskit-ibm-runtime. No account is read."""
    from ketformer.backends.hardware.translation import import_extra

    provider = import_extra("qiskit_ibm_runtime.fake_provider")
    known = {own.backend_name: own for own in vars(provider).values() if getattr(own, "backend_name", None)}
    for backend_name, own in known.items():
        if name.lower() in (backend_name, own.__name__.lower()):
            return own()
    raise ValueError(
        f"Unknown device {name!r}. For a real one, call kf.cost(model, X, device=...) in Python. "
        f"The fake devices are: {', '.join(sorted(known))}."
    )


def _print_table(rows: dict[str, Any]) -> None:
    for name, value in rows.items():
        if value is not None:
            text = f"{value:.3g}" if isinstance(value, float) else f"{value:,}" if type(value) is int else value
            print(f"  {name.replace('_', ' '):<28}{text}")


def _print_cost(cost: dict[str, Any], title: str) -> None:
    print(title)
    verdict, seconds = cost.pop("verdict"), cost.pop("qpu_seconds")
    _print_table(cost | {"estimated_minutes": seconds and f"{seconds / 60:,.1f}"})
    if verdict:
        print(verdict)


def inspect(
    model_file: ModelFile,
    data: Annotated[str | None, typer.Option("--data", metavar="DATA", help=DATA_HELP)] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Draw into this new or empty folder.")] = None,
    count: Count = 64,
    error: Annotated[float, typer.Option(help="The standard error to allow in each measured probability.")] = 0.01,
    shots: Annotated[int | None, typer.Option(min=1, help="For each circuit, in place of --error.")] = None,
    device: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Route for a fake IBM device, such as fake_kingston, and estimate minutes."),
    ] = None,
    overlap_test: OverlapTest = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Print a model's sizes and hardware cost. With --out, draw its circuits, attention maps and training curves."""
    import jax
    import numpy as np

    from ketformer.interop.costs import cost_of_inputs
    from ketformer.interop.folder import check_unused, write_folder
    from ketformer.interop.transcripts import model_inputs, predicted_inputs, transcribe

    if out is not None:
        check_unused(out)
    chip = None if device is None else _fake_device(device)
    estimator = load_model(model_file, overlap_test)
    samples = None if data is None else first_samples(data, estimator, count)[0]
    blank = np.zeros((1, *estimator.tokenizer_.token_shape), estimator.dtype)  # the mean sample, once it is centred
    if estimator.sample_shape_ == ():
        blank = model_inputs(estimator, [""])
    inputs = blank if samples is None else predicted_inputs(estimator, samples)
    transcript = transcribe(estimator, inputs[:1])
    cost = None
    if transcript.experiments or transcript.scorings:
        cost = asdict(cost_of_inputs(estimator, inputs, error, shots, chip))
        if samples is None:  # a blank sample says nothing of accuracy
            cost["shots_for_accuracy"] = None
    summary = {
        "model": type(estimator).__name__,
        "task": estimator.task_.name,
        "classes": estimator.classes_.tolist() if hasattr(estimator, "classes_") else None,
        "sample_shape": estimator.sample_shape_,
        "columns": estimator.feature_names_in_.tolist() if hasattr(estimator, "feature_names_in_") else None,
        **estimator.sizes_,
        "parameters": sum(leaf.size for leaf in jax.tree.leaves(estimator.model_)),
        "epochs": estimator.history_.epochs,
    }
    if as_json:
        print(json.dumps(summary | {"cost": cost}, default=str))
    else:
        print(summary.pop("model"))
        _print_table(summary)
        measured_on = (
            "tokens that are all zero (--data measures it on samples)" if data is None else f"{len(inputs)} samples"
        )
        if cost is None:
            print("This model is classical: it runs no circuits.")
        else:
            title = "Hardware cost" if chip is None else f"Cost on {chip.name}"
            _print_cost(cost, f"{title}, for {measured_on}")
    if out is None:
        print("Add --out DIR to draw its circuits, attention maps and training curves.", file=sys.stderr)
    else:
        figures = _figures(estimator, samples, transcript, data)
        write_folder(out, ((f"{name}.png", _as_png(figure)) for name, figure in figures))
        print(f"The drawings are in {out}.", file=sys.stderr)
