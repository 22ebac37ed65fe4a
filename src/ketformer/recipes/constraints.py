"""A setting's annotation says which values it may take, and `check_settings` holds it to that."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np


@dataclass(frozen=True)
class Between:
    lowest: float
    highest: float = math.inf
    exclusive: bool = False  # of the lowest

    def __contains__(self, value: float) -> bool:
        is_high_enough = value > self.lowest if self.exclusive else value >= self.lowest
        return is_high_enough and value <= self.highest and value != math.inf

    def __str__(self) -> str:
        if self.highest < math.inf:
            return f"from {self.lowest} to {self.highest}"
        return f"above {self.lowest}" if self.exclusive else f"of at least {self.lowest}"


Count = Annotated[int, Between(1)]
Amount = Annotated[float, Between(0)]

_PLAIN: dict[Any, tuple[Any, str]] = {
    NoneType: (NoneType, "None"),
    bool: (bool | np.bool_, "True or False"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str, "a string"),
    Callable: (Callable, "a function or class"),
}


def _allows(hint: Any, value: Any) -> bool:
    origin, parts = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return any(_allows(part, value) for part in parts)
    if origin is Annotated:
        return _allows(parts[0], value) and value in parts[1]
    if origin is Literal:
        return isinstance(value, str) and value in parts
    if origin is Sequence:
        return isinstance(value, list | tuple) and all(_allows(parts[0], each) for each in value)
    if origin in (int, float) and isinstance(value, bool):
        return False
    return origin is Any or isinstance(value, _PLAIN.get(origin, [origin])[0])


def _in_words(hint: Any) -> str:
    origin, parts = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return ", or ".join(map(_in_words, parts))
    if origin is Annotated:
        return f"{_in_words(parts[0])} {parts[1]}"
    if origin is Literal:
        return " or ".join(map(repr, parts))
    if origin is Sequence:
        return f"a list in which each is {_in_words(parts[0])}"
    return _PLAIN[origin][1] if origin in _PLAIN else f"a {origin.__name__}"


@cache
def _hints(owner: type) -> dict[str, Any]:
    return get_type_hints(owner, include_extras=True)


def check_settings(owner: type, values: dict[str, Any]) -> None:
    for name, value in values.items():
        if not _allows(hint := _hints(owner).get(name, Any), value):
            raise ValueError(
                f"The {name!r} parameter of {owner.__name__} must be {_in_words(hint)}, but got {value!r}."
            )
