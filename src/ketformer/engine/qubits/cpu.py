"""The CPU kernel as a JAX function, with a gradient and a rule for `vmap`."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Float

from ketformer.engine.native.launch import launch
from ketformer.engine.native.simd import LANES, VECTOR_BYTES
from ketformer.engine.qubits import sweeps
from ketformer.engine.qubits.tables import VARIES, Tables

_GROUP_BYTES = 8 * 1024  # of states that advance together; with their gradients, they fit the first-level cache
_CHUNK_UPDATES = 2**14  # vector amplitudes times steps: some 50 us of work, enough to wake a thread for
_MAX_CHUNKS = 256


def _launch(
    backward: bool, tables: Tables, n_qubits: int, from_zero: bool, shared: Array, varying: Array, *states: Array
) -> list[Array]:
    (n_varying, batch), size = varying.shape, 2**n_qubits
    n_tiles = -(-batch // LANES)
    updates = size * max(len(tables.steps), 1) * (3 if backward else 1)
    tiles_per_chunk = min(n_tiles, max(-(-_CHUNK_UPDATES // updates), -(-n_tiles // _MAX_CHUNKS)))
    n_chunks = n_tiles // tiles_per_chunk
    tiles_per_chunk = -(-n_tiles // n_chunks)
    n_chunks = -(-n_tiles // tiles_per_chunk)
    sizes = sweeps.Sizes(
        n_qubits=n_qubits,
        batch=batch,
        n_steps=len(tables.steps),
        n_rows=len(tables.sources),
        n_varying_rows=tables.n_varying_rows,
        n_varying=n_varying,
        n_shared=len(shared),
        from_zero=from_zero,
        tiles_per_chunk=tiles_per_chunk,
        tiles_per_group=min(tiles_per_chunk, max(1, _GROUP_BYTES // (2 * size * VECTOR_BYTES))),
    )
    gradients = [(n_chunks, len(shared)), varying.shape, (0 if from_zero else 2 * size, batch)]
    return launch(
        sweeps.backward if backward else sweeps.forward,
        sizes,
        [tables.steps, tables.terms, tables.sources, tables.scales.astype(np.float32), shared, varying, *states],
        gradients if backward else [(2 * size, batch)],
        n_chunks=n_chunks,
        scratch=sweeps.scratch_size(sizes, backward),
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


def _forward(tables: Tables, n_qubits: int, from_zero: bool) -> Callable[..., Array]:
    run = custom_vmap(lambda *arrays: _launch(False, tables, n_qubits, from_zero, *arrays)[0])

    @run.def_vmap
    def _(count: int, mapped: Sequence[bool], shared: Array, varying: Array, initial: Array) -> tuple[Array, bool]:
        folded = _fold(count, mapped[1:], [varying, initial])
        if not mapped[0]:
            return _unfold(count, run(shared, *folded)), True
        angles = _spread(count, mapped[:2], shared, varying)
        return _unfold(count, _forward(_all_varying(tables), n_qubits, from_zero)(*angles, folded[1])), True

    return run


def _backward(tables: Tables, n_qubits: int, from_zero: bool) -> Callable[..., tuple[Array, Array, Array]]:
    @custom_vmap
    def run(*arrays: Array) -> tuple[Array, Array, Array]:
        d_shared, d_varying, d_initial = _launch(True, tables, n_qubits, from_zero, *arrays)
        return d_shared.sum(0), d_varying, d_initial

    @run.def_vmap
    def _(count: int, mapped: Sequence[bool], shared: Array, varying: Array, *states: Array) -> tuple[tuple, tuple]:
        arrays = (*_spread(count, mapped[:2], shared, varying), *_fold(count, mapped[2:], states))
        _, d_angles, d_initial = _backward(_all_varying(tables), n_qubits, from_zero)(*arrays)
        d_varying, d_shared = jnp.split(_unfold(count, d_angles), [varying.shape[-2]], axis=1)
        return (d_shared.sum(-1), d_varying, _unfold(count, d_initial)), (True, True, True)

    return run


def sweep(
    tables: Tables,
    n_qubits: int,
    shared: Float[Array, " shared"],
    varying: Float[Array, "varying batch"],
    initial: Float[Array, "amplitudes 2 batch"] | None,
) -> Float[Array, "amplitudes 2 batch"]:
    batch = varying.shape[1]
    forward, backward = (make(tables, n_qubits, initial is None) for make in (_forward, _backward))

    def remember(shared: Array, varying: Array, initial: Array) -> tuple[Array, tuple[Array, ...]]:
        final = forward(shared, varying, initial)
        return final, (shared, varying, final)

    run = jax.custom_vjp(lambda *arrays: forward(*arrays))
    run.defvjp(remember, lambda saved, d_final: backward(*saved, d_final))
    start = jnp.zeros((0, batch), varying.dtype) if initial is None else initial.reshape(-1, batch)
    return run(shared, varying, start).reshape(-1, 2, batch)
