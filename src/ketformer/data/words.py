"""Texts as rows of word numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

PADDING, UNKNOWN, FIRST_WORD = range(3)  # nn/words.py counts the same way
MAX_WORDS = 20_000  # in the vocabulary
_LONGEST_DEFAULT = 128  # words in a row
_JUDGED = 10_000  # texts that decide how all are split
_LONG_WORD = 8  # letters
_IDEOGRAPHS_AND_EMOJI = "\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af\u2600-\u27bf\U0001f300-\U0001faff"
_KANA_THAI_LAO_BURMESE_KHMER = "\u3041-\u30fa\u30fc\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3"
_WITHOUT_SPACES = re.compile(f"([{_IDEOGRAPHS_AND_EMOJI}]|[{_KANA_THAI_LAO_BURMESE_KHMER}]+)")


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
def _marks() -> str:
    """Many scripts write vowels as combining marks, which Python's \\w leaves out."""
    return "".join(sign for sign in map(chr, range(2**17)) if unicodedata.category(sign)[0] == "M")


@cache
def _word(with_marks: bool) -> re.Pattern[str]:
    """Looking for marks is slow, and ASCII has none."""
    run = r"[^\W_]+" + (rf"(?:[{_marks()}]+[^\W_]*)*" if with_marks else "")
    return re.compile(rf"{run}(?:'{run})*")


def _n_grams(letters: str, n: int) -> list[str]:
    return [letters[start : start + n] for start in range(max(len(letters) - n + 1, bool(letters)))]


def words_of(text: str, splitting: str = "scripts") -> list[str]:
    """`splitting` is one of three rules.

    "spaces": runs of letters and digits. Model files of format 2 split so.
    "scripts": the same, but each ideograph or emoji is a word, and other scripts without spaces give letter pairs.
    "trigrams": every three characters in a row, for sequences such as DNA.
    """
    text = unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").casefold()
    if splitting == "trigrams":
        return _n_grams(text.strip(), 3)
    word = _word(with_marks=not text.isascii())
    if splitting == "spaces" or text.isascii():
        return word.findall(text)
    words: list[str] = []
    for number, piece in enumerate(_WITHOUT_SPACES.split(text)):  # the odd pieces are the matches
        words += _n_grams(piece, 2) if number % 2 else word.findall(piece)
    return words


def choose_splitting(texts: Sequence[str]) -> str:
    """Trigrams where texts are long words that never recur, which no vocabulary of words could hold."""
    texts = texts[:: 1 + len(texts) // _JUDGED]
    distinct = set(texts)
    counts = Counter(chain.from_iterable(map(words_of, distinct)))
    n_unique_letters = sum(len(word) for word, count in counts.items() if count == 1 and len(word) >= _LONG_WORD)
    has_spaces = sum(" " in text.strip() for text in distinct) > len(distinct) / 2
    return "trigrams" if not has_spaces and n_unique_letters > sum(map(len, distinct)) / 2 else "scripts"


@dataclass(frozen=True, eq=False)
class WordTokenizer:
    """Numbers a text's words, in padded rows. A text without words counts as one unknown word."""

    vocabulary: tuple[str, ...]
    token_shape: tuple[int, int]  # the words of a row, and the width of the model's word vectors
    splitting: str = "spaces"  # a rule of `words_of`

    def describe(self) -> dict[str, Any]:
        """What a model file stores as JSON."""
        return asdict(self)

    @classmethod
    def restore(cls, description: Mapping[str, Any]) -> Self:
        """From `describe`'s result, or from the whole description in a model file of format 2."""
        if (splitting := description.get("splitting", "spaces")) not in ("spaces", "scripts", "trigrams"):
            raise ValueError(f"it splits words by an unknown rule, {splitting!r}")
        return cls(tuple(description["vocabulary"]), tuple(description["token_shape"]), splitting)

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
        sentences = (words_of(text, self.splitting) for text in texts)
        numbered = [[known.get(word, UNKNOWN) for word in words] or [UNKNOWN] for words in sentences]
        padded = chain.from_iterable(own + [PADDING] * (-len(own) % length) for own in numbered)
        owners = np.repeat(np.arange(len(numbered)), [-(-len(own) // length) for own in numbered])
        return np.fromiter(padded, np.int32).reshape(-1, length), owners

    def bags(self, texts: Iterable[str]) -> csr_array:
        """Which words of the vocabulary each text holds, as a sparse row of unit length."""
        known = self._numbers
        found = [sorted({known[word] for word in words_of(text, self.splitting) if word in known}) for text in texts]
        counts, words = np.array(list(map(len, found)), int), np.fromiter(chain.from_iterable(found), int) - FIRST_WORD
        weights = np.repeat(counts, counts) ** -0.5
        return csr_array((weights, words, np.cumsum([0, *counts])), (len(found), len(self.vocabulary)))


def fit_words(texts: Iterable[str], length: int | None, width: int) -> WordTokenizer:
    """The commonest words. Without a `length`, rows are as long as the longest text, up to a limit."""
    splitting = choose_splitting(texts := list(texts))
    sentences = [words_of(text, splitting) for text in texts]
    if not (counts := Counter(chain.from_iterable(sentences))):
        raise ValueError("The texts hold no words.")
    vocabulary = sorted(counts, key=lambda word: (-counts[word], word))[:MAX_WORDS]
    length = length or min(max(map(len, sentences)), _LONGEST_DEFAULT)
    return WordTokenizer(tuple(vocabulary), (length, width), splitting)
