"""Digests that tell one training run from another, and that are the same in every process."""

import hashlib
import re
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import numpy as np
import optax
from numpy.typing import NDArray

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")  # in the repr of a function


def is_key(array: Any) -> bool:
    return jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)


def raw_bytes(array: Any) -> NDArray[np.uint8]:
    return np.ascontiguousarray(jax.random.key_data(array) if is_key(array) else array).reshape(-1).view(np.uint8)


def digest(*trees: Any) -> str:
    """Covers the pytrees' structure, static fields and leaves."""
    leaves, structure = jax.tree.flatten(trees)
    outline = [(str(leaf.dtype), leaf.shape) if eqx.is_array(leaf) else leaf for leaf in leaves]
    result = hashlib.sha256(_ADDRESS.sub("", f"{structure} {outline}").encode())
    for array in filter(eqx.is_array, leaves):
        result.update(raw_bytes(array).data)
    return result.hexdigest()


def program_digest(function: Callable[..., Any], *arguments: Any) -> str:
    """A function hides its settings in closures, so this reads the program that it traces to."""
    program = jax.make_jaxpr(function)(*arguments)
    return digest(str(program), [raw_bytes(constant) for constant in program.consts])


def optimizer_digest(optimizer: optax.GradientTransformation | None, weights: Any) -> str | None:
    if optimizer is None:
        return None

    def first_step(weights: Any) -> Any:
        searching = {"value": 0.0, "grad": weights, "value_fn": optax.tree.norm}
        return optax.with_extra_args_support(optimizer).update(weights, optimizer.init(weights), weights, **searching)

    return program_digest(first_step, eqx.filter(weights, eqx.is_inexact_array))
