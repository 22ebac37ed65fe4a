"""What every backend with shots or noise shares."""

import dataclasses
import itertools
from collections.abc import Iterator
from numbers import Integral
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


def check_rate(name: str, rate: float | None, highest: float = 1.0) -> None:
    if rate is not None and not 0 <= rate <= highest:
        raise ValueError(f"{name} must be from 0 to {highest:g}, but got {rate}.")


class Randomised(Backend):
    shots: int | None = eqx.field(default=None, static=True, kw_only=True)
    keys: Iterator[PRNGKeyArray] | None = eqx.field(default=None, static=True, kw_only=True, repr=False)

    def __check_init__(self) -> None:
        if self.shots is not None and not (isinstance(self.shots, Integral) and 1 <= self.shots <= MAX_SHOTS):
            raise ValueError(f"shots must be None or a whole number from 1 to {MAX_SHOTS:,}, but got {self.shots!r}.")

    def bind(self, key: PRNGKeyArray) -> Self:
        return dataclasses.replace(self, keys=(jax.random.fold_in(key, number) for number in itertools.count()))

    def fresh_key(self) -> PRNGKeyArray:
        if self.keys is None:
            raise ValueError("This backend draws random numbers, so it needs a key: pass backend.bind(key).")
        return next(self.keys)
