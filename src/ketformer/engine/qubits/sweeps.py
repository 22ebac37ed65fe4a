"""The CPU kernel: read a circuit's tables and sweep its steps over tiles of states, forward and backward.

It runs any circuit, so it compiles once per machine. Small states advance in groups of tiles, which share the work
on angles that do not vary.
"""

from typing import NamedTuple

from ketformer.engine.native.memory import Pointer, floats, inlined, integers, kernel, skip
from ketformer.engine.native.simd import LANES, clear, read_columns, sin_cos, splat, total, write_columns
from ketformer.engine.qubits import passes
from ketformer.engine.qubits.passes import Quaternion
from ketformer.engine.qubits.plan import Kind
from ketformer.engine.qubits.tables import (
    CONSTANT,
    CONTROLS,
    END_TERM,
    FIRST_TERM,
    FREE,
    KIND,
    STEP_WIDTH,
    TARGET,
    VARIES,
)

TURN, FLIP = int(Kind.TURN), int(Kind.FLIP)
N_TABLES = 4  # a call's first buffers; its angles and states follow


class Sizes(NamedTuple):
    n_qubits: int
    batch: int
    n_steps: int
    n_rows: int
    n_varying_rows: int
    n_varying: int
    n_shared: int
    from_zero: int
    tiles_per_chunk: int
    tiles_per_group: int


class Run(NamedTuple):
    """A call's tables, and the parts of one worker's scratch memory."""

    sizes: Sizes
    steps: Pointer
    terms: Pointer
    sources: Pointer
    scales: Pointer
    cos_sin: Pointer  # of half of each row's angle
    row_slopes: Pointer
    angles: Pointer  # one tile's varying angles, or their slopes
    strings: Pointer  # a factor, or a slope, for each Z string
    diagonal: Pointer
    psi: Pointer
    lam: Pointer  # this and the next exist only going backward
    slopes: Pointer


def _layout(sizes: Sizes) -> tuple[int, int, int, int, int, int, int, int]:
    """Where each part of the scratch memory ends, in `Run`'s order. Odd gaps keep parts out of the same cache sets."""
    n_rows, size = sizes.n_rows + (sizes.tiles_per_group - 1) * sizes.n_varying_rows, 1 << sizes.n_qubits
    cos_sin = 2 * n_rows
    row_slopes = cos_sin + n_rows
    angles = row_slopes + sizes.n_varying
    strings = angles + 2 * (sizes.n_qubits * sizes.n_qubits + 1)
    diagonal = (strings + 2 * size + 22) & ~1
    psi = diagonal + 2 * size * sizes.tiles_per_group + 22
    lam = psi + 2 * size * sizes.tiles_per_group + 22
    return cos_sin, row_slopes, angles, strings, diagonal, psi, lam, lam + size


def scratch_size(sizes: Sizes, backward: bool) -> int:
    return _layout(sizes)[-1 if backward else -3]


_compiled_layout = inlined(_layout)


@inlined
def _open(header: Pointer, buffers: Pointer, scratch: Pointer) -> Run:
    h = header
    sizes = Sizes(h[0], h[1], h[2], h[3], h[4], h[5], h[6], h[7], h[8], h[9])
    ends = _compiled_layout(sizes)
    return Run(
        sizes,
        integers(buffers[0]),
        integers(buffers[1]),
        integers(buffers[2]),
        floats(buffers[3]),
        scratch,
        skip(scratch, ends[0]),
        skip(scratch, ends[1]),
        skip(scratch, ends[2]),
        skip(scratch, ends[3]),
        skip(scratch, ends[4]),
        skip(scratch, ends[5]),
        skip(scratch, ends[6]),
    )


@inlined
def _place(run: Run, row: int, tile: int) -> int:
    """Where a row is kept: one place for each tile if it varies, and after all those, one for the group."""
    n = run.sizes.n_varying_rows
    return row + n * (tile if row < n else run.sizes.tiles_per_group - 1)


@inlined
def _tile(run: Run, tiles: Pointer, tile: int) -> Pointer:
    return skip(tiles, tile * (2 << run.sizes.n_qubits))


@inlined
def _load_shared(run: Run, shared: Pointer) -> None:
    for row in range(run.sizes.n_varying_rows, run.sizes.n_rows):
        source, at = run.sources[row], 2 * _place(run, row, 0)
        angle = splat(1.0) if source == CONSTANT else splat(shared[source - run.sizes.n_varying])
        run.cos_sin[at + 1], run.cos_sin[at] = sin_cos(angle * (0.5 * run.scales[row]))


