"""Give a function its own backward pass, and keep forward mode and higher derivatives.

`jax.custom_vjp` would lose those. Here the function's tangent is a linear primitive: reverse mode transposes it, which
runs the backward pass, and any other use evaluates it through an equal function in plain JAX.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jaxtyping import Array

Function = Callable[..., Sequence[Array]]
Arrays = tuple[Array, ...]

# Its operands are the function's output, the other arrays that were saved, and then the inputs' tangents.
_tangent = Primitive("kernel_tangent")


def _evaluate(*operands: Array, push_forward: Callable[..., Array], **_: Any) -> Array:
    return push_forward(*operands)


def _differentiate(operands: Arrays, tangents: Arrays, *, push_forward: Callable[..., Array], **_: Any) -> Arrays:
    return jax.jvp(push_forward, tuple(operands), tuple(map(ad.instantiate_zeros, tangents)))


def _transpose(d_output: Array, *operands: Array, n_saved: int, pull_back: Function, **_: Any) -> list[Array | None]:
    gradients = pull_back(*map(jnp.asarray, (*operands[:n_saved], ad.instantiate_zeros(d_output))))
    pairs = zip(operands[n_saved:], gradients, strict=True)
    return [*[None] * n_saved, *(gradient if ad.is_undefined_primal(own) else None for own, gradient in pairs)]


def _batch(
    operands: Arrays, axes: Sequence[int | None], *, n_saved: int, push_forward: Callable, pull_back: Function
) -> tuple[Array, int]:
    count = next(operand.shape[axis] for operand, axis in zip(operands, axes, strict=True) if axis is not None)
    new_axes = [None if axis is None and 0 < index < n_saved else 0 for index, axis in enumerate(axes)]
    moved = (
        own if new is None else jnp.broadcast_to(own, (count, *own.shape)) if old is None else jnp.moveaxis(own, old, 0)
        for own, old, new in zip(operands, axes, new_axes, strict=True)
    )
    push_forward, pull_back = jax.vmap(push_forward, new_axes), jax.vmap(pull_back, (*new_axes[:n_saved], 0))
    return _tangent.bind(*moved, n_saved=n_saved, push_forward=push_forward, pull_back=pull_back), 0


_tangent.def_impl(_evaluate)
_tangent.def_abstract_eval(lambda output, *_, **__: output)
mlir.register_lowering(_tangent, mlir.lower_fun(_evaluate, multiple_results=False))
ad.primitive_jvps[_tangent], ad.primitive_transposes[_tangent] = _differentiate, _transpose
batching.primitive_batchers[_tangent] = _batch


def _reverse_mode_only(*_: Array) -> NoReturn:
    raise TypeError(
        "The CPU kernel for qubits gives first derivatives in reverse mode only. For forward mode and higher "
        'derivatives, use the backend Exact("autodiff"), or Noisy("autodiff", ...).'
    )


def _backward_of(plain: Callable[..., Array], n_inputs: int) -> Function:
    return lambda *arrays: jax.vjp(plain, *arrays[:n_inputs])[1](arrays[-1])


def with_backward(
    forward: Function,
    backward: Function,
    *inputs: Array,
    plain: Callable[..., Array] = _reverse_mode_only,
    output_only: Callable[..., Array] | None = None,
) -> Array:
    """The first result of `forward(*inputs)`. Its other results are what the backward pass needs.

    Args:
        backward: takes the inputs, the results and the first result's gradient, and gives each input's gradient.
        plain: the first result in plain JAX, for forward mode and higher derivatives.
        output_only: a cheaper way to the first result, for when no derivative is taken.
    """
    n = len(inputs)
    remember = jax.custom_jvp(lambda *inputs: tuple(forward(*inputs)))
    gradients = jax.custom_jvp(lambda *arrays: tuple(backward(*arrays)))
    gradients.defjvp(lambda arrays, tangents: jax.jvp(_backward_of(plain, n), arrays, tangents))

    def linearised(inputs: Arrays, tangents: Arrays) -> tuple[Arrays, Array]:
        output, *rest = remember(*inputs)
        return (output, *rest), _tangent.bind(
            *(output, *inputs, *rest, *tangents),
            n_saved=1 + n + len(rest),
            push_forward=lambda _, *arrays: jax.jvp(plain, arrays[:n], arrays[-n:])[1],
            pull_back=lambda output, *arrays: gradients(*arrays[:n], output, *arrays[n:]),
        )

    @remember.defjvp
    def _(inputs: Arrays, tangents: Arrays) -> tuple[Arrays, Arrays]:
        results, tangent = linearised(inputs, tangents)
        return results, (tangent, *map(jnp.zeros_like, results[1:]))  # higher derivatives never read the others

    run = jax.custom_jvp(lambda *inputs: output_only(*inputs) if output_only else forward(*inputs)[0])

    @run.defjvp
    def _(inputs: Arrays, tangents: Arrays) -> tuple[Array, Array]:
        results, tangent = linearised(inputs, tangents)
        return results[0], tangent

    return run(*inputs)


def unless_mapped(fast: Function, plain: Function) -> Callable[..., tuple]:
    """`fast`, or under `vmap` its equal, `plain`, which knows how to take the new axis."""
    run = custom_vmap(lambda *arrays: tuple(fast(*arrays)))

    @run.def_vmap
    def _(count: int, mapped: Sequence[bool], *arrays: Array) -> tuple[tuple, tuple]:
        results = tuple(jax.vmap(plain, [0 if has else None for has in mapped])(*arrays))
        return results, (True,) * len(results)

    return run


def with_kernels(plain: Function, forward: Function, backward: Function, *inputs: Array) -> Array:
    """`with_backward`, for a `forward` kernel whose results all equal those of `plain`, which also serves `vmap`."""

    def first(*inputs: Array) -> Array:
        return plain(*inputs)[0]

    backward = unless_mapped(backward, _backward_of(first, len(inputs)))
    return with_backward(unless_mapped(forward, plain), backward, *inputs, plain=first)
