"""Samples with their targets and weights, on their way to the training loop."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ketformer.data.frames import Samples, take
from ketformer.data.tokenizers.features import Tokenizer
from ketformer.data.words import WordTokenizer
from ketformer.training.objective import Examples


def tokenized(tokenizer: Tokenizer, samples: Samples, dtype: str) -> NDArray:
    with np.errstate(over="ignore", invalid="ignore"):
        tokens = tokenizer.transform(samples, np.dtype(dtype).type)
    if not np.isfinite(tokens).all():
        raise ValueError(f"The tokens hold NaN or infinity: X has values too large for {dtype}.")
    return tokens


def mean_of_windows(outputs: NDArray, rows: NDArray, owners: NDArray) -> NDArray:
    """A long text's output is the mean over its windows, weighted by their words."""
    weights = np.count_nonzero(rows, 1, keepdims=True).astype(outputs.dtype)
    starts = np.unique(owners, return_index=True)[1]
    return np.add.reduceat(outputs * weights, starts) / np.add.reduceat(weights, starts)


class Labelled(NamedTuple):
    samples: Samples
    targets: NDArray
    weights: NDArray

    def rows(self, chosen: NDArray) -> Self:
        return type(self)(*(take(part, chosen) for part in self))

    def examples(self, tokenizer: Tokenizer, dtype: str) -> Examples:
        """A long text gives several examples."""
        if not isinstance(tokenizer, WordTokenizer):
            return Examples(tokenized(tokenizer, self.samples, dtype), self.targets, self.weights)
        rows, owners = tokenizer.windows(self.samples)
        return Examples(rows, self.targets[owners], self.weights[owners])
