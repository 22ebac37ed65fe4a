from pathlib import Path
from typing import Annotated, Any

import typer

import ketformer as kf
from ketformer.cli import options
from ketformer.cli.report import conclude

_DEFAULT_BUDGET = 8
_BESIDE_A_FILE = ("study", "out", "jobs", "scheduler", "keep_models")


def _model(text: str, noise: dict[str, Any]) -> dict[str, Any]:
    name, _, own = text.partition(":")
    return {"name": name, "settings": options.parse_settings(own.split(",") if own else [], "MODEL:"), "noise": noise}


def _tasks(names: list[str], **shared: Any) -> list[Any]:
    """Tables and figures call a file by its name, without its folders, unless two files have the same name."""
    from ketformer.studies import Task

    tasks, short = [Task(name, **shared) for name in names], [Path(name).name or name for name in names]
    for task, name, own in zip(tasks, names, short, strict=True):
        task.label = task.label.replace(name, own, 1) if short.count(own) == 1 else task.label
    return tasks


def _sweeps(texts: list[str]) -> dict[str, list[Any]]:
    sweeps: dict[str, list[Any]] = {}
    for text in texts:
        name, _, values = text.partition("=")
        if not values:
            raise ValueError(f"--sweep takes a name and its values, such as n_qubits=2,4,6, but got {text!r}.")
        for each in values.split(","):
            setting, value = options.parse_settings([f"{name}={each}"], "--sweep").popitem()
            sweeps.setdefault(setting, []).append(value)
    return sweeps


def compare(
    context: typer.Context,
    out: options.StudyFolder,
    models: Annotated[
        list[str] | None, typer.Argument(metavar="MODEL...", help="Such as eqsam, or eqsam:n_memories=2,n_layers=1.")
    ] = None,
    data: Annotated[
        list[str] | None, typer.Option(metavar="NAME_OR_PATH", help="digits by default. Repeatable.")
    ] = None,
    task: options.Task = None,
    label: options.Label = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    classes: options.Classes = None,
    train_per_class: options.TrainPerClass = None,
    test_per_class: options.TestPerClass = None,
    seeds: options.Seeds = None,
    folds: Annotated[
        int | None,
        typer.Option(min=1, metavar="K", help="Cross-validate each seed. Small data with no official split gets 5."),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For verdicts and tuning: accuracy, balanced_accuracy, auc, r2 and others."),
    ] = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B,C", help="Vary a setting, a noise or train_size. Repeatable."),
    ] = None,
    epochs: options.Epochs = None,
    settings: options.SharedSettings = None,
    noise: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Shots or noise, such as shots=1000. Repeatable.")
    ] = None,
    tune: Annotated[bool, typer.Option("--tune", help="Tune every model and baseline on training data.")] = False,
    budget: Annotated[
        int | None, typer.Option(min=2, metavar="N", help=f"Tune with N candidates each, and not {_DEFAULT_BUDGET}.")
    ] = None,
    controls: Annotated[
        bool, typer.Option("--ablations", "--controls", help="Add each model's ablations and its classical twin.")
    ] = False,
    validation: options.Validation = False,
    raw_baselines: Annotated[
        bool, typer.Option(help="Add gradient boosting, a small CNN or TF-IDF on the raw data.")
    ] = True,
    keep_models: Annotated[bool, typer.Option("--keep-models", help="Write the trained models to DIR/models.")] = False,
    study: Annotated[Path | None, typer.Option(metavar="FILE", help="Read the whole study from a TOML file.")] = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Compare models with each other and with classical baselines, on the same splits."""
    if study is not None:
        given = context.params | {"raw_baselines": not raw_baselines}
        if any(value for name, value in given.items() if name not in _BESIDE_A_FILE):
            raise ValueError(
                "--study states the whole study, so only --out, --jobs, --scheduler and --keep-models go with it."
            )
        grid = kf.Study.from_toml(study)
    elif not models:
        raise ValueError("Name at least one model, as in `ketformer compare eqsam --out DIR`, or give --study FILE.")
    else:
        draw = {"train_per_class": train_per_class, "test_per_class": test_per_class}
        columns = {"label_column": label, "ignore": ignore, "categorical": categorical, "task": task}
        grid = kf.Study(
            [_model(text, options.parse_settings(noise or [], "--noise")) for text in models],
            _tasks(data or ["digits"], classes=options.parse_classes(classes), **draw, **columns),
            settings=({} if epochs is None else {"epochs": epochs}) | options.parse_settings(settings or []),
            tune=budget or (_DEFAULT_BUDGET if tune else 0),
            controls=controls,
            validation=validation,
            seeds=seeds or kf.Study.seeds,
            folds=folds,
            metric=metric,
            sweep=_sweeps(sweep or []),
            raw_baselines=raw_baselines,
        )
    conclude(kf.compare(grid, out=out, jobs=jobs, scheduler=scheduler, keep_models=keep_models))
