"""An Equinox module whose weights PyTorch owns."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import equinox as eqx
import jax
import numpy as np
import torch

from ketformer.backends import EXACT, Backend
from ketformer.torch.autograd import call


@dataclass(frozen=True)
class _Address:
    """The attributes that lead from a `Layer` to one of its tensors."""

    names: tuple[str, ...]


def _as_tensor(leaf: Any) -> Any:
    return torch.from_numpy(np.array(leaf)) if eqx.is_array(leaf) else leaf


def _free_name(step: Any, owner: type[torch.nn.Module]) -> str:
    """A step of a pytree's path, with an underscore if the owner has its own use for that name."""
    name = jax.tree_util.keystr((step,), simple=True).replace(".", "_")
    return f"{name}_" if name == "training" or hasattr(owner, name) else name


def _ask(method: str, layer: Any, tokens: Any, backend: Backend, seed: jax.Array | None, options: dict) -> jax.Array:
    if seed is not None:
        backend = backend.bind(jax.random.wrap_key_data(seed.view(np.uint32), impl="threefry2x32"))
    return getattr(layer, method)(tokens, backend, **options)


class Layer(torch.nn.Module):
    """What `wrap` returns.

    Attributes:
        backend: how measurements are made. Assign another at any time.
    """

    backend: Backend = EXACT

    def __init__(self, layer: eqx.Module, backend: Backend = EXACT) -> None:
        if not (isinstance(layer, eqx.Module) and callable(layer)):
            raise TypeError(
                f"Expected an Equinox module, such as kf.nn.PhotonicAttention(...) or a fitted classifier's model_, "
                f"but got a {type(layer).__name__}."
            )
        super().__init__()
        self.backend = backend
        self._outline = jax.tree.map_with_path(self._adopt, layer)

    def _adopt(self, path: tuple[Any, ...], leaf: Any) -> Any:
        """Register an array under its Equinox name, and leave its address in its place."""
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
        return _Address(tuple(names))

    def forward(self, tokens: Any, **options: Any) -> torch.Tensor:
        """The layer's own call on (batch, tokens, width), with its own options: `mask`, `causal` and so on."""
        return self._call("__call__", tokens, options)

    def attention(self, tokens: Any, **options: Any) -> torch.Tensor:
        """The layer's attention weights."""
        return self._call("attention", tokens, options)

    def unwrap(self) -> eqx.Module:
        """The Equinox module, with a copy of the present weights as NumPy arrays."""
        tensors, rest = eqx.partition(self._with_tensors(), torch.is_tensor)
        return eqx.combine(jax.tree.map(lambda tensor: tensor.numpy(force=True).copy(), tensors), rest)

    def extra_repr(self) -> str:
        return f"{type(self._outline).__name__}, backend={type(self.backend).__name__}"

    def _with_tensors(self) -> eqx.Module:
        """Tensors are looked up at each call, since PyTorch's own tools replace them."""
        return jax.tree.map(
            lambda leaf: reduce(getattr, leaf.names, self) if isinstance(leaf, _Address) else leaf, self._outline
        )

    @torch.compiler.disable
    def _call(self, method: str, tokens: Any, options: dict[str, Any]) -> torch.Tensor:
        if not isinstance(backend := self.backend, Backend):
            raise TypeError(f"backend must be one of kf.backends, such as Noisy(shots=1000), but got {backend!r}.")
        # From PyTorch's generator, so that torch.manual_seed replays the noise.
        seed = torch.randint(2**31, (2,), dtype=torch.int32) if backend.takes_key else None
        tokens, options = jax.tree.map(_as_tensor, (tokens, options))
        return call(
            _ask, method, self._with_tensors(), tokens, backend, seed, options, differentiable=backend.differentiable
        )


def wrap(layer: eqx.Module, backend: Backend = EXACT) -> Layer:
    """Make a `torch.nn.Module` of a layer or model in `kf.nn`, with a copy of its weights as parameters.

    Args:
        layer: any Equinox module that is called as `layer(tokens, backend, **options)` on a batch.
        backend: how measurements are made. `Noisy` draws fresh noise at each call.
    """
    return Layer(layer, backend)