@inlined
def _load_varying(run: Run, varying: Pointer, tile: int, column: int) -> None:
    read_columns(run.angles, varying, run.sizes.n_varying, run.sizes.batch, column)
    for row in range(run.sizes.n_varying_rows):
        at = 2 * _place(run, row, tile)
        run.cos_sin[at + 1], run.cos_sin[at] = sin_cos(run.angles[run.sources[row]] * (0.5 * run.scales[row]))


@inlined
def _matrix(run: Run, step: Pointer, tile: int) -> Quaternion:
    w, x, y, z = splat(1.0), splat(0.0), splat(0.0), splat(0.0)
    for term in range(step[FIRST_TERM], step[END_TERM]):
        axis, at = run.terms[2 * term], 2 * _place(run, run.terms[2 * term + 1], tile)
        c, s = run.cos_sin[at], run.cos_sin[at + 1]
        if axis == 0:
            w, x, y, z = c * w - s * x, c * x + s * w, c * y - s * z, c * z + s * y
        elif axis == 1:
            w, y, z, x = c * w - s * y, c * y + s * w, c * z - s * x, c * x + s * z
        else:
            w, z, x, y = c * w - s * z, c * z + s * w, c * x - s * y, c * y + s * x
    return w, x, y, z


@inlined
def _build_diagonal(run: Run, step: Pointer, tile: int) -> None:
    n = run.sizes.n_qubits
    for key in range(n * n + 1):
        run.strings[2 * key], run.strings[2 * key + 1] = splat(1.0), splat(0.0)
    for term in range(step[FIRST_TERM], step[END_TERM]):
        at = 2 * _place(run, run.terms[2 * term + 1], tile)
        passes.multiply(run.strings, run.terms[2 * term], run.cos_sin[at], -run.cos_sin[at + 1])
    passes.build_diagonal(run.diagonal, run.strings, n)


@inlined
def _apply(run: Run, step: Pointer, n_tiles: int) -> None:
    for tile in range(n_tiles):
        psi = _tile(run, run.psi, tile)
        if step[KIND] == TURN:
            passes.turn(psi, step[TARGET], step[CONTROLS], step[FREE], _matrix(run, step, tile))
        elif step[KIND] == FLIP:
            passes.flip(psi, step[TARGET], step[CONTROLS], step[FREE])
        else:
            if tile == 0 or step[VARIES]:
                _build_diagonal(run, step, tile)
            passes.shift(psi, run.diagonal, 1 << run.sizes.n_qubits)


@inlined
def _undo_turn(run: Run, step: Pointer, tile: int) -> None:
    psi, lam = _tile(run, run.psi, tile), _tile(run, run.lam, tile)
    target, controls, free = step[TARGET], step[CONTROLS], step[FREE]
    # Three slopes serve all of the fused rotations: they turn back through each like a Bloch vector.
    x, y, z = passes.pauli_slopes(psi, lam, target, controls, free)
    for term in range(step[END_TERM] - 1, step[FIRST_TERM] - 1, -1):
        axis, at = run.terms[2 * term], _place(run, run.terms[2 * term + 1], tile)
        half_cos, half_sin = run.cos_sin[2 * at], run.cos_sin[2 * at + 1]
        c, s = half_cos * half_cos - half_sin * half_sin, 2.0 * half_cos * half_sin
        if axis == 0:
            slope, y, z = x, c * y + s * z, c * z - s * y
        elif axis == 1:
            slope, z, x = y, c * z + s * x, c * x - s * z
        else:
            slope, x, y = z, c * x + s * y, c * y - s * x
        run.row_slopes[at] += slope
    w, x, y, z = _matrix(run, step, tile)
    passes.turn(psi, target, controls, free, (w, -x, -y, -z))
    passes.turn(lam, target, controls, free, (w, -x, -y, -z))


@inlined
def _undo_phase(run: Run, step: Pointer, tile: int, n_tiles: int) -> None:
    size = 1 << run.sizes.n_qubits
    if tile == 0 or step[VARIES]:
        _build_diagonal(run, step, tile)
        clear(run.slopes, size)
    passes.unshift(_tile(run, run.psi, tile), _tile(run, run.lam, tile), run.diagonal, run.slopes, size)
    if tile == n_tiles - 1 or step[VARIES]:
        passes.fold_slopes(run.strings, run.slopes, run.sizes.n_qubits)
        for term in range(step[FIRST_TERM], step[END_TERM]):
            run.row_slopes[_place(run, run.terms[2 * term + 1], tile)] += run.strings[run.terms[2 * term]]


