"""A text as a few numbers, by latent semantic analysis. It needs no labels."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from ketformer.data.words import WordTokenizer, choose_splitting, fit_words, words_of

_FEWEST, _MOST, _TEXTS_PER_TOPIC = 16, 64, 10
_JUDGED = 1000  # texts
_SENTENCE, _SEQUENCE = 5, 20  # words and letters, which is more than most names have


def have_topics(texts: Sequence[str], mostly_differ: bool) -> bool:
    """Whether these distinct texts share words, as names and codes do not. Short ones that recur are categories."""
    texts = texts[:: 1 + len(texts) // _JUDGED]
    if choose_splitting(texts) == "trigrams":  # a sequence of letters such as DNA, and not a hash
        return bool(np.mean([text.isalpha() and len(text) > _SEQUENCE for text in texts]) > 0.9)
    counts = Counter(word for word in chain.from_iterable(map(words_of, texts)) if not any(map(str.isdigit, word)))
    n_words = counts.total() / len(texts)
    are_names = np.mean([text.istitle() for text in texts]) > 0.5 and len(counts) > len(texts) / 2
    return n_words >= _SENTENCE or (n_words >= 2 and mostly_differ and not are_names)


def fit_topics(texts: Sequence[str]) -> tuple[WordTokenizer, NDArray]:
    """The words, and each word's weight in each topic: the leading singular vectors of the texts' TF-IDF matrix."""
    from sklearn.utils.extmath import randomized_svd

    words = fit_words(texts, None, 1)
    bags = words.bags(texts)
    idf = 1 + np.log(len(texts) / (bags > 0).sum(0))
    n_topics = min(_MOST, *bags.shape, max(_FEWEST, len(texts) // _TEXTS_PER_TOPIC))
    _, strengths, topics = randomized_svd(bags * idf, n_topics, random_state=0)
    return words, (topics[strengths > 1e-6 * strengths[0]] * idf).T.astype(np.float32)
