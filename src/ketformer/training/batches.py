"""Deal shuffled batches, many steps at a time."""

from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

IGNORED = -1  # a label that does not count: padding, in a short last batch or a sequence

_BUFFER_BYTES = 2**21
_MAX_STEPS = 1024


def _is_float(array: NDArray) -> bool:
    return array.dtype.kind == "f"


class Batches:
    """Fills buffers whose shape does not depend on the number of samples, so that every fit can reuse one program."""

    def __init__(self, inputs: Any, labels: NDArray, batch_size: int, seed: int, noise: float = 0.0) -> None:
        self._inputs, self._labels, self._noise = inputs, labels.astype(np.int32), noise
        self._generator = np.random.default_rng(seed)
        # One for each float input, so that how steps are grouped changes nothing.
        self._noise_generators = self._generator.spawn(sum(map(_is_float, jax.tree.leaves(inputs))))
        self.batch_size = min(batch_size, len(labels))
        self.per_epoch = -(-len(labels) // self.batch_size)
        batch_bytes = self.batch_size * sum(array[:1].nbytes for array in jax.tree.leaves((inputs, self._labels)))
        self.capacity = int(np.clip(_BUFFER_BYTES // batch_bytes, 1, _MAX_STEPS))
        self._order = np.empty((0, self.batch_size), np.intp)

    def _shuffled_epoch(self) -> NDArray:
        order = np.full(self.per_epoch * self.batch_size, IGNORED)
        order[: len(self._labels)] = self._generator.permutation(len(self._labels))
        return order.reshape(self.per_epoch, -1)

    def take(self, n_steps: int) -> tuple[Any, NDArray]:
        """Inputs and labels of shape (capacity, batch, ...), whose first `n_steps` rows are the next batches."""
        n_epochs = -((len(self._order) - n_steps) // self.per_epoch)
        order = np.concatenate([self._order, *(self._shuffled_epoch() for _ in range(n_epochs))])
        order, self._order = order[:n_steps], order[n_steps:]
        noise_generators = iter(self._noise_generators)

        def fill(array: NDArray) -> NDArray:
            buffer = np.zeros((self.capacity, self.batch_size, *array.shape[1:]), array.dtype)
            np.take(array, order, axis=0, out=buffer[:n_steps], mode="wrap")
            if self._noise and _is_float(array):
                noise = next(noise_generators).standard_normal(buffer[:n_steps].shape, np.float32)
                buffer[:n_steps] += self._noise * noise
            return buffer

        labels = fill(self._labels)
        labels[:n_steps][order == IGNORED] = IGNORED
        return jax.tree.map(fill, self._inputs), labels

    def position(self) -> tuple[NDArray, list[Any]]:
        """The batches that are shuffled but not yet dealt, and the generators' states."""
        return self._order, [own.bit_generator.state for own in (self._generator, *self._noise_generators)]

    def seek(self, undealt: NDArray, states: list[Any]) -> None:
        self._order = undealt
        for own, state in zip((self._generator, *self._noise_generators), states, strict=True):
            own.bit_generator.state = state
