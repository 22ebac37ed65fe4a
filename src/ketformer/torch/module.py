"""An Equinox module whose weights PyTorch owns."""

from __future__ import annotations  # the docs import this file without PyTorch

from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import equinox as eqx
import jax
import numpy as np
import torch

from ketformer.backends import EXACT, Backend
from ketformer.torch.autograd import run
from ketformer.torch.programs import Arrays, Program


@dataclass(frozen=True)
class _Tensor:
    """Stands in a pytree for one of a list of tensors."""

    number: int


def _filled(outline: Any, arrays: Arrays) -> Any:
    return jax.tree.map(lambda leaf: arrays[leaf.number] if isinstance(leaf, _Tensor) else leaf, outline)


def _as_tensor(leaf: Any) -> Any:
    return torch.from_numpy(np.array(leaf)) if eqx.is_array(leaf) else leaf


def _free_name(step: Any, owner: type[torch.nn.Module]) -> str:
    """A step of a pytree's path, with an underscore if the owner has its own use for that name."""
    name = jax.tree_util.keystr((step,), simple=True).replace(".", "_")
    return f"{name}_" if name == "training" or hasattr(owner, name) else name


@dataclass(frozen=True)
class _Call:
    """A method of a module, as a function of the tensors among its weights and arguments."""

    module: eqx.Module = field(hash=False)  # it may hold lists
    method: str
    structure: Any
    leaves: tuple[Any, ...]

    def __call__(self, backend: Backend, arrays: Arrays) -> list[jax.Array]:
        module, (tokens, options, seed) = _filled((self.module, self.structure.unflatten(self.leaves)), arrays)
        if seed is not None:
            backend = backend.bind(jax.random.wrap_key_data(seed.view(np.uint32), impl="threefry2x32"))
        output = getattr(module, self.method)(tokens, backend, **options)
        if not isinstance(output, jax.Array):
            raise TypeError(f"A wrapped layer returns one array, but this one returned a {type(output).__name__}.")
        return [output]


@torch.compiler.allow_in_graph  # torch.compile then traces the operator within, and not this code
def _call(name: str, method: str, weights: list[torch.Tensor], tokens: Any, /, **options: Any) -> torch.Tensor:
    """Compute in the widest type among the tensors, and at least float32."""
    program, tensors = Program.named(name), list(weights)
    # From PyTorch's generator, so that torch.manual_seed replays the noise.
    seed = torch.randint(2**31, (2,), dtype=torch.int32) if program.backend.takes_key else None
    leaves, structure = jax.tree.flatten((tokens, options, seed))
    for place, leaf in enumerate(leaves):
        if torch.is_tensor(leaf) or eqx.is_array(leaf):
            leaves[place] = _Tensor(len(tensors))
            tensors.append(_as_tensor(leaf))
    widest = reduce(torch.promote_types, {own.dtype for own in tensors if own.is_floating_point()} or {torch.float32})
    working = torch.promote_types(widest, torch.float32)
    inputs = [own.to(working) if own.dtype != working and own.is_floating_point() else own for own in tensors]
    output = run(program.derive(_Call, method, structure, tuple(leaves)), inputs)
    return output.to(widest) if output.is_floating_point() else output


class Layer(torch.nn.Module):
    """What `wrap` returns."""

    def __init__(self, layer: eqx.Module, backend: Backend = EXACT) -> None:
        if not (isinstance(layer, eqx.Module) and callable(layer)):
            raise TypeError(
                f"Expected an Equinox module, such as kf.nn.PhotonicAttention(...) or a fitted classifier's model_, "
                f"but got a {type(layer).__name__}."
            )
        super().__init__()
        self._addresses: list[list[str]] = []
        self._outline = jax.tree.map_with_path(self._adopt, layer)
        self.backend = backend

    @property
    def backend(self) -> Backend:
        """How measurements are made. Assign another at any time."""
        return self._program.backend

    @backend.setter
    def backend(self, backend: Backend) -> None:
        if not isinstance(backend, Backend):
            raise TypeError(f"backend must be one of kf.backends, such as Noisy(shots=1000), but got {backend!r}.")
        self._program = Program(self._outline, backend)

    def _adopt(self, path: tuple[Any, ...], leaf: Any) -> Any:
        """Register an array under its Equinox name, and leave a stand-in in its place."""
        if not eqx.is_array(leaf):
            return leaf
        *folders, name = names = [
            _free_name(step, torch.nn.Module if depth else Layer) for depth, step in enumerate(path)
        ]
        owner: torch.nn.Module = self
        for folder in folders:
            if not hasattr(owner, folder):
                owner.add_module(folder, torch.nn.Module())
            owner = getattr(owner, folder)
        if eqx.is_inexact_array(leaf):
            owner.register_parameter(name, torch.nn.Parameter(_as_tensor(leaf)))
        else:
            owner.register_buffer(name, _as_tensor(leaf))
        self._addresses.append(names)
        return _Tensor(len(self._addresses) - 1)

    def forward(self, tokens: Any, **options: Any) -> torch.Tensor:
        """The layer's own call on (batch, tokens, width), with its own options: `mask`, `causal` and so on."""
        return _call(self._program.name, "__call__", self._tensors(), tokens, **options)

    def attention(self, tokens: Any, **options: Any) -> torch.Tensor:
        """The layer's attention weights."""
        return _call(self._program.name, "attention", self._tensors(), tokens, **options)

    def unwrap(self) -> eqx.Module:
        """The Equinox module, with a copy of the present weights as NumPy arrays."""
        return _filled(self._outline, [tensor.numpy(force=True).copy() for tensor in self._tensors()])

    def extra_repr(self) -> str:
        return f"{type(self._outline).__name__}, backend={type(self.backend).__name__}"

    def _tensors(self) -> list[torch.Tensor]:
        """They are looked up at each call, since PyTorch's own tools replace them."""
        return [reduce(getattr, names, self) for names in self._addresses]


def wrap(layer: eqx.Module, backend: Backend = EXACT) -> Layer:
    """Make a `torch.nn.Module` of a layer or model in `kf.nn`, with a copy of its weights as parameters.

    Args:
        layer: any Equinox module that is called as `layer(tokens, backend, **options)` on a batch.
        backend: how measurements are made. `Noisy` draws fresh noise at each call.
    """
    return Layer(layer, backend)
