"""What every backend with shots or noise shares."""

import copy
import itertools
from collections.abc import Iterator
from typing import Any, Self

import equinox as eqx
import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from ketformer.backends.backend import Backend

MAX_SHOTS = 2**24  # float32 counts exactly up to here


def rate_field() -> Any:
    """A noise rate. It is kept as an array, so that a sweep compiles once; 0 is kept as None, so that it is free."""
    return eqx.field(default=None, converter=lambda rate: np.float64(rate) if rate else None, kw_only=True)


def _plain_count(shots: Any) -> Any:
    return int(shots) if isinstance(shots, np.integer) else shots


def check_rate(name: str, rate: float | None, highest: float = 1.0) -> None:
    if rate is not None and not 0 <= rate <= highest:
        raise ValueError(f"{name} must be from 0 to {highest:g}, but got {rate}.")


def _offset(key: PRNGKeyArray, number: int) -> PRNGKeyArray:
    """Another key, far from any that a user would choose. Samplers scramble their keys, so `fold_in` need not."""
    words = jax.random.key_data(key)
    offset = np.random.SeedSequence(number).generate_state(words.shape[-1])
    return jax.random.wrap_key_data(words ^ offset, impl=jax.random.key_impl(key))


class Randomised(Backend):
    shots: int | None = eqx.field(default=None, converter=_plain_count, static=True, kw_only=True)
    keys: Iterator[PRNGKeyArray] | None = eqx.field(default=None, static=True, init=False, repr=False)

    def __check_init__(self) -> None:
        if self.shots is not None and not (type(self.shots) is int and 1 <= self.shots <= MAX_SHOTS):
            raise ValueError(f"shots must be None or a whole number from 1 to {MAX_SHOTS:,}, but got {self.shots!r}.")

    def bind(self, key: PRNGKeyArray) -> Self:
        bound = copy.copy(self)  # not built anew, since traced rates cannot be checked
        object.__setattr__(bound, "keys", (_offset(key, number) for number in itertools.count(1)))
        return bound

    def fresh_key(self) -> PRNGKeyArray:
        if self.keys is None:
            raise ValueError("This backend draws random numbers, so it needs a key: pass backend.bind(key).")
        return next(self.keys)
