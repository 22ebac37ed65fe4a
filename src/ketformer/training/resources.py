"""Compile a computation, and refuse it before it allocates more memory than there is."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import equinox as eqx
import jax

from ketformer.engine.forks import refuse_forked_process
from ketformer.engine.free_memory import require_memory
from ketformer.engine.placement import on_cpu, placed
from ketformer.engine.program_cache import compiled

# By default XLA hands sums to a library too, which is several times slower on them than its own fused loops.
_CPU_OPTIONS: dict[str, str | bool] = {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"}


@lru_cache(maxsize=128)
def _executable(function: Callable[..., Any], structure: Any, signature: tuple[Any, ...], settings: Any) -> Any:
    def on_arrays(*arrays: Any) -> Any:
        supply = iter(arrays)
        leaves = [next(supply) if isinstance(leaf, jax.ShapeDtypeStruct) else leaf for leaf in signature]
        return function(*jax.tree.unflatten(structure, leaves))

    def build() -> Any:
        lowered = jax.jit(on_arrays).lower(*(leaf for leaf in signature if isinstance(leaf, jax.ShapeDtypeStruct)))
        return compiled(lowered, _CPU_OPTIONS if on_cpu() else None)

    program = placed(build)
    require_memory(program.n_bytes, "This model", "Use fewer qubits, tokens or memories, or a smaller batch_size.")
    return program.run


_struct = lru_cache(maxsize=1024)(jax.ShapeDtypeStruct)  # the same object compares at once in the caches here


def _stand_in(shape: tuple[int, ...], dtype: Any) -> jax.ShapeDtypeStruct:
    """With the type that JAX will convert the array to."""
    return _struct(shape, jax.dtypes.canonicalize_dtype(dtype, allow_extended_dtype=True))


def shaped(inputs: Any, *leading: int) -> Any:
    """The shapes of `inputs`, with the sample axis replaced."""
    return jax.tree.map(lambda x: _stand_in((*leading, *x.shape[1:]), x.dtype), inputs)


def signature(tree: Any) -> tuple[Any, tuple[Any, ...]]:
    """A hashable stand-in for a pytree: its structure, its arrays' shapes and its other leaves."""
    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple(_stand_in(x.shape, x.dtype) if eqx.is_array(x) else x for x in leaves)


def compile_for(function: Callable[..., Any], *example: Any) -> Callable[..., Any]:
    """Like `jax.jit`, for arguments shaped like `example`, which may hold `ShapeDtypeStruct`s in place of arrays.

    A call reads only the arguments' arrays, in their order.
    """
    refuse_forked_process()
    executable = _executable(function, *signature(example), (jax.enable_x64.value, jax.default_device.value))
    return lambda *arguments: executable(*filter(eqx.is_array, jax.tree.leaves(arguments)))
