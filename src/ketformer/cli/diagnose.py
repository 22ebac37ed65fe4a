import json
from pathlib import Path
from typing import Annotated, Any

import typer

import ketformer as kf
from ketformer.cli import options
from ketformer.cli.samples import first_samples
from ketformer.estimators.registry import MODELS


def _parse_scan(assignments: list[str] | None) -> dict[str, list[Any]] | None:
    scan = options.parse_settings(assignments or [], "--scan")
    return {name: list(values) if isinstance(values, tuple) else [values] for name, values in scan.items()} or None


def diagnose(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A name from `ketformer models`, a model file, or a .qasm file.")
    ],
    data: Annotated[
        str | None, typer.Option(metavar="NAME_OR_PATH", help="The samples. For a model's name, digits by default.")
    ] = None,
    task: options.Task = None,
    label: options.Label = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    classes: options.Classes = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting of the named model. Repeatable.")
    ] = None,
    scan: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=2,4,6", help="Scan this setting, in place of the qubits and depth. Repeatable."),
    ] = None,
    draws: Annotated[int, typer.Option(min=10, metavar="N", help="Draw N sets of random weights.")] = 1000,
    samples: Annotated[int, typer.Option(min=1, metavar="N", help="The Fisher information uses N samples.")] = 100,
    seed: options.Seed = 0,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Plot into this new or empty folder.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure gradient variance, expressibility, entanglement and the effective dimension."""
    from ketformer.estimators.named import estimator_named
    from ketformer.interop.folder import check_unused

    if out is not None:
        check_unused(out)
    scanned, X, y = _parse_scan(scan), None, None
    if model.lower() in MODELS or not Path(model).is_file():
        estimator_named(model)  # a wrong name need not wait for the data
        columns: dict[str, Any] = {"label": label, "ignore": ignore or (), "categorical": categorical or ()}
        dataset = kf.load_dataset(
            data or "digits", task=task, classes=options.parse_classes(classes), random_state=seed, **columns
        )
        subject = estimator_named(model, dataset.task)().set_params(**options.parse_settings(settings or []))
        X, y = dataset.x_train, dataset.y_train
    elif task or label or ignore or categorical or classes or settings:
        raise ValueError("--task, --label, --ignore, --categorical, --classes and --set go with a model's name only.")
    elif Path(model).suffix.lower() == ".qasm":
        if data is not None:
            raise ValueError("A circuit's file takes no --data: its features are drawn at random.")
        subject = kf.circuit.from_qasm(Path(model).read_text(encoding="utf-8-sig"))
    elif data is None:
        raise ValueError("A model file is diagnosed on samples: pass --data.")
    else:
        subject = kf.load(model)
        X = first_samples(data, subject, max(draws, samples))[0]
    diagnosis = kf.diagnose(subject, X, y, scan=scanned, n_draws=draws, n_samples=samples, random_state=seed)
    print(json.dumps(diagnosis.to_dict()) if as_json else diagnosis)
    if out is not None:
        diagnosis.save(out)
