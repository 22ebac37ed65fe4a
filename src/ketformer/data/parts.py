"""What the readers of a user's files return."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ketformer.data.frames import Samples, take

_TEST_SHARE = 0.2


class Part(NamedTuple):
    samples: Samples
    labels: NDArray | None = None
    files: Sequence[str] | None = None  # where each sample is a file
    label_column: str | None = None
    text_column: str | None = None

    def rows(self, chosen: NDArray) -> "Part":
        labels = None if self.labels is None else self.labels[chosen]
        files = None if self.files is None else [self.files[row] for row in chosen]
        return self._replace(samples=take(self.samples, chosen), labels=labels, files=files)


Parts = tuple[Part, Part | None]  # for training, and for testing if the files set some aside


def hold_out(whole: Part) -> tuple[Part, Part]:
    """A fifth of each class, at least one of two. Like an official split, it is the same whatever the seed."""
    labels = np.asarray(whole.labels)
    shuffled = np.random.RandomState(0).permutation(len(labels))  # this generator's stream is frozen
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    is_test = np.zeros(len(labels), bool)
    for members in np.split(by_class, np.unique(labels[by_class], return_index=True)[1][1:]):
        is_test[members[: max(round(len(members) * _TEST_SHARE), len(members) > 1)]] = True
    return whole.rows(np.flatnonzero(~is_test)), whole.rows(np.flatnonzero(is_test))
