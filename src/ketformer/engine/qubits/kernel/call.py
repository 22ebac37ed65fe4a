"""The CPU kernel as JAX functions, with gradients and rules for `vmap`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Float

from ketformer.engine.native.gradients import unless_mapped
from ketformer.engine.native.launch import launch, share_out
from ketformer.engine.native.simd import LANES, VECTOR_BYTES
from ketformer.engine.qubits.kernel import sweeps
from ketformer.engine.qubits.kernel.workspace import Sizes, scratch_size
from ketformer.engine.qubits.tables import VARIES, Tables

_GROUP_BYTES = 16 * 1024  # of states that advance together, so that they stay in the first-level cache
_NO_MATRIX = np.zeros((0, 0), np.float32)


def _launch(
    backward: bool, tables: Tables, shared: Array, varying: Array, matrix: Any, *states: Array, keep: bool = True
) -> list[Array]:
    (n_varying, batch), height, count = varying.shape, 2 << tables.n_qubits, matrix.shape[1]
    n_tiles, passes = -(-batch // LANES), 2 if backward else 1
    tiles_per_chunk, n_chunks = share_out(n_tiles, 1.5 * passes * height * (len(tables.steps) + count // 2 + 1))
    sizes = Sizes(
        n_qubits=tables.n_qubits,
        batch=batch,
        n_steps=len(tables.steps),
        n_rows=len(tables.sources),
        n_varying_rows=tables.n_varying_rows,
        n_varying=n_varying,
        n_shared=len(shared),
        from_zero=tables.from_zero,
        n_projections=count,
        keeps_states=keep,
        tiles_per_chunk=tiles_per_chunk,
        tiles_per_group=min(tiles_per_chunk, max(1, _GROUP_BYTES // (passes * height * VECTOR_BYTES))),
    )
    if backward:
        d_matrix, d_initial = (n_chunks, -(-count // LANES), height, LANES), (0 if tables.from_zero else height, batch)
        results = [(n_chunks, len(shared)), varying.shape, d_matrix, d_initial]
    else:
        results = [(n_tiles * keep, height, LANES) if count else (height, batch), (count, batch)]
    constants = tables.steps, tables.terms, tables.sources, tables.scales.astype(np.float32)
    return launch(
        sweeps.backward if backward else sweeps.forward,
        sizes,
        [*constants, shared, varying, matrix, *states],
        results,
        n_chunks=n_chunks,
        scratch=scratch_size(sizes, backward),
    )


def _all_varying(tables: Tables) -> Tables:
    steps = tables.steps.copy()
    steps[:, VARIES] = 1
    return tables._replace(steps=steps, n_varying_rows=int(np.sum(tables.sources >= 0)))


def _fold(count: int, mapped: Sequence[bool], arrays: Sequence[Array]) -> list[Array]:
    """Merge `vmap`'s axis into the lanes."""
    stacks = (a if has else jnp.broadcast_to(a, (count, *a.shape)) for a, has in zip(arrays, mapped, strict=True))
    return [jnp.moveaxis(stack, 0, 1).reshape(stack.shape[1], count * stack.shape[2]) for stack in stacks]


