"""A text as a few numbers, by latent semantic analysis. It needs no labels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from ketformer.data.words import WordTokenizer, fit_words

_FEWEST, _MOST, _TEXTS_PER_TOPIC = 16, 64, 10


def fit_topics(texts: Sequence[str]) -> tuple[WordTokenizer, NDArray]:
    """The words, and each word's weight in each topic: the leading singular vectors of the texts' TF-IDF matrix."""
    words = fit_words(texts, None, 1)
    bags = words.bags(texts)
    idf = 1 + np.log(len(texts) / (bags > 0).sum(0))
    n_topics = min(_MOST, *bags.shape, max(_FEWEST, len(texts) // _TEXTS_PER_TOPIC))
    _, strengths, topics = randomized_svd(bags * idf, n_topics, random_state=0)
    return words, (topics[strengths > 1e-6 * strengths[0]] * idf).T.astype(np.float32)
