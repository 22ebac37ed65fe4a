import json
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

import ketformer as kf
from ketformer.cli import options
from ketformer.cli.start_up import without_pandas
from ketformer.estimators.registry import classifier_named


def train(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A name from `ketformer models`.")],
    data: Annotated[
        str, typer.Option(metavar="NAME_OR_PATH", help="Your own file or folder, or digits, mnist, cifar10, ...")
    ] = "digits",
    label: options.Label = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    classes: options.Classes = None,
    train_per_class: options.TrainPerClass = None,
    test_per_class: options.TestPerClass = None,
    epochs: options.Epochs = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting of the classifier. Repeatable.")
    ] = None,
    seed: options.Seed = 0,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the trained model here.")] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the run here, and go on from it if it exists.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")] = False,
) -> None:
    """Train a model, and score its last epoch on the test split."""
    from ketformer.data.atomic import check_writable
    from ketformer.data.datasets import own_path
    from ketformer.data.refusals import naming

    if out is not None:
        check_writable(out)
        if out.exists() and (path := own_path(data)) and out.samefile(path):
            raise ValueError(f"--out {out} would overwrite the data.")
    chosen = {"epochs": epochs, "random_state": seed, "verbose": True, "checkpoint": checkpoint}
    chosen |= options.parse_settings(settings or [])
    with without_pandas():
        estimator = classifier_named(model)()
    if unknown := sorted(chosen.keys() - (known := estimator.get_params().keys())):
        raise ValueError(f"{model} has no setting {unknown[0]!r}. Its settings are: {', '.join(known)}.")
    dataset = kf.load_dataset(
        data,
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
        **estimator.sizes_,
        "seed": estimator.random_state,
        "epochs": estimator.history_.epochs,
        "n_train": len(dataset.y_train),
        "n_test": len(dataset.y_test),
        "held_out": dataset.held_out,
        "train_accuracy": estimator.score(dataset.x_train, dataset.y_train),
        "test_accuracy": estimator.score(dataset.x_test, dataset.y_test),
        "fit_seconds": round(seconds, 3),
    }
    if as_json:
        print(json.dumps(result))
        return
    print(f"{result['model']} on {dataset.name}, {len(estimator.classes_)} classes: trained in {seconds:.1f} s")
    print(f"train accuracy {result['train_accuracy']:.2%} on {result['n_train']:,} samples")
    source = ", held out of each class since the data has no test split" if dataset.held_out else ""
    print(f"test accuracy  {result['test_accuracy']:.2%} on {result['n_test']:,} samples{source}")
    if out is not None:
        print(f"saved to {out}")
