"""Ask a model about any number of samples, a bounded chunk at a time."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import equinox as eqx
import jax
import numpy as np
from numpy.typing import NDArray

from ketformer.backends import EXACT, Backend
from ketformer.training.resources import compile_for, require_memory, signature

Question = Callable[[Any, Any, Backend], jax.Array]  # (model, inputs, backend) -> one answer a sample

_CHUNK_BYTES = 2**24  # of the largest array in a chunk's computation
_CHUNK_SIZES = (8, 64, 512, 4096)  # few, because each compiles


def log_probabilities(model: Any, inputs: Any, backend: Backend) -> jax.Array:
    return model(inputs, backend)


def _ask(question: Question, model: Any, inputs: Any, backend: Backend, seed: jax.Array) -> jax.Array:
    return question(model, inputs, backend.bind(jax.random.wrap_key_data(seed, impl="threefry2x32")))


def shaped(inputs: Any, *leading: int) -> Any:
    """The shapes of `inputs`, with the sample axis replaced."""
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct((*leading, *x.shape[1:]), x.dtype), inputs)


@lru_cache(maxsize=128)
def _largest_chunk(structure: Any, leaves: tuple[Any, ...]) -> int:
    traced, *_ = eqx.filter_make_jaxpr(_ask)(*jax.tree.unflatten(structure, leaves))
    arrays = (variable.aval for equation in traced.eqns for variable in equation.outvars)
    largest = max((getattr(array, "size", 0) for array in arrays), default=0) * 4
    return 2 ** max(0, int(math.log2(_CHUNK_SIZES[-1] * min(1, _CHUNK_BYTES / max(largest, 1)))))


def _padded(array: NDArray, start: int, size: int) -> NDArray:
    part = array[start : start + size]
    return part if len(part) == size else part[np.arange(size) % len(part)]


def in_chunks(question: Question, model: Any, inputs: Any, backend: Backend = EXACT, seed: int = 0) -> NDArray:
    """`question(model, inputs, backend)` for a pytree of arrays whose first axis counts samples."""
    n_samples, key = len(jax.tree.leaves(inputs)[0]), np.zeros(2, np.uint32)
    limit = _largest_chunk(*signature((question, model, shaped(inputs, _CHUNK_SIZES[-1]), backend, key)))
    size = min(limit, next((size for size in _CHUNK_SIZES if 2 * size >= n_samples), _CHUNK_SIZES[-1]))
    ask = compile_for(_ask, question, model, shaped(inputs, size), backend, key)

    def launch(start: int) -> jax.Array:
        chunk = jax.tree.map(lambda array: _padded(array, start, size), inputs)
        return ask(question, model, chunk, backend, np.array([seed, start], np.uint32))

    running = launch(0)
    if n_samples > size:
        require_memory(running.nbytes / size * n_samples, "The result", "Pass fewer samples at a time.")
    answers = np.empty((n_samples, *running.shape[1:]), running.dtype)
    for start in range(0, n_samples, size):
        finished, running = running, launch(start + size) if start + size < n_samples else running
        answers[start : start + size] = np.asarray(finished)[: n_samples - start]
    return answers
