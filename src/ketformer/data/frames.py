"""Handle samples that may be a pandas frame, without importing pandas."""

import sys
from typing import Any

from numpy.typing import NDArray

Samples = Any  # an array or a frame


def is_frame(samples: Any) -> bool:
    return (pandas := sys.modules.get("pandas")) is not None and isinstance(samples, pandas.DataFrame)


def as_pandas(values: Any) -> Any:
    """A Polars, PyArrow or other library's frame or series as a pandas one. Anything else is returned as it is."""
    if (polars := sys.modules.get("polars")) is not None and isinstance(values, polars.LazyFrame):
        values = values.collect()
    return values.to_pandas() if hasattr(type(values), "to_pandas") else values


def take(samples: Samples, rows: NDArray | slice) -> Samples:
    return samples.iloc[rows] if is_frame(samples) else samples[rows]
