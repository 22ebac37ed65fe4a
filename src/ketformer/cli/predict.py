import csv
import sys
from typing import Annotated, Any

import typer

import ketformer as kf
from ketformer.cli import options
from ketformer.cli.samples import DATA_HELP, read_file


def predict(
    model_file: options.ModelFile,
    data: Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)],
    label: options.Label = None,
    classes: options.Classes = None,
    test_per_class: options.TestPerClass = None,
    seed: options.Seed = 0,
) -> None:
    """Print CSV with a row for each sample: its prediction, each class's probability, and its label if known."""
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
        dataset = kf.load_dataset(data, label=label, classes=wanted, test_per_class=test_per_class, random_state=seed)
        part = Part(dataset.x_test, dataset.y_test)
    with naming(data):
        chances = estimator.predict_proba(part.samples)
    columns: dict[str, Any] = {"prediction": map(as_cell, estimator.classes_[chances.argmax(1)].tolist())}
    for name, column in zip(estimator.classes_, chances.T, strict=True):
        columns[f"probability_{name}"] = map("{:.6g}".format, column.tolist())
    if part.labels is not None:
        columns["label"] = map(as_cell, part.labels.tolist())
    if part.files is not None:
        columns["file"] = map(as_cell, part.files)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
