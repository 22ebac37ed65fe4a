"""A model with random circuit weights: what every diagnostic averages over."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array
from numpy.typing import NDArray

from ketformer.backends import EXACT, Backend
from ketformer.training.resources import compile_for

# What a module's outputs are: the log-probabilities of a circuit's outcomes, logits of classes or labels, or values.
Outputs = Literal["outcomes", "classes", "labels", "values"]

_CHUNK_NUMBERS = 2**22
_CHUNK_ROWS = 250


def _is_weight(leaf: Any) -> bool:
    return eqx.is_array(leaf) and jnp.issubdtype(leaf.dtype, jnp.floating)


def _flat(tree: Any) -> NDArray:
    return np.concatenate([np.zeros(0, bool), *map(np.ravel, jax.tree.leaves(tree))])


def with_weights(module: Any, weights: Array) -> Any:
    """The module with a flat vector of weights in place of its own."""
    own, rest = eqx.partition(module, _is_weight)
    return eqx.combine(ravel_pytree(own)[1](weights), rest)


def outputs_of(module: Any, weights: Array, sample: Array, backend: Backend = EXACT) -> Array:
    """The flat outputs for one sample."""
    return with_weights(module, weights)(sample[None], backend).ravel()


def _mapped(function: Callable, settings: tuple, module: Any, *rows: Array) -> Any:
    return lax.map(lambda row: function(module, *settings, *row), rows)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Circuit weights are drawn uniformly from `lowest` to `lowest` + 2 pi. The others keep the module's values.

    Attributes:
        is_fixed: shaped like the module, with True for the weights that are not drawn.
    """

    module: Any
    inputs: NDArray
    outputs: Outputs
    is_fixed: Any = False
    lowest: float = -np.pi  # some circuit weights are amplitudes, which must take both signs

    @cached_property
    def weights(self) -> NDArray:
        return _flat(eqx.filter(self.module, _is_weight)).astype(jnp.result_type(float))

    @cached_property
    def is_drawn(self) -> NDArray[np.bool_]:
        def spread(leaf: Any, is_fixed: bool) -> NDArray:
            return np.full(leaf.size if _is_weight(leaf) else 0, not is_fixed)

        return _flat(jax.tree.map(spread, self.module, jax.tree.broadcast(self.is_fixed, self.module)))

    def draw(self, count: int, rng: np.random.Generator) -> NDArray:
        weights = np.tile(self.weights, (count, 1))
        weights[:, self.is_drawn] = self.lowest + 2 * np.pi * rng.random((count, self.is_drawn.sum()))
        return weights

    def shapes(self, function: Callable, *settings: Any) -> Any:
        """What `function(module, *settings, weights, sample)` would return, without running it."""
        return jax.eval_shape(partial(function, self.module, *settings), self.weights, self.inputs[0])

    def map(self, function: Callable, settings: tuple, *rows: NDArray) -> Any:
        """`function(module, *settings, *row)` for each row, compiled."""
        arguments = function, settings, self.module, *rows
        return jax.device_get(compile_for(_mapped, *arguments)(*arguments))

    def chunks(self, count: int, size: int, rng: np.random.Generator) -> Iterator[tuple[NDArray, NDArray]]:
        """At least `count` draws of weights, each with a sample's number, for results of `size` numbers a draw."""
        most = np.clip(_CHUNK_NUMBERS // max(size, len(self.weights), self.inputs[0].size, 1), 2, _CHUNK_ROWS)
        n_chunks = -(-count // most)
        order = rng.permutation(len(self.inputs))
        for numbers in np.resize(order, (n_chunks, -(-count // n_chunks))):  # equal chunks compile once
            yield self.draw(len(numbers), rng), numbers


class Subject(NamedTuple):
    """A model or circuit, with the ways to build it at other sizes.

    Attributes:
        has_own_weights: False for a bare circuit, whose weights have no values.
        settings: those that `resized` can change.
        scan: the settings to change by default, with their values.
        unscanned: why there are none.
    """

    name: str
    ensemble: Ensemble
    has_own_weights: bool
    settings: tuple[str, ...] = ()
    scan: Mapping[str, Sequence[Any]] | None = None
    resized: Callable[[str, Any], Ensemble] | None = None
    unscanned: str = "It has no setting for its qubits or depth, so neither was scanned."
