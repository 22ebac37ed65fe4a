import csv
import sys
from pathlib import Path
from typing import Annotated

import typer

import ketformer as kf
from ketformer.cli import options


def predict(
    model_file: options.ModelFile,
    data: Annotated[str, typer.Argument(metavar="DATA", help="A data set's name, for its test split, or a .npy file.")],
    classes: options.Classes = None,
    test_per_class: options.TestPerClass = None,
    seed: options.Seed = 0,
) -> None:
    """Print CSV with a row for each sample: its prediction, each class's probability, and its label if known."""
    from ketformer.data.cells import as_cell
    from ketformer.data.formats import read_samples

    estimator, labels = kf.load(model_file), None
    if Path(data).suffix.lower() == ".npy":
        if classes is not None or test_per_class is not None:
            raise ValueError("--classes and --test-per-class choose by label, and a .npy file has no labels.")
        samples = read_samples(Path(data))
    else:
        wanted = options.parse_classes(classes)
        dataset = kf.load_dataset(data, classes=wanted, test_per_class=test_per_class, random_state=seed)
        samples, labels = dataset.x_test, dataset.y_test
    chances = estimator.predict_proba(samples)
    columns = {"prediction": map(as_cell, estimator.classes_[chances.argmax(1)].tolist())}
    for name, column in zip(estimator.classes_, chances.T, strict=True):
        columns[f"probability_{name}"] = map("{:.6g}".format, column.tolist())
    if labels is not None:
        columns["label"] = map(as_cell, labels.tolist())
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*columns.values(), strict=True))
