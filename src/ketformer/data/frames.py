"""Handle samples that may be a pandas frame, without importing pandas."""

import sys
from typing import Any

from numpy.typing import NDArray

Samples = Any  # an array or a frame

# In the `attrs` of a file's frame. Its columns are dealt to tokens by name, so that their order changes no result.
ORDER_IS_ACCIDENTAL = "ketformer_order_is_accidental"


def is_frame(samples: Any) -> bool:
    return (pandas := sys.modules.get("pandas")) is not None and isinstance(samples, pandas.DataFrame)


def take(samples: Samples, rows: NDArray | slice) -> Samples:
    return samples.iloc[rows] if is_frame(samples) else samples[rows]
