"""The CPU kernel as JAX functions, with gradients and rules for `vmap`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap, sequential_vmap
from jaxtyping import Array, Float, Inexact

from ketformer.engine.native.gradients import unless_mapped, with_backward
from ketformer.engine.native.launch import launch, share_out
from ketformer.engine.native.simd import LANES, VECTOR_BYTES
from ketformer.engine.native.sums import TERMS
from ketformer.engine.qubits.amplitudes import contract_amplitudes
from ketformer.engine.qubits.kernel import horner, sweeps
from ketformer.engine.qubits.kernel.paulis import pauli_table
from ketformer.engine.qubits.kernel.workspace import scratch_size, table_buffers, table_sizes
from ketformer.engine.qubits.observables import Paulis
from ketformer.engine.qubits.tables import VARIES, Tables

_GROUP_BYTES = 16 * 1024  # of states that advance together, so that they stay in the first-level cache
_NO_MATRIX = np.zeros((0, 0), np.float32)


def _launch(
    backward: bool,
    tables: Tables,
    shared: Array,
    varying: Array,
    matrix: Any,
    *states: Array,
    keep: bool = True,
    paulis: Sequence[str] = (),
) -> list[Array]:
    (n_varying, batch), height, count = varying.shape, 2 << tables.n_qubits, matrix.shape[1]
    n_tiles, passes = -(-batch // LANES), 2 if backward else 1
    tiles_per_chunk, n_chunks = share_out(
        n_tiles,
        1.5 * passes * height * (len(tables.steps) * (1 + 2 * tables.has_matrices) + count // 2 + len(paulis) + 1),
        at_most=TERMS,  # each tile adds a term to its chunk's shared gradients
    )
    sizes = table_sizes(tables, n_varying, len(shared))._replace(
        batch=batch,
        n_projections=count,
        n_paulis=len(paulis),
        keeps_states=keep,
        tiles_per_chunk=tiles_per_chunk,
        tiles_per_group=min(tiles_per_chunk, max(1, _GROUP_BYTES // (passes * height * VECTOR_BYTES))),
    )
    if backward:
        d_matrix, d_initial = (n_chunks, -(-count // LANES), height, LANES), (0 if tables.from_zero else height, batch)
        results = [(n_chunks, len(shared)), varying.shape, d_matrix, d_initial]
    else:
        n_readings = count + len(paulis)
        results = [(n_tiles * keep, height, LANES) if n_readings else (height, batch), (n_readings, batch)]
    return launch(
        sweeps.backward if backward else sweeps.forward,
        sizes,
        [*table_buffers(tables), pauli_table(paulis, tables.n_qubits), shared, varying, matrix, *states],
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
    def unmapped(shared: Array, varying: Array, initial: Array) -> Array:
        return _launch(False, tables, shared, varying, _NO_MATRIX, initial)[0]

    run = custom_vmap(unmapped)

    @run.def_vmap
    def _(count: int, mapped: Sequence[bool], shared: Array, varying: Array, initial: Array) -> tuple[Array, bool]:
        folded = _fold(count, mapped[1:], [varying, initial])
        if not mapped[0]:
            return _unfold(count, run(shared, *folded)), True
        if tables.has_matrices:  # lanes cannot each have their own
            return jax.vmap(sequential_vmap(unmapped), [0 if has else None for has in mapped])(
                shared, varying, initial
            ), True
        return _unfold(
            count, _forward(_all_varying(tables))(*_spread(count, mapped[:2], shared, varying), folded[1])
        ), True

    return run


def _backward(tables: Tables) -> Callable[..., tuple[Array, Array, Array]]:
    def unmapped(shared: Array, varying: Array, *states: Array) -> tuple[Array, Array, Array]:
        d_shared, d_varying, _, d_initial = _launch(True, tables, shared, varying, _NO_MATRIX, *states)
        return d_shared.sum(0), d_varying, d_initial

    if tables.has_matrices:
        return sequential_vmap(unmapped)
    run = custom_vmap(unmapped)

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
    final = with_backward(
        lambda *arrays: [_forward(tables)(*arrays)],
        lambda shared, varying, _, final, d_final: _backward(tables)(shared, varying, final, d_final),
        *(shared, varying, _initial_columns(varying, initial)),
    )
    return final.reshape(-1, 2, varying.shape[1])


def sweep_and_read(
    tables: Tables,
    shared: Float[Array, " shared"],
    varying: Float[Array, "varying batch"],
    initial: Float[Array, "amplitudes 2 batch"] | None,
    wanted: Float[Array, "amplitudes 2 readings"] | Paulis,
) -> Float[Array, "readings batch"]:
    """The real products with the `wanted` states, or Pauli expectations, while each state is still in the cache.

    There is at least one reading. Without a gradient, no state is stored.
    """
    batch, height = varying.shape[1], 2 << tables.n_qubits
    matrix, paulis = (
        (jnp.zeros((height, 0), np.float32), wanted.strings)
        if isinstance(wanted, Paulis)
        else (wanted.reshape(height, -1), ())
    )

    def read(matrix: Array, final: Array) -> Array:
        return (
            Paulis(paulis).expectations(final.reshape(-1, 2, batch))
            if paulis
            else contract_amplitudes("ar,ab->rb", matrix, final)
        )

    def forward(keep: bool, *arrays: Array) -> tuple[Array, ...]:
        return tuple(_launch(False, tables, *arrays, keep=keep, paulis=paulis)[::-1])

    def unfused_forward(keep: bool, shared: Array, varying: Array, matrix: Array, initial: Array) -> tuple[Array, ...]:
        final = _forward(tables)(shared, varying, initial)
        tiles = jnp.pad(final, ((0, 0), (0, -batch % LANES))).reshape(height, -1, LANES).swapaxes(0, 1)
        return read(matrix, final), tiles if keep else tiles[:0]

    def backward(*arrays: Array) -> tuple[Array, ...]:
        d_shared, d_varying, parts, d_initial = _launch(True, tables, *arrays, paulis=paulis)
        d_matrix = parts.sum(0).swapaxes(0, 1).reshape(height, parts.shape[1] * LANES)[:, : matrix.shape[1]]
        return d_shared.sum(0), d_varying, d_matrix, d_initial

    def unfused_backward(shared: Array, varying: Array, matrix: Array, tiles: Array, d: Array) -> tuple[Array, ...]:
        final = tiles.swapaxes(0, 1).reshape(height, -1)[:, :batch]
        d_matrix, d_final = jax.vjp(read, matrix, final)[1](d)
        d_shared, d_varying, d_initial = _backward(tables)(shared, varying, final, d_final)
        return d_shared, d_varying, d_matrix, d_initial

    def remember(*arrays: Array, keep: bool = True) -> tuple[Array, ...]:
        return unless_mapped(partial(forward, keep), partial(unfused_forward, keep))(*arrays)

    return with_backward(
        remember,
        lambda *arrays: unless_mapped(backward, unfused_backward)(*arrays[:3], *arrays[-2:]),
        *(shared, varying, matrix, _initial_columns(varying, initial)),
        output_only=lambda *arrays: remember(*arrays, keep=False)[0],
    )


def polynomial(
    tables: Tables,
    shared: Float[Array, " shared"],
    varying: Float[Array, "varying terms*batch"],
    weights: Inexact[Array, "terms batch"],
    coefficients: Inexact[Array, " degrees"],
) -> Float[Array, "2*amplitudes batch"]:
    """(c_0 + c_1 M + ...) |0...0>, for M the weighted sum of the terms' circuits. It has no gradient."""
    (n_terms, batch), degree, height = weights.shape, len(coefficients) - 1, 2 << tables.n_qubits
    tiles_per_chunk, n_chunks = share_out(-(-batch // LANES), 1.5 * height * (len(tables.steps) + 2) * n_terms * degree)
    sizes = table_sizes(tables, len(varying), len(shared))
    sizes = sizes._replace(batch=batch, tiles_per_chunk=tiles_per_chunk, tiles_per_group=horner.N_STATES)
    reals = jnp.stack([weights.real, weights.imag]), jnp.stack([coefficients.real, coefficients.imag], 1)
    arguments: list[Any] = [*table_buffers(tables), shared, varying, *(own.astype(np.float32) for own in reals)]
    header, scratch = [*sizes, n_terms, degree], scratch_size(sizes, False)
    return launch(horner.forward, header, arguments, [(height, batch)], n_chunks=n_chunks, scratch=scratch)[0]
