"""The kernel's entry points for one stage of large states: copy each tile in, run the steps on it, and copy it back.

A stored state is laid out like a tile, and all its lanes belong to one circuit. See `qubits.stages`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ketformer.engine.native.memory import Pointer, bit_count, floats, inlined, integers, kernel, next_subset, skip
from ketformer.engine.native.simd import LANES, Vector, clear, load, splat, store, total
from ketformer.engine.qubits.kernel import lanes, steps
from ketformer.engine.qubits.kernel.lanes import LANE_BITS
from ketformer.engine.qubits.kernel.workspace import (
    N_TABLES,
    Workspace,
    add_shared_gradients,
    load_shared,
    load_varying,
    open_workspace,
    unload_varying_gradients,
)
from ketformer.engine.qubits.stages import Stage
from ketformer.engine.qubits.tables import CONSTANT, STEP_WIDTH

# The entries of a stage's `geometry`. Masks count a stored state's amplitudes.
_OUTER_MASK, _EXCHANGES, _MOVES = 0, 1, 1 + LANE_BITS
_NO_EXCHANGE = -1


def geometry(stage: Stage) -> NDArray[np.int32]:
    """When a tile's index counts up and carries into bit k, the stored index changes in the bits of move k."""
    exchanges = [dict(stage.exchanges).get(lane, _NO_EXCHANGE) for lane in range(LANE_BITS)]
    moves = np.cumsum([*(1 << bit for bit in stage.tile_bits), 0])
    return np.array([sum(1 << bit for bit in stage.outer_bits), *exchanges, *moves], np.int32)


class _Chunk(NamedTuple):
    """Some of the tiles of one circuit."""

    space: Workspace
    geometry: Pointer
    signed: Pointer
    angles: Pointer
    state_start: int  # in floats
    first_base: int  # the stored index of the first tile's first amplitude
    n_tiles: int


@inlined
def _deposit(number: int, mask: int) -> int:
    """The subset of `mask` that `next_subset` reaches after `number` steps."""
    subset = 0
    while number:
        subset |= (mask & -mask) * (number & 1)
        number, mask = number >> 1, mask & (mask - 1)
    return subset


@inlined
def _open_chunk(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> _Chunk:
    """The header holds the number of qubits, and of chunks for each circuit. A stage brings its own `Sizes`."""
    data, circuit, part = skip(buffers, N_TABLES), chunk // header[1], chunk % header[1]
    space, shape = open_workspace(integers(data[0]), buffers, scratch), integers(data[1])
    angles, n_tiles = skip(floats(data[3]), circuit * space.sizes.n_shared), 1 << bit_count(shape[_OUTER_MASK])
    first, end = part * n_tiles // header[1], (part + 1) * n_tiles // header[1]
    load_shared(space, angles)
    base = _deposit(first, shape[_OUTER_MASK])
    return _Chunk(space, shape, integers(data[2]), angles, circuit * (2 << header[0]), base, end - first)


@kernel
def _read_tile(tile: Pointer, state: Pointer, index: int, moves: Pointer, size: int) -> None:
    for row in range(size):
        tile[2 * row], tile[2 * row + 1] = load(state, 2 * index), load(state, 2 * index + LANES)
        index ^= moves[bit_count(row ^ (row + 1)) - 1]


@kernel
def _write_tile(state: Pointer, tile: Pointer, index: int, moves: Pointer, size: int, gain: Vector) -> None:
    for row in range(size):
        store(state, 2 * index, tile[2 * row] * gain)
        store(state, 2 * index + LANES, tile[2 * row + 1] * gain)
        index ^= moves[bit_count(row ^ (row + 1)) - 1]


@inlined
def _read(own: _Chunk, tile: Pointer, states: Pointer, base: int) -> None:
    _read_tile(tile, skip(states, own.state_start), base, skip(own.geometry, _MOVES), 1 << own.space.sizes.n_qubits)


@inlined
def _write(own: _Chunk, states: Pointer, tile: Pointer, base: int) -> None:
    size, moves = 1 << own.space.sizes.n_qubits, skip(own.geometry, _MOVES)
    _write_tile(skip(states, own.state_start), tile, base, moves, size, own.space.gains[0])


@inlined
def _exchange(own: _Chunk, tile: Pointer) -> None:
    for lane in range(LANE_BITS):
        if own.geometry[_EXCHANGES + lane] != _NO_EXCHANGE:
            lanes.exchange(tile, 2 << own.space.sizes.n_qubits, lane, own.geometry[_EXCHANGES + lane])


@inlined
def _sign(own: _Chunk, number: int, base: int) -> Vector:
    bit = own.signed[2 * number + 1]
    return lanes.lane_signs(bit) if bit < LANE_BITS else splat(1 - 2 * (base >> bit & 1))


@inlined
def _start_tile(own: _Chunk, base: int) -> None:
    for number in range(own.space.sizes.n_varying):
        source = own.signed[2 * number]
        own.space.staging[number] = _sign(own, number, base) * (1.0 if source == CONSTANT else own.angles[source])
    load_varying(own.space, 0)
    own.space.gains[0] = splat(1.0)


@kernel
def forward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes a stage's tables, sizes, geometry and signed angles, each circuit's angles, and states to update."""
    own, states = _open_chunk(header, buffers, scratch, chunk), floats(buffers[N_TABLES + 5])
    space, base = own.space, own.first_base
    for _ in range(own.n_tiles):
        _start_tile(own, base)
        _read(own, space.psi, states, base)
        for step in range(space.sizes.n_steps):
            steps.apply(space, skip(space.steps, STEP_WIDTH * step), 1, own.angles)
        _exchange(own, space.psi)
        _write(own, states, space.psi, base)
        base = next_subset(base, own.geometry[_OUTER_MASK])


@kernel
def backward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes the same and the states' gradients, and undoes the stage on both. Gives each chunk's angles' gradients."""
    own, results = _open_chunk(header, buffers, scratch, chunk), skip(buffers, N_TABLES + 6)
    space, base, states, d_states = own.space, own.first_base, floats(results[0]), floats(results[1])
    d_angles = skip(floats(results[2]), chunk * space.sizes.n_shared)
    clear(space.row_gradients, space.sizes.n_rows)
    for source in range(space.sizes.n_shared):
        d_angles[source] = 0.0
    for _ in range(own.n_tiles):
        _start_tile(own, base)
        _read(own, space.psi, states, base)
        _exchange(own, space.psi)
        _read(own, space.lam, d_states, base)
        _exchange(own, space.lam)
        for step in range(space.sizes.n_steps - 1, -1, -1):
            steps.undo(space, skip(space.steps, STEP_WIDTH * step), 1, own.angles, d_angles)
        _write(own, states, space.psi, base)
        _write(own, d_states, space.lam, base)
        unload_varying_gradients(space, 0)
        for number in range(space.sizes.n_varying):
            if own.signed[2 * number] != CONSTANT:
                d_angles[own.signed[2 * number]] += total(space.staging[number] * _sign(own, number, base))
        base = next_subset(base, own.geometry[_OUTER_MASK])
    add_shared_gradients(space, d_angles)
