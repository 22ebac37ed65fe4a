"""The samples that `export` and `inspect` work on."""

from pathlib import Path
from typing import Annotated, Any

import typer

import ketformer as kf

Count = Annotated[int, typer.Option("--samples", min=1, metavar="N", help="Use the first N samples.")]
OverlapTest = Annotated[
    str | None, typer.Option(metavar="inverse|swap", help="The circuit that measures overlaps; inverse by default.")
]
DATA_HELP = "A data set's name, for its test images of the model's classes, or a .npy file."


def load_model(path: Path, overlap_test: Any) -> Any:
    """The model, without the noise that it may have been saved with."""
    estimator = kf.load(path)
    overlap_test = overlap_test or getattr(estimator.backend, "overlap_test", "inverse")
    return estimator.set_params(backend=kf.backends.Noisy(overlap_test=overlap_test))


def read(data: str, estimator: Any) -> Any:
    import numpy as np

    from ketformer.data.formats import read_samples

    if Path(data).suffix.lower() == ".npy":
        return np.atleast_1d(read_samples(Path(data)))
    dataset = kf.load_dataset(data)
    known = np.isin(dataset.y_test, estimator.classes_)
    return dataset.x_test[known] if known.any() else dataset.x_test
