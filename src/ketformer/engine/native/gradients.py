"""Let a pair of kernels stand in for a JAX function."""

from collections.abc import Callable, Sequence

import jax
from jax.custom_batching import custom_vmap
from jaxtyping import Array

Function = Callable[..., Sequence[Array]]


def unless_mapped(fast: Function, plain: Function) -> Callable[..., tuple]:
    """`fast`, or under `vmap` its equal, `plain`, which knows how to take the new axis."""
    run = custom_vmap(lambda *arrays: tuple(fast(*arrays)))

    @run.def_vmap
    def _(count: int, mapped: Sequence[bool], *arrays: Array) -> tuple[tuple, tuple]:
        results = tuple(jax.vmap(plain, [0 if has else None for has in mapped])(*arrays))
        return results, (True,) * len(results)

    return run


def with_kernels(plain: Function, forward: Function, backward: Function, *inputs: Array) -> Array:
    """The first result of `plain(*inputs)`, by kernels. The other results are what the gradient needs.

    `forward` equals `plain`, and `backward(*inputs, *results, d_first)` gives the gradient of each input.
    """

    def remember(*inputs: Array) -> tuple[Array, tuple[Array, ...]]:
        results = unless_mapped(forward, plain)(*inputs)
        return results[0], (*inputs, *results)

    def plain_backward(*arrays: Array) -> tuple[Array, ...]:
        return jax.vjp(lambda *inputs: plain(*inputs)[0], *arrays[: len(inputs)])[1](arrays[-1])

    run = jax.custom_vjp(lambda *inputs: remember(*inputs)[0])
    run.defvjp(remember, lambda saved, d_first: unless_mapped(backward, plain_backward)(*saved, d_first))
    return run(*inputs)