@inlined
def _undo(run: Run, step: Pointer, n_tiles: int) -> None:
    for tile in range(n_tiles):
        if step[KIND] == TURN:
            _undo_turn(run, step, tile)
        elif step[KIND] == FLIP:
            passes.flip(_tile(run, run.psi, tile), step[TARGET], step[CONTROLS], step[FREE])
            passes.flip(_tile(run, run.lam, tile), step[TARGET], step[CONTROLS], step[FREE])
        else:
            _undo_phase(run, step, tile, n_tiles)


@kernel
def _read_states(tile: Pointer, states: Pointer, sizes: Sizes, column: int) -> None:
    read_columns(tile, states, 2 << sizes.n_qubits, sizes.batch, column)


@kernel
def _write_states(states: Pointer, tile: Pointer, sizes: Sizes, column: int) -> None:
    write_columns(states, tile, 2 << sizes.n_qubits, sizes.batch, column)


@inlined
def _chunk_columns(sizes: Sizes, chunk: int) -> tuple[int, int]:
    width = sizes.tiles_per_chunk * LANES
    return chunk * width, min((chunk + 1) * width, sizes.batch)


@kernel
def forward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Buffers after the tables: shared angles, varying angles, initial states; then the final states."""
    run, data = _open(header, buffers, scratch), skip(buffers, N_TABLES)
    shared, varying, initial, final = floats(data[0]), floats(data[1]), floats(data[2]), floats(data[3])
    sizes = run.sizes
    _load_shared(run, shared)
    start, stop = _chunk_columns(sizes, chunk)
    for first in range(start, stop, sizes.tiles_per_group * LANES):
        n_tiles = min(sizes.tiles_per_group, (stop - first + LANES - 1) // LANES)
        for tile in range(n_tiles):
            psi, column = _tile(run, run.psi, tile), first + tile * LANES
            _load_varying(run, varying, tile, column)
            if sizes.from_zero:
                clear(psi, 2 << sizes.n_qubits)
                psi[0] = splat(1.0)
            else:
                _read_states(psi, initial, sizes, column)
        for step in range(sizes.n_steps):
            _apply(run, skip(run.steps, STEP_WIDTH * step), n_tiles)
        for tile in range(n_tiles):
            _write_states(final, _tile(run, run.psi, tile), sizes, first + tile * LANES)


@kernel
def backward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Buffers after the tables: shared angles, varying angles, final states and their gradient; then the gradients
    of the shared angles (a row for each chunk, so that threads cannot change the sum), varying angles, initial states.
    """
    run, data = _open(header, buffers, scratch), skip(buffers, N_TABLES)
    shared, varying, final, d_final = floats(data[0]), floats(data[1]), floats(data[2]), floats(data[3])
    sizes = run.sizes
    d_shared, d_varying, d_initial = skip(floats(data[4]), chunk * sizes.n_shared), floats(data[5]), floats(data[6])
    _load_shared(run, shared)
    clear(run.row_slopes, sizes.n_rows + (sizes.tiles_per_group - 1) * sizes.n_varying_rows)
    start, stop = _chunk_columns(sizes, chunk)
    for first in range(start, stop, sizes.tiles_per_group * LANES):
        n_tiles = min(sizes.tiles_per_group, (stop - first + LANES - 1) // LANES)
        for tile in range(n_tiles):
            column = first + tile * LANES
            _load_varying(run, varying, tile, column)
            _read_states(_tile(run, run.psi, tile), final, sizes, column)
            _read_states(_tile(run, run.lam, tile), d_final, sizes, column)
        for step in range(sizes.n_steps - 1, -1, -1):
            _undo(run, skip(run.steps, STEP_WIDTH * step), n_tiles)
        for tile in range(n_tiles):
            clear(run.angles, sizes.n_varying)
            for row in range(sizes.n_varying_rows):
                at = _place(run, row, tile)
                run.angles[run.sources[row]] += run.row_slopes[at] * (0.5 * run.scales[row])
                run.row_slopes[at] = splat(0.0)
            write_columns(d_varying, run.angles, sizes.n_varying, sizes.batch, first + tile * LANES)
            if not sizes.from_zero:
                _write_states(d_initial, _tile(run, run.lam, tile), sizes, first + tile * LANES)
    for source in range(sizes.n_shared):
        d_shared[source] = 0.0
    for row in range(sizes.n_varying_rows, sizes.n_rows):
        if run.sources[row] != CONSTANT:
            slope = total(run.row_slopes[_place(run, row, 0)])
            d_shared[run.sources[row] - sizes.n_varying] += 0.5 * run.scales[row] * slope
