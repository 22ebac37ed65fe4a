"""JAX functions of a list of arrays, and their derivatives, under names that PyTorch's graphs can hold."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any
from weakref import WeakValueDictionary

import jax

from ketformer.backends import EXACT, Backend, Exact
from ketformer.engine.forks import refuse_forked_process
from ketformer.training.resources import compile_for

Arrays = Sequence[Any]
Function = Callable[[Backend, Arrays], list[jax.Array]]  # hashable by value, so that equal layers compile once
Shapes = tuple[tuple[tuple[int, ...], str], ...]  # each array's shape and the name of its type


def _of_varied(function: Function, backend: Backend, inputs: Arrays, varied: Sequence[int], *values: Any) -> Arrays:
    changed = dict(zip(varied, values, strict=True))
    return function(backend, [changed.get(number, array) for number, array in enumerate(inputs)])


@dataclass(frozen=True)
class Gradient:
    """From a function's inputs and its outputs' gradients to the gradients of the `varied` inputs."""

    function: Function
    varied: tuple[int, ...]
    n_inputs: int

    def __call__(self, backend: Backend, arrays: Arrays) -> list[jax.Array]:
        _, pullback = self.forward(backend, arrays[: self.n_inputs])
        return self.backward(pullback, arrays[self.n_inputs :])

    def forward(self, backend: Backend, inputs: Arrays) -> tuple[Arrays, Callable]:
        function = partial(_of_varied, self.function, backend, inputs, self.varied)
        return jax.vjp(function, *(inputs[number] for number in self.varied))

    @staticmethod
    def backward(pullback: Callable, cotangents: Arrays) -> list[jax.Array]:
        """JAX's gradients of complex numbers are the conjugates of PyTorch's."""
        return [gradient.conj() for gradient in pullback([cotangent.conj() for cotangent in cotangents])]


@dataclass(frozen=True)
class Tangent:
    """From a function's inputs and the tangents of the `varied` ones to its outputs' tangents."""

    function: Function
    varied: tuple[int, ...]
    n_inputs: int

    def __call__(self, backend: Backend, arrays: Arrays) -> list[jax.Array]:
        function = partial(_of_varied, self.function, backend, arrays[: self.n_inputs], self.varied)
        return jax.jvp(function, [arrays[number] for number in self.varied], list(arrays[self.n_inputs :]))[1]


@dataclass(frozen=True)
class Mapped:
    function: Function
    axes: tuple[int | None, ...]

    def __call__(self, backend: Backend, arrays: Arrays) -> list[jax.Array]:
        return jax.vmap(lambda *own: self.function(backend, own), self.axes)(*arrays)


_LIVING: "WeakValueDictionary[str, Program]" = WeakValueDictionary()
_IN_GRAPHS: set["Program"] = set()  # a graph holds only the name, and may outlive its layer


class Program:
    """A function with its backend. It takes arrays of any shape, and compiles for each."""

    def __init__(self, function: Any, backend: Backend, n_derivatives: int = 0) -> None:
        self.function, self.backend, self._n_derivatives = function, backend, n_derivatives
        self.name = uuid.uuid4().hex
        self._derived: dict[tuple, Program] = {}
        _LIVING[self.name] = self

    def __reduce__(self) -> tuple:
        return Program, (self.function, self.backend, self._n_derivatives)  # a copy needs a name of its own

    @staticmethod
    def named(name: str) -> "Program":
        if (program := _LIVING.get(name)) is None:
            raise RuntimeError(
                "This graph calls a ketformer layer that this process does not have. A graph holds only the layer's "
                "name: build the network here, load its state_dict, and export it again."
            )
        return program

    def derive(self, transform: type, *settings: Any) -> "Program":
        """The program of `transform(function, *settings)`."""
        if (key := (transform, settings)) not in self._derived:
            n_derivatives = self._n_derivatives + (transform in (Gradient, Tangent))
            needs_autodiff = transform is Tangent or n_derivatives > 1
            if n_derivatives and not self.backend.differentiable:
                raise ValueError(
                    "This backend gives no gradients. Call the layer under torch.no_grad(), or give the backend "
                    'gradient="parameter-shift".'
                )
            if needs_autodiff and not isinstance(self.backend, Exact):
                raise RuntimeError("Second and forward-mode derivatives need the Exact backend.")
            backend = Exact("autodiff") if needs_autodiff else self.backend
            self._derived.setdefault(key, Program(transform(self.function, *settings), backend, n_derivatives))
        return self._derived[key]

    def trace(self, shapes: Shapes) -> list[jax.ShapeDtypeStruct]:
        """The outputs' shapes, for a graph that will call this program. Nothing runs, least of all on a device."""
        _IN_GRAPHS.add(self)
        with _precision(shapes):
            inputs = [jax.ShapeDtypeStruct(shape, jax.dtypes.canonicalize_dtype(dtype)) for shape, dtype in shapes]
            backend = EXACT if self.backend.submits_jobs else self.backend
            return jax.eval_shape(partial(self.function, backend), inputs)

    def run(self, shapes: Shapes, arrays: Arrays) -> list[jax.Array]:
        if not self.backend.submits_jobs:
            return self._compiled("__call__", shapes, self.backend, arrays)
        with _precision(shapes):
            return jax.block_until_ready(self.backend.call(self.function, self.backend, arrays))

    def forward(self, shapes: Shapes, inputs: Arrays) -> tuple[list[jax.Array], Callable[[Arrays], list[jax.Array]]]:
        """A `Gradient` in two halves: the outputs, and a function from their gradients to the inputs' gradients."""
        outputs, pullback = self._compiled("forward", shapes, self.backend, inputs)
        return outputs, partial(self._compiled, "backward", shapes, pullback)

    def _compiled(self, method: str, shapes: Shapes, *arguments: Any) -> Any:
        refuse_forked_process()  # such as a DataLoader's worker
        executables = _executables(self, shapes)
        with _precision(shapes):
            if method not in executables:
                executables[method] = compile_for(_Method(self.function, method), *arguments)
            results = executables[method](*arguments)
        # JAX reads PyTorch's own memory, so it must finish before an optimiser can write there.
        jax.block_until_ready(results[0])  # all results arrive together
        return results


@dataclass(frozen=True)
class _Method:
    """A bound method that compares by its owner's value, where Python's own compare by identity."""

    owner: Any
    name: str

    def __call__(self, *arguments: Any) -> Any:
        return getattr(self.owner, self.name)(*arguments)


@lru_cache(maxsize=128)
def _executables(program: Program, shapes: Shapes) -> dict[str, Callable]:
    return {}


def _precision(shapes: Shapes) -> Any:
    return jax.enable_x64(any(dtype in ("float64", "complex128") for _, dtype in shapes))
