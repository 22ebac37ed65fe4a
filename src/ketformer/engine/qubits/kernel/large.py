"""The CPU kernel for large states as JAX functions. Each circuit fills all lanes and all cores, stage by stage."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from ketformer.engine.native.gradients import with_backward
from ketformer.engine.native.launch import launch, share_out
from ketformer.engine.native.simd import LANES
from ketformer.engine.native.sums import TERMS
from ketformer.engine.qubits.kernel import segments, tiles
from ketformer.engine.qubits.kernel.lanes import LANE_BITS
from ketformer.engine.qubits.kernel.paulis import pauli_table
from ketformer.engine.qubits.kernel.workspace import Sizes, scratch_size, table_buffers, table_sizes
from ketformer.engine.qubits.observables import Paulis
from ketformer.engine.qubits.plan import Part
from ketformer.engine.qubits.stages import Schedule, Stage, schedule, widest

Stored = Float[Array, "circuits rows 2 lanes"]

TILE_WIRES = 10  # with their gradients, such tiles take 256 KB at 16 lanes, and stay in the second-level cache
GROUP_QUBITS = 19  # circuits advance in groups with this many qubits' amplitudes, for the last-level cache
ALWAYS_FROM_QUBITS = 16
_LARGEST_BATCHES = {12: LANES // 4, 13: LANES // 2, 14: LANES, 15: LANES}  # for fewer qubits


def suits(n_qubits: int, parts: Sequence[Part], batch: int) -> bool:
    """Whether stages are possible, and faster than one circuit in each lane, which leaves lanes and cores idle."""
    is_faster = n_qubits >= ALWAYS_FROM_QUBITS or batch <= _LARGEST_BATCHES.get(n_qubits, 0)
    return is_faster and widest(parts) <= n_qubits - LANE_BITS


def _chunks_each(n_circuits: int, n_items: int, cycles: float) -> int:
    """Chunks for each circuit's items. Both counts are powers of two, and each item adds a term to a chunk's sums."""
    per_chunk = share_out(n_circuits * n_items, cycles, at_most=min(n_items, TERMS))[0]
    return n_items >> per_chunk.bit_length() - 1


def _stacked(rows: Sequence[ArrayLike]) -> np.ndarray:
    """Each stage's table, flat and padded to the longest."""
    flat = list(map(np.ravel, rows))
    length = max(1, *map(len, flat))
    return np.stack([np.pad(own, (0, length - len(own))) for own in flat])


def _scan_stages(backward: bool, stages: Sequence[Stage], angles: Array, *states: Array) -> list[Array]:
    """Update the states in place. Going backward, there are two, and the angles' gradients follow them."""
    (n_circuits, n_angles), n_qubits = angles.shape, states[0][0].size.bit_length() - 2
    sizes: list[Sizes] = [table_sizes(stage.tables, len(stage.signed), n_angles) for stage in stages]
    n_wires, n_steps = sizes[0].n_qubits, np.mean([own.n_steps for own in sizes])
    n_chunks = _chunks_each(
        n_circuits, 1 << n_qubits - LANE_BITS - n_wires, len(states) * (n_steps + 4) * (3 << n_wires)
    )
    tables = (
        (*table_buffers(stage.tables), np.array(own, np.int32), tiles.geometry(stage), np.array(stage.signed, np.int32))
        for stage, own in zip(stages, sizes, strict=True)
    )

    def run(carried: list[Array], own: list[Any]) -> tuple[list[Array], None]:
        results = launch(
            tiles.backward if backward else tiles.forward,
            [n_qubits, n_chunks],
            [*own, angles, *carried[: len(states)]],
            [*(state.shape for state in states), *[(n_circuits, n_chunks, n_angles)] * backward],
            n_chunks=n_circuits * n_chunks,
            scratch=max(scratch_size(own, backward) for own in sizes),
            in_place=len(states),
        )
        return [*results[:2], carried[2] + results[2].sum(1)] if backward else results, None

    start = [*states, *[jnp.zeros_like(angles)] * backward]
    return lax.scan(run, start, list(map(_stacked, zip(*tables, strict=True))), reverse=backward)[0]


