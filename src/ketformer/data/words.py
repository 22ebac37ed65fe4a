"""Texts as rows of word numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

PADDING, UNKNOWN, FIRST_WORD = range(3)  # nn/words.py counts the same way
MAX_WORDS = 20_000  # in the vocabulary
_LONGEST_DEFAULT = 128  # words in a row


def is_text(samples: Any) -> bool:
    """Whether `samples` is a flat sequence with a string in it."""
    is_flat = isinstance(samples, list | tuple) or getattr(samples, "ndim", 0) == 1
    return is_flat and any(isinstance(sample, str) for sample in samples)


def as_texts(samples: Any) -> NDArray[np.object_]:
    if isinstance(samples, np.ndarray) and samples.shape[1:] == (1,):
        samples = samples[:, 0]
    if not is_text(samples):
        raise ValueError(f"The model takes a list of texts, but got {samples!r:.60}.")
    for number, sample in enumerate(samples):
        if not isinstance(sample, str):
            raise ValueError(f"X is a list of texts, but its entry {number} is {sample!r}.")
    return np.array(list(samples), object)


@cache
def _word(with_marks: bool) -> re.Pattern[str]:
    """Many scripts write vowels as combining marks, which Python's \\w leaves out. Looking for them is slow."""
    run = r"[^\W_]+"
    if with_marks:
        marks = "".join(sign for sign in map(chr, range(2**17)) if unicodedata.category(sign)[0] == "M")
        run += rf"(?:[{marks}]+[^\W_]*)*"
    return re.compile(rf"{run}(?:'{run})*")


def words_of(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").casefold()
    return _word(with_marks=not text.isascii()).findall(text)


@dataclass(frozen=True, eq=False)
class WordTokenizer:
    """Numbers a text's words, in padded rows. A text without words counts as one unknown word."""

    vocabulary: tuple[str, ...]
    token_shape: tuple[int, int]  # the words of a row, and the width of the model's word vectors

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.vocabulary, FIRST_WORD)}

    def transform(self, texts: Iterable[str], dtype: type = np.float32) -> NDArray[np.int32]:
        """Each text's first row. `dtype` is that of the word vectors, which the model holds."""
        rows, owners = self.windows(texts)
        return rows[np.unique(owners, return_index=True)[1]]

    def windows(self, texts: Iterable[str]) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
        """As many rows as each text needs, and for each row the number of its text."""
        length, known = self.token_shape[0], self._numbers
        numbered = [[known.get(word, UNKNOWN) for word in words_of(text)] or [UNKNOWN] for text in texts]
        padded = chain.from_iterable(own + [PADDING] * (-len(own) % length) for own in numbered)
        owners = np.repeat(np.arange(len(numbered)), [-(-len(own) // length) for own in numbered])
        return np.fromiter(padded, np.int32).reshape(-1, length), owners


def join_windows(log_probabilities: NDArray, rows: NDArray, owners: NDArray) -> NDArray:
    """Each text's answer is the mean over its windows, weighted by their words."""
    weights = np.count_nonzero(rows, 1, keepdims=True).astype(log_probabilities.dtype)
    starts = np.unique(owners, return_index=True)[1]
    return log_softmax(np.add.reduceat(log_probabilities * weights, starts) / np.add.reduceat(weights, starts), 1)


def fit_words(texts: Iterable[str], length: int | None, width: int) -> WordTokenizer:
    """The commonest words. Without a `length`, rows are as long as the longest text, up to a limit."""
    sentences = list(map(words_of, texts))
    if not (counts := Counter(chain.from_iterable(sentences))):
        raise ValueError("The texts hold no words.")
    vocabulary = sorted(counts, key=lambda word: (-counts[word], word))[:MAX_WORDS]
    return WordTokenizer(tuple(vocabulary), (length or min(max(map(len, sentences)), _LONGEST_DEFAULT), width))
