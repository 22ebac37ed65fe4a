"""Run a model on any number of samples, a bounded chunk at a time."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jax.extend.core import Jaxpr, subjaxprs
from numpy.typing import NDArray

from ketformer.backends import EXACT, Backend
from ketformer.training.resources import compile_for, require_memory, shaped, signature

ModelCall = Callable[[Any, Any, Backend], jax.Array]  # (model, inputs, backend) -> a result for each sample

_CACHED_VALUES, _MOST_VALUES = 2**20, 2**22  # in the largest array in a chunk's computation
_FILLS_CORES = 32  # samples; a chunk leaves the cache rather than shrink below this
_CHUNK_SIZES = (8, 64, 512, 4096)  # few, because each compiles
_CALL_COST = 32  # as a number of samples


def outputs(model: Any, inputs: Any, backend: Backend) -> jax.Array:
    """Whatever the module returns. For a classifier's, that is `log_probabilities`."""
    return model(inputs, backend)


log_probabilities = outputs


def _with_key(function: ModelCall, model: Any, inputs: Any, backend: Backend, seed: jax.Array) -> jax.Array:
    return function(model, inputs, backend.bind(jax.random.wrap_key_data(seed, impl="threefry2x32")))


def _largest_array(jaxpr: Jaxpr) -> int:
    sizes = (getattr(variable.aval, "size", 0) for equation in jaxpr.eqns for variable in equation.outvars)
    return max([1, *sizes, *map(_largest_array, subjaxprs(jaxpr))])


@lru_cache(maxsize=128)
def _largest_chunk(structure: Any, leaves: tuple[Any, ...]) -> int:
    traced, *_ = eqx.filter_make_jaxpr(_with_key)(*jax.tree.unflatten(structure, leaves))
    per_sample = _largest_array(traced.jaxpr) / _CHUNK_SIZES[-1]
    size = min(max(_CACHED_VALUES / per_sample, _FILLS_CORES), _MOST_VALUES / per_sample, _CHUNK_SIZES[-1])
    return 2 ** max(0, int(math.log2(size)))


@lru_cache(maxsize=128)
def _output_outline(structure: Any, leaves: tuple[Any, ...]) -> Any:
    return eqx.filter_eval_shape(outputs, *jax.tree.unflatten(structure, leaves), EXACT)


def output_outline(model: Any, inputs: Any) -> Any:
    """The shapes and types of the model's outputs."""
    return _output_outline(*signature((model, inputs)))


def _padded(array: NDArray, start: int, size: int) -> NDArray:
    part = array[start : start + size]
    return part if len(part) == size else part[np.arange(size) % len(part)]


def in_chunks(function: ModelCall, model: Any, inputs: Any, backend: Backend = EXACT, seed: int = 0) -> NDArray:
    """`function(model, inputs, backend)` for a pytree of arrays whose first axis counts samples."""
    if backend.submits_jobs:  # all samples at once, so that circuits which do not depend on them run once
        return np.asarray(backend.call(function, model, inputs, backend))
    n_samples, key = len(jax.tree.leaves(inputs)[0]), np.zeros(2, np.uint32)
    limit = _largest_chunk(*signature((function, model, shaped(inputs, _CHUNK_SIZES[-1]), backend, key)))
    sizes = (min(size, limit) for size in _CHUNK_SIZES)
    size = min(sizes, key=lambda size: math.ceil(n_samples / size) * (size + _CALL_COST))
    compiled = compile_for(_with_key, function, model, shaped(inputs, size), backend, key)
    weights, noise = (list(filter(eqx.is_array, jax.tree.leaves(own))) for own in (model, backend))
    if n_samples > 2 * size:  # or each call would copy them again
        weights = jax.device_put(weights)

    def launch(start: int) -> jax.Array:
        chunk = jax.tree.map(lambda array: _padded(array, start, size), inputs)
        return compiled(weights, chunk, noise, np.array([seed, start], np.uint32))

    running = launch(0)
    if n_samples > size:
        require_memory(running.nbytes / size * n_samples, "The result", "Pass fewer samples at a time.")
    results = np.empty((n_samples, *running.shape[1:]), running.dtype)
    for start in range(0, n_samples, size):
        finished, running = running, launch(start + size) if start + size < n_samples else running
        results[start : start + size] = np.asarray(finished)[: n_samples - start]
    return results