def _unfold(count: int, array: Array) -> Array:
    return jnp.moveaxis(array.reshape(len(array), count, array.shape[1] // count), 1, 0)


def _spread(count: int, mapped: Sequence[bool], shared: Array, varying: Array) -> tuple[Array, Array]:
    """Fold, and give every lane its own copy of the shared angles, after its varying ones."""
    copies = jnp.broadcast_to(shared[..., None], (*shared.shape, varying.shape[-1]))
    return jnp.zeros(0, shared.dtype), jnp.concatenate(_fold(count, mapped, [copies, varying])[::-1])


def _forward(tables: Tables) -> Callable[..., Array]:
    run = custom_vmap(lambda shared, varying, initial: _launch(False, tables, shared, varying, _NO_MATRIX, initial)[0])

    @run.def_vmap
    def _(count: int, mapped: Sequence[bool], shared: Array, varying: Array, initial: Array) -> tuple[Array, bool]:
        folded = _fold(count, mapped[1:], [varying, initial])
        if not mapped[0]:
            return _unfold(count, run(shared, *folded)), True
        return _unfold(
            count, _forward(_all_varying(tables))(*_spread(count, mapped[:2], shared, varying), folded[1])
        ), True

    return run


def _backward(tables: Tables) -> Callable[..., tuple[Array, Array, Array]]:
    @custom_vmap
    def run(shared: Array, varying: Array, *states: Array) -> tuple[Array, Array, Array]:
        d_shared, d_varying, _, d_initial = _launch(True, tables, shared, varying, _NO_MATRIX, *states)
        return d_shared.sum(0), d_varying, d_initial

    @run.def_vmap
    def _(count: int, mapped: Sequence[bool], shared: Array, varying: Array, *states: Array) -> tuple[tuple, tuple]:
        arrays = (*_spread(count, mapped[:2], shared, varying), *_fold(count, mapped[2:], states))
        _, d_angles, d_initial = _backward(_all_varying(tables))(*arrays)
        d_varying, d_shared = jnp.split(_unfold(count, d_angles), [varying.shape[-2]], axis=1)
        return (d_shared.sum(-1), d_varying, _unfold(count, d_initial)), (True, True, True)

    return run


def _initial_columns(varying: Array, initial: Array | None) -> Array:
    batch = varying.shape[1]
    return jnp.zeros((0, batch), varying.dtype) if initial is None else initial.reshape(-1, batch)


def sweep(
    tables: Tables,
    shared: Float[Array, " shared"],
    varying: Float[Array, "varying batch"],
    initial: Float[Array, "amplitudes 2 batch"] | None,
) -> Float[Array, "amplitudes 2 batch"]:
    def remember(shared: Array, varying: Array, initial: Array) -> tuple[Array, tuple[Array, ...]]:
        final = _forward(tables)(shared, varying, initial)
        return final, (shared, varying, final)

    run = jax.custom_vjp(lambda *arrays: remember(*arrays)[0])
    run.defvjp(remember, lambda saved, d_final: _backward(tables)(*saved, d_final))
    return run(shared, varying, _initial_columns(varying, initial)).reshape(-1, 2, varying.shape[1])


def sweep_and_project(
    tables: Tables,
    shared: Float[Array, " shared"],
    varying: Float[Array, "varying batch"],
    initial: Float[Array, "amplitudes 2 batch"] | None,
    matrix: Float[Array, "2*amplitudes projections"],
) -> Float[Array, "projections batch"]:
    """`matrix.T @ sweep(...)`, while each state is still in the cache. Without a gradient, no state is stored."""
    batch, (height, count) = varying.shape[1], matrix.shape

    def forward(keep: bool, *arrays: Array) -> tuple[Array, ...]:
        return tuple(_launch(False, tables, *arrays, keep=keep))

    def unfused_forward(keep: bool, shared: Array, varying: Array, matrix: Array, initial: Array) -> tuple[Array, ...]:
        final = _forward(tables)(shared, varying, initial)
        tiles = jnp.pad(final, ((0, 0), (0, -batch % LANES))).reshape(height, -1, LANES).swapaxes(0, 1)
        return tiles if keep else tiles[:0], matrix.T @ final

    def backward(*arrays: Array) -> tuple[Array, ...]:
        d_shared, d_varying, d_matrix, d_initial = _launch(True, tables, *arrays)
        return d_shared.sum(0), d_varying, d_matrix.sum(0).swapaxes(0, 1).reshape(height, -1)[:, :count], d_initial

    def unfused_backward(shared: Array, varying: Array, matrix: Array, tiles: Array, d: Array) -> tuple[Array, ...]:
        final = tiles.swapaxes(0, 1).reshape(height, -1)[:, :batch]
        d_shared, d_varying, d_initial = _backward(tables)(shared, varying, final, matrix @ d)
        return d_shared, d_varying, final @ d.T, d_initial

    def remember(*arrays: Array, keep: bool = True) -> tuple[Array, tuple[Array, ...]]:
        tiles, projections = unless_mapped(partial(forward, keep), partial(unfused_forward, keep))(*arrays)
        return projections, (*arrays[:3], tiles)

    run = jax.custom_vjp(lambda *arrays: remember(*arrays, keep=False)[0])
    run.defvjp(lambda *arrays: remember(*arrays), lambda saved, d: unless_mapped(backward, unfused_backward)(*saved, d))
    return run(shared, varying, matrix, _initial_columns(varying, initial))
