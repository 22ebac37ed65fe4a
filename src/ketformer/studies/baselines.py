"""Classical classifiers that see exactly the features of a model's tokens."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.stats import loguniform
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ketformer.data.words import FIRST_WORD, WordTokenizer
from ketformer.estimators.tokens import fit_tokenizer

if TYPE_CHECKING:
    from ketformer.estimators.classifier import Classifier


class Baseline(NamedTuple):
    label: str
    make: Callable[[int], Any]  # from a seed
    standardise: bool  # the SVM's kernel finds its own scale
    search: dict[str, Any]
    n_parameters: Callable[[Any], int]


BASELINES = {
    "logistic": Baseline(
        "logistic regression",
        lambda seed: LogisticRegression(max_iter=1000),
        True,
        {"C": loguniform(1e-3, 1e3)},
        lambda fitted: fitted.coef_.size + fitted.intercept_.size,
    ),
    "svm": Baseline(
        "SVM",
        lambda seed: SVC(),
        False,
        {"C": loguniform(1e-1, 1e3)},
        lambda fitted: fitted.support_vectors_.size + fitted.dual_coef_.size + fitted.intercept_.size,
    ),
    "mlp": Baseline(
        "MLP",
        lambda seed: MLPClassifier((32,), alpha=0.1, learning_rate_init=0.01, tol=1e-3, random_state=seed),
        True,
        {"alpha": loguniform(1e-4, 1e1), "learning_rate_init": loguniform(1e-3, 1e-1)},
        lambda fitted: sum(array.size for array in fitted.coefs_ + fitted.intercepts_),
    ),
}


class Features(TransformerMixin, BaseEstimator):
    """The tokens that `classifier` would train on, as one row a sample. It is never trained itself.

    A text's row counts its words, and is never standardised: that would make the rarest words the loudest.
    """

    def __init__(self, classifier: "Classifier", standardise: bool = False) -> None:
        self.classifier, self.standardise = classifier, standardise

    def fit(self, X: NDArray, y: NDArray) -> Self:
        probe = clone(self.classifier)
        probe.classes_ = np.unique(y)  # of the labels, the features depend only on how many classes there are
        self.tokenizer_ = fit_tokenizer(probe.tokenizer, X, probe._token_request(X))
        is_scaled = self.standardise and not isinstance(self.tokenizer_, WordTokenizer)
        self.scaler_ = StandardScaler().fit(self._rows(X)) if is_scaled else None
        return self

    def transform(self, X: NDArray) -> Any:
        return self._rows(X) if self.scaler_ is None else self.scaler_.transform(self._rows(X))

    def _rows(self, X: NDArray) -> Any:
        if not isinstance(self.tokenizer_, WordTokenizer):
            return self.tokenizer_.transform(X).reshape(len(X), -1)
        words, owners = self.tokenizer_.windows(X)
        rows, places = np.nonzero(words >= FIRST_WORD)
        shape = len(X), len(self.tokenizer_.vocabulary)
        return csr_matrix((np.ones(len(rows)), (owners[rows], words[rows, places] - FIRST_WORD)), shape)


def baseline_pipeline(name: str, classifier: "Classifier", seed: int) -> Pipeline:
    baseline = BASELINES[name]
    return Pipeline([("features", Features(classifier, baseline.standardise)), (name, baseline.make(seed))])
