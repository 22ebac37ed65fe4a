import json
import math
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

import ketformer as kf
from ketformer.cli import options


def _scores(estimator: Any, split: str, samples: Any, labels: Any) -> dict[str, float | None]:
    """JSON has no NaN, so a metric that these labels leave undefined is None."""
    measured = estimator.task_.measure(labels, estimator.answers(samples))
    return {f"{split}_{name}": None if math.isnan(value) else value for name, value in measured.items()}


def _majority_rate(task: Any, dataset: Any) -> float:
    """The test accuracy of always answering with the commonest training class, or each label's commonest value."""
    import numpy as np

    train, test = task.truth(dataset.y_train), task.truth(dataset.y_test)
    return float(np.mean(test == (np.bincount(train).argmax() if train.ndim == 1 else train.mean(0) > 0.5)))


def _print_scores(result: dict[str, Any], metrics: dict[str, Any]) -> None:
    def shown(split: str, name: str) -> str:
        value = result[f"{split}_{name}"]
        return "undefined" if value is None else f"{value:.2%}" if metrics[name].in_percent else f"{value:.4g}"

    headline, *others = metrics
    print(f"train {metrics[headline].label} {shown('train', headline)} on {result['n_train']:,} samples")
    source = ", held out since the data has no test split" if result["held_out"] else ""
    print(f"test {metrics[headline].label}  {shown('test', headline)} on {result['n_test']:,} samples{source}")
    if "test_majority_rate" in result:
        print(f"  always answering with the majority class scores {result['test_majority_rate']:.2%}")
    print("  " + ", ".join(f"{metrics[name].label} {shown('test', name)}" for name in others))


def train(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A name from `ketformer models`.")],
    data: Annotated[
        str, typer.Option(metavar="NAME_OR_PATH", help="Your own file or folder, or digits, mnist, cifar10, ...")
    ] = "digits",
    task: options.Task = None,
    label: options.Label = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    classes: options.Classes = None,
    train_per_class: options.TrainPerClass = None,
    test_per_class: options.TestPerClass = None,
    epochs: options.Epochs = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting of the estimator. Repeatable.")
    ] = None,
    seed: options.Seed = 0,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the trained model here.")] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the run here, and resume from it if it exists.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")] = False,
) -> None:
    """Train a model, and score its last epoch on the test split."""
    from ketformer.data.atomic import check_writable
    from ketformer.data.datasets import own_path
    from ketformer.data.refusals import naming
    from ketformer.estimators.named import estimator_named

    if out is not None:
        check_writable(out)
        if out.exists() and (path := own_path(data)) and out.samefile(path):
            raise ValueError(f"--out {out} would overwrite the data.")
    chosen = {"epochs": epochs, "random_state": seed, "verbose": True, "checkpoint": checkpoint}
    chosen |= options.parse_settings(settings or [])
    estimator_named(model)  # a wrong name need not wait for the data
    dataset = kf.load_dataset(
        data,
        task=task,
        label=label,
        ignore=ignore or (),
        categorical=categorical or (),
        classes=options.parse_classes(classes),
        train_per_class=train_per_class,
        test_per_class=test_per_class,
        random_state=seed,
    )
    if len(dataset.y_test) == 0:
        raise ValueError(f"{dataset.name} has no test samples of these classes.")
    estimator = estimator_named(model, dataset.task)()
    if unknown := sorted(chosen.keys() - (known := estimator.get_params().keys())):
        raise ValueError(f"{model} has no setting {unknown[0]!r}. Its settings are: {', '.join(known)}.")
    began = time.perf_counter()
    with naming(dataset.name) if own_path(data) else nullcontext():
        estimator.set_params(**chosen).fit(dataset.x_train, dataset.y_train)
    seconds = time.perf_counter() - began
    if out is not None:
        estimator.label_column_, estimator.text_column_ = dataset.label_column, dataset.text_column
        estimator.save(out)
    result = {
        "model": model.lower(),
        "dataset": dataset.name,
        "task": dataset.task,
        "reading": estimator.reading_,
        **estimator.sizes_,
        "seed": estimator.random_state,
        "epochs": estimator.history_.epochs,
        "n_train": len(dataset.y_train),
        "n_test": len(dataset.y_test),
        "held_out": dataset.held_out,
        **_scores(estimator, "train", dataset.x_train, dataset.y_train),
        **_scores(estimator, "test", dataset.x_test, dataset.y_test),
        "fit_seconds": round(seconds, 3),
    }
    if dataset.task != "regression":
        result["test_majority_rate"] = _majority_rate(estimator.task_, dataset)
    if as_json:
        print(json.dumps(result, default=str))  # the sizes may hold a circuit
        return
    (count,) = estimator.task_.head.values()
    unit = {"classification": "classes", "multi-label": "labels"}.get(dataset.task)
    predicts = f"{count} {unit}" if unit else "regression"
    print(f"{result['model']} on {dataset.name}, {predicts}: trained in {seconds:.1f} s")
    _print_scores(result, estimator.task_.metrics)
    if out is not None:
        print(f"saved to {out}")
