"""Tell a column of text from one of names, and turn it into a few numbers by latent semantic analysis."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ketformer.data.tables.kinds import distinct, mostly_differ
from ketformer.data.targets import FEW
from ketformer.data.words import WordTokenizer, choose_splitting, fit_words, words_of

_JUDGED = 1000  # distinct cells
_SENTENCE = 5  # words, which is more than most names have
_MOST_TOPICS, _ROWS_PER_TOPIC = 64, 10


def as_sentences(cells: pd.Series) -> NDArray:
    places, texts = distinct(cells)
    return np.array(texts, object)[places]


def holds_text(cells: pd.Series) -> bool:
    """Whether the cells are too varied to be categories, and share words, as names and codes do not."""
    texts = list(filter(None, distinct(cells)[1]))
    if len(texts) <= FEW and not mostly_differ(cells):
        return False
    texts = texts[:: 1 + len(texts) // _JUDGED]
    splitting = choose_splitting(texts)
    if splitting == "trigrams":  # a sequence of letters such as DNA, and not a hash or a long name
        return bool(np.mean([text.isalpha() and len(text) > FEW for text in texts]) > 0.9)
    counts = Counter(word for word in chain.from_iterable(map(words_of, texts)) if not any(map(str.isdigit, word)))
    n_words = counts.total() / len(texts)
    are_names = np.mean([text.istitle() for text in texts]) > 0.5 and len(counts) > len(texts) / 2
    return n_words >= _SENTENCE or (n_words >= 2 and mostly_differ(cells) and not are_names)


def fit_topics(texts: Sequence[str]) -> tuple[WordTokenizer, NDArray]:
    """The words, and each word's weight in each topic: the leading singular vectors of the texts' TF-IDF matrix."""
    from sklearn.utils.extmath import randomized_svd

    words = fit_words(texts, None, 1)
    bags = words.bags(texts)
    idf = 1 + np.log(len(texts) / (bags > 0).sum(0))
    n_topics = min(_MOST_TOPICS, *bags.shape, max(FEW, len(texts) // _ROWS_PER_TOPIC))
    _, strengths, topics = randomized_svd(bags * idf, n_topics, random_state=0)
    return words, (topics[strengths > 1e-6 * strengths[0]] * idf).T.astype(np.float32)
