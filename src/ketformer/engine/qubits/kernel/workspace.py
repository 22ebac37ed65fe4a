"""What one worker knows and holds during a call."""

from typing import NamedTuple

import numpy as np

from ketformer.engine.native.functions import sin_cos
from ketformer.engine.native.memory import Pointer, floats, inlined, integers, region, skip
from ketformer.engine.native.simd import LANES, Vector, clear, splat, total, where_less
from ketformer.engine.qubits.tables import CONSTANT, Tables

N_TABLES = 4  # a call's first buffers; its angles and states follow
SMALLEST_COSINE = 2.0**-24  # below float32's resolution, and it keeps tangents finite


class Sizes(NamedTuple):
    n_qubits: int
    n_steps: int
    n_rows: int
    n_varying_rows: int
    n_varying: int
    n_shared: int
    from_zero: int
    batch: int = LANES
    n_projections: int = 0  # the columns of a matrix that multiplies the final states, or 0 for none
    n_paulis: int = 0  # strings that are measured in its place
    keeps_states: int = False
    tiles_per_chunk: int = 1
    tiles_per_group: int = 1  # small states advance together, and share the work on angles that do not vary


def table_sizes(tables: Tables, n_varying: int, n_shared: int) -> Sizes:
    counts = len(tables.steps), len(tables.sources), tables.n_varying_rows
    return Sizes(tables.n_qubits, *counts, n_varying, n_shared, tables.from_zero)


def table_buffers(tables: Tables) -> list[np.ndarray]:
    return [tables.steps, tables.terms, tables.sources, tables.scales.astype(np.float32)]


class Workspace(NamedTuple):
    sizes: Sizes
    steps: Pointer
    terms: Pointer
    sources: Pointer
    scales: Pointer
    gains: Pointer  # for each tile, the factor that its stored amplitudes lack; see `passes.shear`
    trigonometry: Pointer  # the cosine, sine and tangent of half of each row's angle
    row_gradients: Pointer
    staging: Pointer  # one tile's varying angles or readings, on their way in or out
    strings: Pointer  # a factor, or a gradient, for each Z string
    diagonal: Pointer
    psi: Pointer
    lam: Pointer  # this and the next exist only going backward
    gradients: Pointer


def _ends(sizes: Sizes) -> tuple[int, int, int, int, int, int, int, int, int]:
    """Where each part of the scratch ends, in `Workspace`'s order. Gaps keep states in different cache sets."""
    n_rows, size = sizes.n_rows + (sizes.tiles_per_group - 1) * sizes.n_varying_rows, 1 << sizes.n_qubits
    gains = sizes.tiles_per_group
    trigonometry = gains + 3 * n_rows
    row_gradients = trigonometry + n_rows
    staging = row_gradients + sizes.n_varying + 2 * (sizes.n_projections + sizes.n_paulis) + LANES
    strings = staging + 2 * (sizes.n_qubits * sizes.n_qubits + 1)
    diagonal = (strings + 2 * size + 22) & ~1
    psi = diagonal + 2 * size * sizes.tiles_per_group + 22
    lam = psi + 2 * size * sizes.tiles_per_group + 22
    return gains, trigonometry, row_gradients, staging, strings, diagonal, psi, lam, lam + size


def scratch_size(sizes: Sizes, backward: bool) -> int:
    return _ends(sizes)[-1 if backward else -3]


_compiled_ends = inlined(_ends)


@inlined
def open_workspace(header: Pointer, buffers: Pointer, scratch: Pointer) -> Workspace:
    h = header
    sizes = Sizes(h[0], h[1], h[2], h[3], h[4], h[5], h[6], h[7], h[8], h[9], h[10], h[11], h[12])
    ends = _compiled_ends(sizes)
    return Workspace(
        sizes,
        integers(buffers[0]),
        integers(buffers[1]),
        integers(buffers[2]),
        floats(buffers[3]),
        region(scratch, 0, ends[0]),
        region(scratch, ends[0], ends[1] - ends[0]),
        region(scratch, ends[1], ends[2] - ends[1]),
        region(scratch, ends[2], ends[3] - ends[2]),
        region(scratch, ends[3], ends[4] - ends[3]),
        region(scratch, ends[4], ends[5] - ends[4]),
        region(scratch, ends[5], ends[6] - ends[5]),
        region(scratch, ends[6], ends[7] - ends[6]),
        region(scratch, ends[7], ends[8] - ends[7]),
    )


@inlined
def chunk_columns(sizes: Sizes, chunk: int) -> tuple[int, int]:
    width = sizes.tiles_per_chunk * LANES
    return chunk * width, min((chunk + 1) * width, sizes.batch)


@inlined
def place(space: Workspace, row: int, tile: int) -> int:
    """Where a row is kept: one place for each tile if it varies, and after all those, one for the group."""
    n = space.sizes.n_varying_rows
    return row + n * (tile if row < n else space.sizes.tiles_per_group - 1)


@inlined
def tile_of(space: Workspace, tiles: Pointer, tile: int) -> Pointer:
    return skip(tiles, tile * (2 << space.sizes.n_qubits))


@inlined
def _set_angle(space: Workspace, row: int, tile: int, source: Vector) -> None:
    sine, cosine = sin_cos(source * (0.5 * space.scales[row]))
    cosine = where_less(cosine * cosine, SMALLEST_COSINE**2, SMALLEST_COSINE, cosine)
    entry = skip(space.trigonometry, 3 * place(space, row, tile))
    entry[0], entry[1], entry[2] = cosine, sine, sine / cosine


@inlined
def load_shared(space: Workspace, shared: Pointer) -> None:
    for row in range(space.sizes.n_varying_rows, space.sizes.n_rows):
        source = space.sources[row]
        _set_angle(space, row, 0, splat(1.0) if source == CONSTANT else splat(shared[source - space.sizes.n_varying]))


@inlined
def load_varying(space: Workspace, tile: int) -> None:
    """Take a tile's varying angles from `staging`."""
    for row in range(space.sizes.n_varying_rows):
        _set_angle(space, row, tile, space.staging[space.sources[row]])


@inlined
def unload_varying_gradients(space: Workspace, tile: int) -> None:
    """Move the gradients of a tile's varying angles to `staging`."""
    clear(space.staging, space.sizes.n_varying)
    for row in range(space.sizes.n_varying_rows):
        at = place(space, row, tile)
        space.staging[space.sources[row]] += space.row_gradients[at] * (0.5 * space.scales[row])
        space.row_gradients[at] = splat(0.0)


@inlined
def add_shared_gradients(space: Workspace, d_shared: Pointer) -> None:
    for row in range(space.sizes.n_varying_rows, space.sizes.n_rows):
        if space.sources[row] != CONSTANT:
            gradient = total(space.row_gradients[place(space, row, 0)])
            d_shared[space.sources[row] - space.sizes.n_varying] += 0.5 * space.scales[row] * gradient
