"""Learn what kind of samples and labels a classifier takes, and hold later ones to that."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from ketformer.data import limits
from ketformer.data.frames import Samples, is_frame
from ketformer.data.words import as_texts, is_text
from ketformer.estimators.inputs import column_of_text, from_torch, is_table, name_of, named, plain_labels, with_columns
from ketformer.estimators.settings import Settings


class InputChecks(Settings):
    def _learn_samples(self, X: Any, y: ArrayLike) -> tuple[Samples, NDArray]:
        if self.tokenizer is None and (texts := column_of_text(X)) is not None:
            X = texts
        if not is_table(X) and not is_text(X):
            return validate_data(self, X, y, allow_nd=True)
        samples: Samples = named(X) if is_frame(X) else as_texts(X)
        labels = validate_data(self, y=y)
        check_consistent_length(samples, labels)
        self.__dict__.pop("n_features_in_", None)
        if is_frame(samples):
            self.feature_names_in_, self.n_features_in_ = samples.columns.to_numpy(object), samples.shape[1]
        return samples, labels

    def _learn_classes(self, X: ArrayLike, y: ArrayLike) -> tuple[Samples, NDArray]:
        self.label_column_, self.text_column_ = name_of(y), name_of(X)
        samples, y = self._learn_samples(from_torch(X), plain_labels(y))
        if samples.size == 0:
            raise ValueError(f"The samples hold no values: X has the shape {samples.shape}.")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"Training needs at least two classes, but y holds only one class: {self.classes_[0]}.")
        limits.CLASSES.check(len(self.classes_), "y")
        self.sample_shape_, self.brightest_ = samples.shape[1:], float(samples.max()) if samples.ndim > 2 else None
        return samples, labels

    def _labelled(self, name: str, X: ArrayLike, y: ArrayLike) -> tuple[NDArray, NDArray]:
        """More samples of the known classes, with the classes' indices."""
        samples, labels = self._checked(X), column_or_1d(plain_labels(y))
        if unknown := set(labels.tolist()) - set(self.classes_.tolist()):
            raise ValueError(f"{name} holds labels that the first y does not: {sorted(unknown, key=str)}.")
        if len(samples) != len(labels):
            raise ValueError(f"{name} has {len(labels)} labels for {len(samples)} samples.")
        return samples, np.searchsorted(self.classes_, labels)

    def _checked(self, X: Any) -> Samples:
        X = from_torch(X)
        if self.sample_shape_ == ():
            return as_texts(X.iloc[:, 0].fillna("") if is_frame(X) and X.shape[1] == 1 else X)
        if hasattr(self, "feature_names_in_"):
            if not is_frame(X):
                X = validate_data(self, X, reset=False, dtype=None, ensure_all_finite=False)
            return with_columns(X, self.feature_names_in_.tolist())
        if len(self.sample_shape_) > 1 and (shape := np.shape(X))[1:] != self.sample_shape_:
            raise ValueError(f"The model takes samples of shape {self.sample_shape_}, but X has the shape {shape}.")
        return validate_data(self, X, reset=False, allow_nd=len(self.sample_shape_) > 1)
