"""Turn samples into what classical estimators read: a model's own tokens, or the raw data as a matrix."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

from ketformer.data.frames import Samples, is_frame
from ketformer.data.tables.encoding import TableEncoder
from ketformer.data.words import FIRST_WORD, WordTokenizer, is_text
from ketformer.estimators.estimator import Estimator
from ketformer.recipes.spec import Summary

_MOST_TERMS = 50_000


class Tokens(TransformerMixin, BaseEstimator):
    """The tokens that `estimator` would train on. It is never trained itself."""

    def __init__(self, estimator: Estimator, sized_for: Summary | None = None) -> None:
        self.estimator, self.sized_for = estimator, sized_for

    def fit(self, X: Samples, y: NDArray) -> Self:
        self.prepared_ = clone(self.estimator).prepare(X, y, self.sized_for)
        return self

    def transform(self, X: Samples) -> Any:
        return self.prepared_.tokenize(X)


class Features(Tokens):
    """Those tokens as one row a sample.

    A text's row counts its words, and is never standardised: that would make the rarest words the loudest.
    """

    def __init__(self, estimator: Estimator, sized_for: Summary | None = None, standardise: bool = False) -> None:
        super().__init__(estimator, sized_for)
        self.standardise = standardise

    def fit(self, X: Samples, y: NDArray) -> Self:
        super().fit(X, y)
        self.scaler_ = StandardScaler().fit(self._rows(X)) if self.standardise and not is_text(X) else None
        return self

    def transform(self, X: Samples) -> Any:
        return self._rows(X) if self.scaler_ is None else self.scaler_.transform(self._rows(X))

    def _rows(self, X: Samples) -> Any:
        if isinstance(words := self.prepared_.tokenizer_, WordTokenizer):
            rows, owners = words.windows(X)
            windows, places = np.nonzero(rows >= FIRST_WORD)
            entries = owners[windows], rows[windows, places] - FIRST_WORD
            return csr_matrix((np.ones(len(windows)), entries), (len(X), len(words.vocabulary)))
        return super().transform(X).reshape(len(X), -1)


class RawMatrix(TransformerMixin, BaseEstimator):
    """All of a sample as one row: a table's columns as numbers, an image's pixels, or a text's TF-IDF."""

    def fit(self, X: Samples, y: NDArray | None = None) -> Self:
        self.encoder_: Any = TableEncoder.fit(X) if is_frame(X) else None
        if is_text(X):
            common = {"sublinear_tf": True, "max_features": _MOST_TERMS}
            words = TfidfVectorizer(token_pattern=r"\w+", ngram_range=(1, 2), **common)
            self.encoder_ = make_union(words, TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), **common)).fit(X)
        return self

    def transform(self, X: Samples) -> Any:
        return X.reshape(len(X), -1) if self.encoder_ is None else self.encoder_.transform(X)


class PixelRows(TransformerMixin, BaseEstimator):
    """Standardised images, with each row of pixels as a token."""

    def fit(self, X: NDArray, y: NDArray | None = None) -> Self:
        some = X[:: -(-len(X) // 1000)]
        self.mean_, self.deviation_ = np.float32(some.mean()), np.float32(some.std() or 1)
        return self

    def transform(self, X: NDArray) -> NDArray:
        return (X.reshape(*X.shape[:2], -1).astype(np.float32) - self.mean_) / self.deviation_


def _first_step(estimator: Any) -> Any:
    """What sees the samples first, inside any pipelines, searches and other wrappers."""
    if isinstance(estimator, Pipeline):
        return _first_step(estimator.steps[0][1])
    inner = getattr(estimator, "estimator", None) or next(
        (step for _, step in getattr(estimator, "transformer_list", ())), None
    )
    return estimator if inner is None else _first_step(inner)


def with_readable_samples(estimator: Any, samples: Samples) -> Any:
    """An estimator that can read the samples gets them as they are. Any other gets them as a `RawMatrix`."""
    first = _first_step(estimator)
    if isinstance(first, Estimator | ColumnTransformer) or not hasattr(first, "__sklearn_tags__"):
        return estimator
    takes = get_tags(first).input_tags
    if is_frame(samples):
        is_numeric = all(dtype.kind in "biuf" for dtype in samples.dtypes)
        is_readable = (is_numeric and (takes.allow_nan or not samples.isna().any(axis=None))) or (
            takes.categorical and hasattr(first, "transform")
        )
    else:
        is_readable = samples.ndim == 2 or (takes.string if is_text(samples) else takes.three_d_array)
    return estimator if is_readable else make_pipeline(RawMatrix(), estimator)
