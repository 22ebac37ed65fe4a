"""What the readers of a user's files return."""

from collections.abc import Sequence
from typing import NamedTuple

from numpy.typing import NDArray

from ketformer.data.frames import Samples, take


class Part(NamedTuple):
    samples: Samples
    labels: NDArray | None = None
    files: Sequence[str] | None = None  # where each sample is a file
    label_column: str | None = None
    text_column: str | None = None
    places: NDArray | None = None  # of the samples in their source, from 0, if some were left out

    def rows(self, chosen: NDArray) -> "Part":
        labels = None if self.labels is None else self.labels[chosen]
        files = None if self.files is None else [self.files[row] for row in chosen]
        places = chosen if self.places is None else self.places[chosen]
        return self._replace(samples=take(self.samples, chosen), labels=labels, files=files, places=places)


Parts = tuple[Part, Part | None]  # for training, and for testing if the files set some aside
