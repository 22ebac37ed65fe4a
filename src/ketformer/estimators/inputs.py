"""Take samples and labels from other libraries, without importing them."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import check_array

from ketformer.data.frames import as_pandas, is_frame
from ketformer.data.words import is_text


def converted(values: Any) -> Any:
    """A tensor as an array, wherever it lives, and any library's frame as a pandas one. Other values are kept."""
    if (torch := sys.modules.get("torch")) is None or not isinstance(values, torch.Tensor):
        return as_pandas(values)
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)


def plain_labels(y: Any) -> Any:
    """pandas' own types would become floats, and integers should come back as integers."""
    if is_frame(y := converted(y)):
        return np.stack([plain_labels(column) for _, column in y.items()], 1)
    if not hasattr(y, "isna"):
        return y.toarray() if issparse(y) else y
    if missing := int(np.sum(y.isna())):
        raise ValueError(f"y contains NaN: {missing:,} samples have no label.")
    labels = np.asarray(y)
    return (
        np.array(labels.tolist()) if labels.dtype == object and not all(isinstance(x, str) for x in labels) else labels
    )


def checked_labels(y: Any, n_samples: int) -> NDArray:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    labels = check_array(plain_labels(y), dtype=None, ensure_2d=False, input_name="y")
    if len(labels) != n_samples:
        raise ValueError(f"X and y have inconsistent numbers of samples: {n_samples:,} and {len(labels):,}.")
    return labels


def name_of(values: Any) -> str | None:
    """That of a series, or of a frame's only column."""
    name = values.columns[0] if is_frame(values) and values.shape[1] == 1 else getattr(values, "name", None)
    return name if isinstance(name, str) else None


def is_table(X: Any) -> bool:
    """Whether `X` is a frame that an array could not stand for: it has names, empty cells or more than numbers."""
    if not is_frame(X):
        return False
    has_names = any(isinstance(name, str) for name in X.columns)
    return has_names or any(dtype.kind not in "biuf" for dtype in X.dtypes) or bool(X.isna().any(axis=None))


def column_of_text(X: Any) -> Any:
    """The sentences of a frame or an array that holds nothing else, or None."""
    if isinstance(X, np.ndarray) and X.shape[1:] == (1,) and X.dtype.kind in "OU" and is_text(X[:, 0]):
        return X[:, 0]
    if not is_frame(X) or X.shape[1] != 1:
        return None
    from ketformer.data.tables.features import as_sentences, holds_sentences

    return as_sentences(cells) if holds_sentences(cells := X.iloc[:, 0]) else None


def named(frame: Any) -> Any:
    if len(frame) == 0:
        raise ValueError("X has no rows.")
    names = list(map(str, frame.columns.tolist()))
    if len(set(names)) < len(names):
        raise ValueError(f"X has several columns named {max(names, key=names.count)!r}.")
    return frame if names == frame.columns.tolist() else frame.set_axis(names, axis=1)


def with_columns(X: Any, names: Sequence[str]) -> Any:
    """A frame's columns by name, in the order of `names`, or an array's by position."""
    import pandas as pd

    from ketformer.data.tables.table import require_columns

    if not is_frame(X) or (not is_table(X) and X.shape[1] == len(names) and not names[0].isdigit()):
        return pd.DataFrame(np.asarray(X), columns=names)
    if (columns := (frame := named(X)).columns.tolist()) == names:
        return frame
    return frame[require_columns(columns, names)].set_axis(names, axis=1)
