"""Shuffled batches, many steps at a time."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from ketformer.training.objective import Examples

Augment = Callable[[NDArray, np.random.Generator], Any]

_PADDING = -1  # fills a short last batch. It reads the last sample, with no weight.
_BUFFER_BYTES = 2**21
_MAX_STEPS = 1024


def _is_float(array: NDArray) -> bool:
    return array.dtype.kind == "f"


class Batches:
    """Fills buffers whose shape does not depend on the number of samples, so that every fit can reuse one program."""

    def __init__(
        self, examples: Examples, batch_size: int, seed: int, noise: float = 0.0, augment: Augment | None = None
    ) -> None:
        self.examples, self._noise, self._n_samples = examples, noise, len(examples.weights)
        self._generator = np.random.default_rng(seed)
        # One for each float input, so that how steps are grouped changes nothing.
        self._noise_generators = self._generator.spawn(sum(map(_is_float, jax.tree.leaves(examples.inputs))))
        self._augment, self._generators = augment, [self._generator, *self._noise_generators]
        self._generators += self._generator.spawn(1) if augment else []
        self.batch_size = min(batch_size, self._n_samples)
        self.per_epoch = -(-self._n_samples // self.batch_size)
        batch_bytes = self.batch_size * sum(array[:1].nbytes for array in jax.tree.leaves(examples))
        self.capacity = int(np.clip(_BUFFER_BYTES // batch_bytes, 1, _MAX_STEPS))
        self._order = np.empty((0, self.batch_size), np.intp)

    def _shuffled_epoch(self) -> NDArray:
        order = np.full(self.per_epoch * self.batch_size, _PADDING)
        order[: self._n_samples] = self._generator.permutation(self._n_samples)
        return order.reshape(self.per_epoch, -1)

    def take(self, n_steps: int) -> Examples:
        """Buffers of shape (capacity, batch, ...), whose first `n_steps` rows are the next batches."""
        n_epochs = -((len(self._order) - n_steps) // self.per_epoch)
        order = np.concatenate([self._order, *(self._shuffled_epoch() for _ in range(n_epochs))])
        order, self._order = order[:n_steps], order[n_steps:]

        def fill(array: NDArray) -> NDArray:
            buffer = np.zeros((self.capacity, self.batch_size, *array.shape[1:]), array.dtype)
            np.take(array, order, axis=0, out=buffer[:n_steps], mode="wrap")
            return buffer

        buffers = jax.tree.map(fill, self.examples)
        buffers.weights[:n_steps][order == _PADDING] = 0
        if self._augment:
            for step, rows in enumerate(order % self._n_samples):
                drawn = self._augment(rows, self._generators[-1])
                for buffer, inputs in zip(*map(jax.tree.leaves, (buffers.inputs, drawn)), strict=True):
                    buffer[step] = inputs
        if self._noise:
            floats = filter(_is_float, jax.tree.leaves(buffers.inputs))
            for buffer, generator in zip(floats, self._noise_generators, strict=True):
                buffer[:n_steps] += self._noise * generator.standard_normal(buffer[:n_steps].shape, np.float32)
        return buffers

    def position(self) -> tuple[NDArray, list[Any]]:
        """The batches that are shuffled but not yet used, and the generators' states."""
        return self._order, [own.bit_generator.state for own in self._generators]

    def seek(self, unused: NDArray, states: list[Any]) -> None:
        self._order = unused
        for own, state in zip(self._generators, states, strict=True):
            own.bit_generator.state = state
