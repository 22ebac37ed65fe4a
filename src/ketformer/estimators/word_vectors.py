"""Start each word's vector from the training texts that hold it.

From random vectors, a few hundred texts teach a model less than counting does.
"""

from typing import Any

import equinox as eqx
import numpy as np
from scipy.sparse import csr_array

from ketformer.data.tokenizers.scaling import LIMIT
from ketformer.data.words import FIRST_WORD
from ketformer.training.objective import Examples

_PRIOR_TEXTS = 2  # each word is taken to be in this many more texts, whose targets are average


def with_counted_vectors(module: Any, examples: Examples, spread: float, seed: int) -> Any:
    """A word's vector is the mean standardised target of its texts, shrunk towards 0 and randomly rotated.

    For two equally common classes, its length is close to `spread` times naive Bayes' log-count ratio.
    """
    (words, targets, weights), (n_words, width) = examples, module.vectors.shape
    columns = (targets[:, None] == np.unique(targets) if targets.ndim == 1 else targets).astype(float)
    if not (columns := columns[:, np.ptp(columns, axis=0) > 0]).size:
        return module
    texts, places = np.nonzero(words >= FIRST_WORD)
    holds = csr_array((np.ones(len(texts)), (words[texts, places] - FIRST_WORD, texts)), (n_words, len(words))).sign()
    weights = weights.reshape(len(weights), -1).mean(1) / weights.mean()
    centred = (columns - np.average(columns, 0, weights)) / columns.std(0)
    means = holds @ (weights[:, None] * centred) / (holds @ weights + _PRIOR_TEXTS)[:, None]
    sizes, axes = np.linalg.svd(centred, full_matrices=False)[1:]
    components = means @ axes[:width].T * np.sqrt(len(words)) / sizes[0]
    rotation = np.linalg.qr(np.random.default_rng(seed).normal(size=(width, width)))[0][: components.shape[1]]
    vectors = spread * (2 * components @ rotation).clip(-LIMIT, LIMIT)
    return eqx.tree_at(lambda own: own.vectors, module, vectors.astype(module.vectors.dtype))
