"""Random keys for a bound backend: a new one for every draw, and for every element under `jax.vmap`."""

import inspect
import itertools
import traceback
import weakref
from collections.abc import Iterator
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir
from jaxtyping import Array, ArrayLike, PRNGKeyArray

_LOOPS = {inspect.unwrap(loop).__code__ for loop in (lax.scan, lax.while_loop)}  # lax.map and fori_loop call these

# How many draws each key has served. This is outside the pytree, where it would make `jax.jit` compile again.
_draws = dict[int, Iterator[int]]()


def _loop_depth() -> int:
    """The number of JAX loops whose body is being traced. JAX has no way to ask, so this reads the call stack."""
    return sum(frame.f_code in _LOOPS for frame, _ in traceback.walk_stack(inspect.currentframe()))


def _fork_each(axis: Any, arguments: tuple[Array], mapped: tuple[int | None]) -> tuple[Array, int | None]:
    (words,), (dimension,) = arguments, mapped
    if dimension is None:  # nested maps differ in `ndim`, so their offsets do not cancel
        shape = axis.size, *[1] * (words.ndim - 1), words.shape[-1]
        words = words[None] ^ np.random.default_rng([0, words.ndim]).integers(2**32, size=shape, dtype=np.uint32)
    return _fork.bind(jax.numpy.moveaxis(words, dimension or 0, 0)), 0


# The identity on a key's words. Under `jax.vmap`, a key that all elements share becomes one for each.
_fork = Primitive("fork_key")
_fork.def_impl(lambda words: words)
_fork.def_abstract_eval(lambda words: words)
mlir.register_lowering(_fork, lambda _, words: [words])
batching.fancy_primitive_batchers[_fork] = _fork_each


class KeyStream(eqx.Module):
    """The same `key` always gives the same sequence of keys."""

    key: PRNGKeyArray
    loop_depth: int = eqx.field(static=True)

    def __init__(self, key: PRNGKeyArray) -> None:
        self.key = jax.random.wrap_key_data(jax.random.key_data(key), impl=jax.random.key_impl(key))  # a new object
        self.loop_depth = _loop_depth()

    def fold_in(self, step: ArrayLike) -> "KeyStream":
        return KeyStream(jax.random.fold_in(self._advance(), step))

    def draw(self) -> PRNGKeyArray:
        if _loop_depth() > self.loop_depth:
            raise ValueError(
                "Every step of lax.scan, lax.map or another JAX loop would draw the same noise from this backend. "
                "In the loop's body, use backend.fold_in(step), with the step's number. Or pass the whole batch at "
                "once, or use jax.vmap."
            )
        return self._advance()

    def _advance(self) -> PRNGKeyArray:
        """Samplers scramble their keys, so an offset is enough here, and it is cheaper than `jax.random.fold_in`."""
        if id(self.key) not in _draws:
            _draws[id(self.key)] = itertools.count(1)
            weakref.finalize(self.key, _draws.pop, id(self.key))
        words = jax.random.key_data(self.key)
        offset = np.random.SeedSequence(next(_draws[id(self.key)])).generate_state(words.shape[-1])
        return jax.random.wrap_key_data(_fork.bind(words ^ offset), impl=jax.random.key_impl(self.key))


def fresh_key(keys: KeyStream | None) -> PRNGKeyArray:
    if keys is None:
        raise ValueError("This backend draws random numbers, so it needs a key: pass backend.bind(key).")
    return keys.draw()
