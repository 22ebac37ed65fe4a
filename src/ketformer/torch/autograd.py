"""Run a program on tensors: as an operator that PyTorch can trace, and as a node that it can differentiate and map."""

from __future__ import annotations  # the docs import this file without PyTorch

import inspect
from collections.abc import Sequence
from typing import Any

import jax
import jax.dlpack
import numpy as np
import torch

from ketformer.torch.programs import Gradient, Mapped, Program, Shapes, Tangent

_QUICKER_TO_COPY = 2**16  # bytes


def _shared(tensor: torch.Tensor) -> Any:
    """The same memory, unless the tensor has gaps. JAX takes host memory far quicker from NumPy than by itself."""
    return (np if tensor.is_cpu else jax.dlpack).from_dlpack(tensor.detach().resolve_conj().resolve_neg().contiguous())


def _received(array: jax.Array, device: torch.device) -> torch.Tensor:
    if device.type == "cpu" and array.nbytes < _QUICKER_TO_COPY:
        return torch.from_numpy(np.array(array))
    return torch.from_dlpack(array).to(device)


def _shapes(tensors: Sequence[torch.Tensor]) -> Shapes:
    return tuple((tuple(map(int, tensor.shape)), str(tensor.dtype).removeprefix("torch.")) for tensor in tensors)


def _is_inexact(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


@torch.library.custom_op(
    "ketformer::evaluate", mutates_args=(), schema="(str name, int[] varied, Tensor? memo, Tensor[] inputs) -> Tensor[]"
)
def _evaluate(name: str, varied: list[int], memo: torch.Tensor | None, inputs: list[torch.Tensor]) -> list:
    """The program's outputs, and last a memo: an empty tensor that carries the pullback of the `varied` inputs.

    The gradient's program is given that memo. If PyTorch has dropped or replaced it, the forward pass runs again.
    """
    program, device = Program.named(name), inputs[0].device
    new_memo = torch.empty(0, device=device)
    gradient = program.derive(Gradient, tuple(varied), len(inputs)) if varied else None  # or refuse before any job
    if pullback := getattr(memo, "pullbacks", {}).get(name):
        outputs = pullback([_shared(tensor) for tensor in inputs[program.function.n_inputs :]])
    elif gradient and not program.backend.submits_jobs:  # a device is paid for gradients only once they are wanted
        outputs, pullback = gradient.forward(_shapes(inputs), list(map(_shared, inputs)))
        new_memo.pullbacks = {gradient.name: pullback}
    else:
        outputs = program.run(_shapes(inputs), list(map(_shared, inputs)))
    return [*(_received(output, device) for output in outputs), new_memo]


@_evaluate.register_fake
def _(name: str, varied: list[int], memo: torch.Tensor | None, inputs: list[torch.Tensor]) -> list:
    outputs, device = Program.named(name).trace(_shapes(inputs)), inputs[0].device
    blanks = (torch.empty(output.shape, dtype=getattr(torch, output.dtype.name), device=device) for output in outputs)
    return [*blanks, torch.empty(0, device=device)]


class _Node(torch.autograd.Function):
    """An operator alone cannot serve `torch.func` or forward mode."""

    @staticmethod
    def forward(program: Program, varied: tuple[int, ...], memo: torch.Tensor | None, *inputs: torch.Tensor) -> tuple:
        return tuple(_evaluate(program.name, varied, memo, inputs))

    @staticmethod
    def setup_context(context: Any, arguments: tuple, outputs: tuple) -> None:
        context.program, inputs, memo = arguments[0], arguments[3:], outputs[-1]
        context.mark_non_differentiable(memo)
        context.save_for_backward(memo, *inputs)
        context.save_for_forward(*inputs)

    @staticmethod
    @torch.compiler.disable  # or a compiled training step would try to trace JAX
    def backward(context: Any, *cotangents: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        """The gradient is a node like any other, so it has derivatives of its own."""
        memo, *inputs = context.saved_tensors  # this raises if one was changed in place
        varied = tuple(number for number, is_needed in enumerate(context.needs_input_grad[3:]) if is_needed)
        program = context.program.derive(Gradient, varied, len(inputs))
        found = dict(zip(varied, _Node.apply(program, (), memo, *inputs, *cotangents[:-1]), strict=False))
        gradients = (found[number].to(own.device) if number in found else None for number, own in enumerate(inputs))
        return None, None, None, *gradients

    @staticmethod
    def jvp(context: Any, *tangents: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        inputs = context.saved_tensors
        given = {number: own for number, own in enumerate(tangents[3:]) if own is not None and _is_inexact(own)}
        program = context.program.derive(Tangent, tuple(given), len(inputs))
        return *_Node.apply(program, (), None, *inputs, *given.values())[:-1], None

    @staticmethod
    def vmap(info: Any, axes: tuple, program: Program, varied: Any, memo: Any, *inputs: torch.Tensor) -> tuple:
        outputs = _Node.apply(program.derive(Mapped, tuple(axes[3:])), (), None, *inputs)
        return outputs, (*[0] * (len(outputs) - 1), None)


_Node.forward.__signature__ = inspect.signature(_Node.forward)  # type: ignore[attr-defined]  # read at every call


def _differentiable(name: str, inputs: Sequence[torch.Tensor]) -> torch.Tensor:
    varied = tuple(number for number, tensor in enumerate(inputs) if tensor.requires_grad and torch.is_grad_enabled())
    return _Node.apply(Program.named(name), varied, None, *inputs)[0]


# An exported graph keeps operators and drops nodes. This operator puts the node back whenever the graph runs.
torch.library.define("ketformer::run", "(str name, Tensor[] inputs) -> Tensor")
torch.library.impl("ketformer::run", "CompositeImplicitAutograd", _differentiable)


def run(program: Program, inputs: Sequence[torch.Tensor]) -> torch.Tensor:
    """The program's one output, as a node of PyTorch's graph."""
    return (torch.ops.ketformer.run if torch.compiler.is_exporting() else _differentiable)(program.name, inputs)
