"""Texts as rows of word numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

PADDING, UNKNOWN, FIRST_WORD = range(3)  # nn/words.py counts the same way
MAX_WORDS = 20_000  # in the vocabulary
DEFAULT_LENGTH = 256  # the most words of a text that are read, unless n_tokens says otherwise

_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")


def is_text(samples: Any) -> bool:
    """Whether `samples` is a flat sequence with a string in it."""
    is_flat = isinstance(samples, list | tuple) or getattr(samples, "ndim", 0) == 1
    return is_flat and any(isinstance(sample, str) for sample in samples)


def as_texts(samples: Any) -> NDArray[np.object_]:
    if not is_text(samples):
        raise ValueError(f"The model takes a list of texts, but X is not one: it is a {type(samples).__name__}.")
    for number, sample in enumerate(samples):
        if not isinstance(sample, str):
            raise ValueError(f"X is a list of texts, but its entry {number} is {sample!r}.")
    return np.array(list(samples), object)


def words_of(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").casefold())


@dataclass(frozen=True, eq=False)
class WordTokenizer:
    """Numbers a text's first words, and pads the row. A text without words counts as one unknown word."""

    vocabulary: tuple[str, ...]
    token_shape: tuple[int, int]  # the words of a row, and the width of the model's word vectors

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.vocabulary, FIRST_WORD)}

    def transform(self, texts: Iterable[str], dtype: type = np.float32) -> NDArray[np.int32]:
        """`dtype` is that of the word vectors, which the model holds."""
        length, texts = self.token_shape[0], list(texts)
        rows = np.full((len(texts), length), PADDING, np.int32)
        for row, text in zip(rows, texts, strict=True):
            numbers = [self._numbers.get(word, UNKNOWN) for word in words_of(text)[:length]] or [UNKNOWN]
            row[: len(numbers)] = numbers
        return rows


def fit_words(texts: Iterable[str], length: int | None, width: int) -> WordTokenizer:
    """The commonest words. Without a `length`, rows are as long as the longest text."""
    sentences = [words_of(text)[: length or DEFAULT_LENGTH] for text in texts]
    counts = Counter(word for sentence in sentences for word in sentence)
    if not counts:
        raise ValueError("The texts hold no words.")
    vocabulary = sorted(counts, key=lambda word: (-counts[word], word))[:MAX_WORDS]
    return WordTokenizer(tuple(vocabulary), (length or max(map(len, sentences)), width))
