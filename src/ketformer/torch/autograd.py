"""Run a JAX function on tensors, as one node of PyTorch's graph."""

from __future__ import annotations  # the docs import this file without PyTorch

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import jax
import jax.dlpack
import numpy as np
import torch
from numpy.typing import NDArray

from ketformer.training.resources import compile_for


class _Place(NamedTuple):
    """Stands for a tensor or an array among a call's arguments."""

    shape: tuple[int, ...]
    dtype: Any
    needs_gradient: bool


class _Program:
    """A function, with all about its arguments that compiled code depends on."""

    def __init__(self, function: Callable[..., jax.Array], structure: Any, leaves: tuple[Any, ...]) -> None:
        self._function, self._structure, self._leaves = function, structure, leaves
        self._compiled: dict[Callable, Callable] = {}
        places = [leaf for leaf in leaves if isinstance(leaf, _Place)]
        self.varied = [number for number, place in enumerate(places) if place.needs_gradient]
        self.x64 = any(place.dtype is torch.float64 for place in places)

    def evaluate(self, arrays: Sequence[Any]) -> jax.Array:
        supply = iter(arrays)
        leaves = [next(supply) if isinstance(leaf, _Place) else leaf for leaf in self._leaves]
        output = self._function(*jax.tree.unflatten(self._structure, leaves))
        if not isinstance(output, jax.Array):
            raise TypeError(f"A wrapped layer returns one array, but this one returned a {type(output).__name__}.")
        return output

    def evaluate_with_pullback(self, arrays: Sequence[Any]) -> tuple[jax.Array, Callable]:
        def of_varied(varied: dict[int, jax.Array]) -> jax.Array:
            return self.evaluate([varied.get(number, array) for number, array in enumerate(arrays)])

        return jax.vjp(of_varied, {number: arrays[number] for number in self.varied})

    def gradients(self, pullback: Callable, slope: jax.Array) -> dict[int, jax.Array]:
        """JAX's gradients of complex numbers are the conjugates of PyTorch's."""
        return {number: gradient.conj() for number, gradient in pullback(slope.conj())[0].items()}

    def run(self, method: Callable, *arguments: Any) -> Any:
        with jax.enable_x64(self.x64):
            if method not in self._compiled:
                self._compiled[method] = compile_for(method, *arguments)
            # JAX reads PyTorch's own memory, so it must finish before an optimiser can write there.
            return jax.block_until_ready(self._compiled[method](*arguments))


_program = lru_cache(maxsize=128)(_Program)


def _shared(tensor: torch.Tensor | NDArray) -> Any:
    """The same memory, unless the tensor has gaps. JAX takes host memory far quicker from NumPy than by itself."""
    if not isinstance(tensor, torch.Tensor):
        return tensor
    return (np if tensor.is_cpu else jax.dlpack).from_dlpack(tensor.detach().resolve_conj().resolve_neg().contiguous())


class _Node(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, program: _Program, *tensors: torch.Tensor | NDArray) -> torch.Tensor:
        output, context.pullback = program.run(program.evaluate_with_pullback, list(map(_shared, tensors)))
        context.program = program
        context.save_for_backward(*(tensor if torch.is_tensor(tensor) else None for tensor in tensors))
        return torch.from_dlpack(output)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, slope: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        program, tensors = context.program, context.saved_tensors  # this raises if one was changed in place
        gradients: list[torch.Tensor | None] = [None] * len(tensors)
        for number, gradient in program.run(program.gradients, context.pullback, _shared(slope)).items():
            gradients[number] = torch.from_dlpack(gradient).to(tensors[number].device)
        return None, *gradients


def _outline(leaf: Any) -> Any:
    if isinstance(leaf, torch.Tensor):
        return _Place(tuple(leaf.shape), leaf.dtype, leaf.requires_grad and torch.is_grad_enabled())
    return _Place(leaf.shape, leaf.dtype, False) if isinstance(leaf, np.generic | np.ndarray) else leaf


def call(function: Callable[..., jax.Array], *arguments: Any, differentiable: bool = True) -> torch.Tensor:
    """`function(*arguments)`, where tensors stand for arrays. It computes in their widest type, and at least float32.

    A function that is not differentiable runs without compiling, so that it may wait for a device or raise.
    """
    leaves, structure = jax.tree.flatten(arguments)
    floats = {
        number: leaf
        for number, leaf in enumerate(leaves)
        if isinstance(leaf, torch.Tensor) and leaf.is_floating_point()
    }
    widest = reduce(torch.promote_types, {tensor.dtype for tensor in floats.values()} or {torch.float32})
    working = torch.promote_types(widest, torch.float32)
    for number, tensor in floats.items():
        leaves[number] = tensor.to(working)
    outline = tuple(map(_outline, leaves))
    tensors = [leaf for leaf, place in zip(leaves, outline, strict=True) if isinstance(place, _Place)]
    program = _program(function, structure, outline)
    if program.varied and not differentiable:
        raise ValueError(
            "This backend gives no gradients. Call the layer under torch.no_grad(), or use Exact or Noisy."
        )
    if program.varied:
        output = _Node.apply(program, *tensors)
    elif differentiable:
        output = torch.from_dlpack(program.run(program.evaluate, list(map(_shared, tensors))))
    else:
        with jax.enable_x64(program.x64):
            output = torch.from_dlpack(program.evaluate([jax.device_put(_shared(tensor)) for tensor in tensors]))
    return output.to(tensors[0].device, widest if output.is_floating_point() else output.dtype)
