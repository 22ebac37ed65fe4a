"""The samples that a saved model works on."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import ketformer as kf

if TYPE_CHECKING:
    from ketformer.data.parts import Part

Count = Annotated[int, typer.Option("--samples", min=1, metavar="N", help="Use the first N samples.")]
OverlapTest = Annotated[
    str | None, typer.Option(metavar="inverse|swap", help="The circuit that measures overlaps; inverse by default.")
]
DATA_HELP = "A file or folder of samples, or a data set's name for its test split."


def load_model(path: Path, overlap_test: Any) -> Any:
    """The model, without the noise that it may have been saved with."""
    estimator = kf.load(path)
    overlap_test = overlap_test or getattr(estimator.backend, "overlap_test", "inverse")
    return estimator.set_params(backend=kf.backends.Noisy(overlap_test=overlap_test))


def read_file(path: Path, estimator: Any, label: str | None = None) -> "Part":
    from sklearn.base import is_regressor

    from ketformer.data.files import Expected, read_for_model
    from ketformer.data.refusals import naming
    from ketformer.data.targets import CLASSIFICATION, REGRESSION

    columns = getattr(estimator.tokenizer_, "columns", None)
    label_column, task = label or estimator.label_column_, REGRESSION if is_regressor(estimator) else CLASSIFICATION
    expected = Expected(
        estimator.sample_shape_, columns, label_column, estimator.brightest_, estimator.text_column_, task
    )
    with naming(path):
        part = read_for_model(path, expected)
        if label is not None and part.labels is None:
            raise ValueError(f"It has no labels in a column {label!r}.")
        if part.samples.shape[1:] != expected.shape:
            raise ValueError(f"The model takes samples of shape {expected.shape}, but got {part.samples.shape}.")
    return part


def first_samples(data: str, estimator: Any, count: int) -> tuple[Any, int]:
    """With how many there are in all. Of a named data set, they are of the model's classes."""
    import numpy as np

    from ketformer.data.datasets import own_path
    from ketformer.data.frames import take
    from ketformer.data.targets import CLASSIFICATION

    if path := own_path(data):
        samples = read_file(path, estimator).samples
    else:
        dataset = kf.load_dataset(data)
        known = np.isin(dataset.y_test, getattr(estimator, "classes_", ()))
        samples = dataset.x_test[known] if dataset.task == CLASSIFICATION and known.any() else dataset.x_test
    return take(samples, slice(count)), len(samples)