def _evolved(stages: Sequence[Stage], angles: Array, initial: Stored) -> Stored:
    return with_backward(
        partial(_scan_stages, False, stages),
        lambda angles, _, final, d_final: _scan_stages(True, stages, angles, final, d_final)[:0:-1],
        *(angles, initial),
    )


def _expectations(paulis: Paulis, layout: Sequence[int], states: Stored) -> Float[Array, "circuits paulis"]:
    n_qubits, n_circuits, count = len(layout), len(states), len(paulis.strings)
    stored = ["".join(string.ljust(n_qubits, "I")[wire] for wire in reversed(layout)) for string in paulis.strings]
    table, height = pauli_table(stored, n_qubits), min(2 * states.shape[1], segments.MAX_HEIGHT)
    n_segments = 2 * states.shape[1] // height
    n_chunks = _chunks_each(n_circuits, n_segments, 2 * height * (count + 2))

    def run(work: Callable[..., None], shape: tuple[int, ...], *arrays: Array) -> list[Array]:
        header, scratch = [height, count, n_segments // n_chunks, n_chunks], segments.scratch_size(count)
        return launch(work, header, [table, *arrays], [shape], n_chunks=n_circuits * n_chunks, scratch=scratch)

    return with_backward(
        lambda states: [run(segments.forward, (n_circuits, n_chunks, count), states)[0].sum(1)],
        lambda states, _, d_readings: run(segments.backward, states.shape, states, d_readings),
        states,
    )


def _stored_axes(layout: Sequence[int]) -> list[int]:
    """A stored state's axes, among those of (circuit, *wires, real or imaginary)."""
    wires = [1 + wire for wire in reversed(layout)]
    return [0, *wires[:-LANE_BITS], 1 + len(layout), *wires[-LANE_BITS:]]


def _by_wire(states: Array) -> Array:
    return states.reshape(len(states), *[2] * (states[0].size.bit_length() - 1))


def _run_group(plan: Schedule, paulis: Paulis | None, angles: Array, initial: Array | None) -> Array:
    shape = len(angles), 2 ** len(plan.first_layout) // LANES, 2, LANES
    if initial is None:
        start = jnp.zeros(shape, angles.dtype).at[:, 0, 0, 0].set(1)
    else:
        start = _by_wire(initial).transpose(_stored_axes(plan.first_layout)).reshape(shape)
    final = _evolved(plan.stages, angles, start)
    if paulis is not None:
        return _expectations(paulis, plan.last_layout, final)
    return _by_wire(final).transpose(np.argsort(_stored_axes(plan.last_layout))).reshape(len(angles), -1, 2)


def sweep(
    n_qubits: int,
    parts: tuple[Part, ...],
    matrices: Float[Array, " entries"],
    angles: Float[Array, "angles batch"],
    initial: Float[Array, "amplitudes 2 batch"] | None,
    paulis: Paulis | None = None,
) -> Float[Array, "amplitudes 2 batch"] | Float[Array, "paulis batch"]:
    """The final states, or the expectations of `paulis` in them."""
    (n_angles, batch), n_wires = angles.shape, max(min(TILE_WIRES, n_qubits - LANE_BITS), widest(parts))
    plan = schedule(n_qubits, parts, n_angles, initial is None, n_wires, LANE_BITS)
    n_groups = -(-batch // (1 << max(GROUP_QUBITS - n_qubits, 0)))
    size = -(-batch // n_groups)

    def grouped(columns: Array) -> Array:
        padded = jnp.pad(jnp.moveaxis(columns, -1, 0), [(0, n_groups * size - batch), *[(0, 0)] * (columns.ndim - 1)])
        return padded.reshape(n_groups, size, *columns.shape[:-1])

    def run(group: tuple[Array, Array | None]) -> Array:
        own = jnp.concatenate([group[0], jnp.broadcast_to(matrices, (size, len(matrices)))], 1)
        return _run_group(plan, paulis, own, group[1])

    results = lax.map(run, (grouped(angles), None if initial is None else grouped(initial)))
    return jnp.moveaxis(results.reshape(-1, *results.shape[2:])[:batch], 0, -1)
