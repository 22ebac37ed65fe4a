"""Learn what kind of samples an estimator takes, and hold later ones to that."""

from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from ketformer.data.frames import Samples, is_frame
from ketformer.data.words import as_texts, is_text
from ketformer.estimators.inputs import column_of_text, converted, is_table, name_of, named, with_columns


def _channels_last(estimator: Any, X: Any) -> Any:
    """PyTorch keeps an image's channels before its rows. No image has more than four channels of colour."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    is_image = len(shape) == 4 and (estimator.tokenizer is None or estimator.tokenizer == "image")
    return np.moveaxis(X, 1, -1) if is_image and shape[1] in (1, 3, 4) and min(shape[2:]) > 4 else X


def learn_samples(estimator: Any, X: Any) -> Samples:
    """Sets the estimator's `sample_shape_`, `text_column_` and `brightest_`, and those that scikit-learn expects."""
    X = converted(X)
    estimator.text_column_ = name_of(X)
    if estimator.tokenizer is None and (texts := column_of_text(X)) is not None:
        X = texts
    if is_table(X):
        samples = named(X)
        estimator.feature_names_in_, estimator.n_features_in_ = samples.columns.to_numpy(object), samples.shape[1]
    else:
        samples = as_texts(X) if is_text(X) else validate_data(estimator, _channels_last(estimator, X), allow_nd=True)
    if samples.size == 0:
        raise ValueError(f"The samples hold no values: X has the shape {samples.shape}.")
    estimator.sample_shape_ = samples.shape[1:]
    estimator.brightest_ = float(samples.max()) if samples.ndim > 2 else None
    return samples


def checked_samples(estimator: Any, X: Any) -> Samples:
    X, expected = converted(X), estimator.sample_shape_
    if expected == ():
        return as_texts(X.iloc[:, 0].fillna("") if is_frame(X) and X.shape[1] == 1 else X)
    if hasattr(estimator, "feature_names_in_"):
        if not is_frame(X):
            X = validate_data(estimator, X, reset=False, dtype=None, ensure_all_finite=False)
        return with_columns(X, estimator.feature_names_in_.tolist())
    if len(expected) == 3 and np.shape(X)[1:] != expected:
        X = _channels_last(estimator, X)
    if len(expected) > 1 and (shape := np.shape(X))[1:] != expected:
        raise ValueError(f"The model takes samples of shape {expected}, but X has the shape {shape}.")
    return validate_data(estimator, X, reset=False, allow_nd=len(expected) > 1)
