import csv
import sys
from typing import Annotated, Any

import typer

import ketformer as kf
from ketformer.cli import options
from ketformer.cli.samples import DATA_HELP, read_file


def _columns(name: str, values: Any) -> dict[str, Any]:
    """Several labels or targets are numbered from 0."""
    from ketformer.data.cells import as_cell

    if values.ndim == 1:
        return {name: map(as_cell, values.tolist())}
    return {f"{name}_{number}": map(as_cell, column) for number, column in enumerate(values.T.tolist())}


def predict(
    model_file: options.ModelFile,
    data: Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)],
    label: options.Label = None,
    classes: options.Classes = None,
    test_per_class: options.TestPerClass = None,
    seed: options.Seed = 0,
) -> None:
    """Print CSV with a row for each sample: its prediction, any classes' probabilities, and its label if known."""
    from ketformer.data.cells import as_cell
    from ketformer.data.datasets import own_path
    from ketformer.data.parts import Part
    from ketformer.data.refusals import naming

    estimator = kf.load(model_file)
    if path := own_path(data):
        if classes is not None or test_per_class is not None:
            raise ValueError("--classes and --test-per-class draw from a named data set. A file is predicted whole.")
        part = read_file(path, estimator, label)
    else:
        wanted = options.parse_classes(classes)
        task = "regression" if estimator.task_.name == "regression" else None
        dataset = kf.load_dataset(
            data, task=task, label=label, classes=wanted, test_per_class=test_per_class, random_state=seed
        )
        part = Part(dataset.x_test, dataset.y_test)
    with naming(data):
        answers = estimator.answers(part.samples)
    columns = _columns("prediction", estimator.task_.predictions(answers))
    for name, column in zip(getattr(estimator, "classes_", ()), answers.T, strict=False):
        columns[f"probability_{name}"] = map("{:.6g}".format, column.tolist())
    if part.labels is not None:
        columns |= _columns("label", part.labels)
    if part.files is not None:
        columns["file"] = map(as_cell, part.files)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
