"""The kernel's two entry points: bring a chunk of the batch in, sweep the table's steps over it, and send it out.

States come and go as columns. With projections or Pauli expectations, only those do, and the final states are
kept as whole tiles.
"""

from ketformer.engine.native.memory import Pointer, floats, inlined, integers, kernel, skip
from ketformer.engine.native.products import add_product, long_product
from ketformer.engine.native.simd import LANES, clear, lanes_of, load, splat, store
from ketformer.engine.native.strips import read_columns, write_columns
from ketformer.engine.native.sums import TERMS, carry_all
from ketformer.engine.qubits.kernel import passes, paulis, steps, z_strings
from ketformer.engine.qubits.kernel.workspace import (
    N_TABLES,
    Workspace,
    add_shared_gradients,
    chunk_columns,
    load_shared,
    load_varying,
    open_workspace,
    tile_of,
    unload_varying_gradients,
)
from ketformer.engine.qubits.tables import STEP_WIDTH


@inlined
def _project(space: Workspace, tile: int, matrix: Pointer, projections: Pointer, column: int) -> None:
    height, count = 2 << space.sizes.n_qubits, space.sizes.n_projections
    long_product(space.staging, matrix, 1, count, tile_of(space, space.psi, tile), count, height)
    passes.rescale(space.staging, count, space.gains[tile])
    write_columns(projections, space.staging, count, space.sizes.batch, column)


@inlined
def _pull_back_projection(
    space: Workspace, tile: int, matrix: Pointer, d_projections: Pointer, d_matrix: Pointer, column: int
) -> None:
    """Fill `lam`, and add to the matrix's gradient, which is laid out (columns / LANES, rows, LANES)."""
    height, count = 2 << space.sizes.n_qubits, space.sizes.n_projections
    psi, lam, transposed = tile_of(space, space.psi, tile), tile_of(space, space.lam, tile), skip(space.staging, count)
    read_columns(space.staging, d_projections, count, space.sizes.batch, column)
    for first in range(0, count, LANES):
        clear(transposed, LANES)
        for row in range(min(LANES, count - first)):
            for lane in range(LANES):
                lanes_of(transposed)[lane * LANES + row] = lanes_of(space.staging)[(first + row) * LANES + lane]
        part = skip(d_matrix, first * height)
        clear(lam, height)
        add_product(lam, lanes_of(psi), LANES, 1, transposed, height, LANES)
        for row in range(height):
            store(part, row * LANES, load(part, row * LANES) + lam[row])
    clear(lam, height)
    add_product(lam, matrix, count, 1, space.staging, height, count)


@inlined
def _measure(space: Workspace, tile: int, strings: Pointer, expectations: Pointer, column: int) -> None:
    psi, count, gain = tile_of(space, space.psi, tile), space.sizes.n_paulis, space.gains[tile]
    height, wholes, parts = 2 << space.sizes.n_qubits, space.staging, skip(space.staging, count)
    clear(wholes, 2 * count)
    for row in range(0, height if z_strings.serves_any(strings, count, height) else 0, TERMS):
        length = min(TERMS, height)
        z_strings.add_expectations(skip(psi, row), length, row // 2, strings, count, 1, parts, space.diagonal)
        carry_all(wholes, parts, count)
    for number in range(count):
        pauli = skip(strings, paulis.PAULI_WIDTH * number)
        if not z_strings.serves(pauli, height):
            wholes[number] = pauli[2] * paulis.expectation(psi, psi, height, pauli[0], pauli[1], space.strings)
        wholes[number] *= gain * gain
    write_columns(expectations, wholes, count, space.sizes.batch, column)


@inlined
def _pull_back_measurement(space: Workspace, tile: int, strings: Pointer, d_expectations: Pointer, column: int) -> None:
    psi, lam, height = tile_of(space, space.psi, tile), tile_of(space, space.lam, tile), 2 << space.sizes.n_qubits
    count, gradients = space.sizes.n_paulis, space.staging
    read_columns(gradients, d_expectations, count, space.sizes.batch, column)
    if z_strings.serves_any(strings, count, height):
        z_strings.set_gradients(psi, lam, height, 0, strings, count, 1, gradients, space.diagonal)
    else:
        clear(lam, height)
    for number in range(count):
        pauli = skip(strings, paulis.PAULI_WIDTH * number)
        if not z_strings.serves(pauli, height):
            paulis.add_gradient(psi, lam, height, pauli[0], pauli[1], space.strings, pauli[2] * gradients[number])


@kernel
def forward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes the tables, Paulis, shared angles, varying angles, matrix and initial states. Gives states and readings."""
    space, strings, data = (
        open_workspace(header, buffers, scratch),
        integers(buffers[N_TABLES]),
        skip(buffers, N_TABLES + 1),
    )
    shared, varying, matrix, initial = floats(data[0]), floats(data[1]), floats(data[2]), floats(data[3])
    final, readings, sizes, height = floats(data[4]), floats(data[5]), space.sizes, 2 << space.sizes.n_qubits
    load_shared(space, shared)
    start, stop = chunk_columns(sizes, chunk)
    for first in range(start, stop, sizes.tiles_per_group * LANES):
        n_tiles = min(sizes.tiles_per_group, (stop - first + LANES - 1) // LANES)
        for tile in range(n_tiles):
            psi, column = tile_of(space, space.psi, tile), first + tile * LANES
            read_columns(space.staging, varying, sizes.n_varying, sizes.batch, column)
            load_varying(space, tile)
            space.gains[tile] = splat(1.0)
            if sizes.from_zero:
                clear(psi, height)
                psi[0] = splat(1.0)
            else:
                read_columns(psi, initial, height, sizes.batch, column)
        for step in range(sizes.n_steps):
            steps.apply(space, skip(space.steps, STEP_WIDTH * step), n_tiles, shared)
        for tile in range(n_tiles):
            psi, column, gain = tile_of(space, space.psi, tile), first + tile * LANES, space.gains[tile]
            if sizes.n_projections + sizes.n_paulis == 0:
                passes.rescale(psi, height, gain)
                write_columns(final, psi, height, sizes.batch, column)
                continue
            if sizes.n_paulis:
                _measure(space, tile, strings, readings, column)
            else:
                _project(space, tile, matrix, readings, column)
            for row in range(height if sizes.keeps_states else 0):
                store(final, column * height + row * LANES, psi[row] * gain)


@kernel
def backward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes the tables, Paulis, shared angles, varying angles, matrix, final states, and the gradient of the readings
    or else of the states. Gives the gradients of `forward`'s arguments. Those that the batch shares get a part for
    each chunk, so that the order in which threads run cannot change their sum.
    """
    space, strings, data = (
        open_workspace(header, buffers, scratch),
        integers(buffers[N_TABLES]),
        skip(buffers, N_TABLES + 1),
    )
    shared, varying, matrix, final = floats(data[0]), floats(data[1]), floats(data[2]), floats(data[3])
    sizes, height = space.sizes, 2 << space.sizes.n_qubits
    matrix_size = height * LANES * ((sizes.n_projections + LANES - 1) // LANES)
    d_result, d_shared, d_varying = floats(data[4]), skip(floats(data[5]), chunk * sizes.n_shared), floats(data[6])
    d_matrix, d_initial = skip(floats(data[7]), chunk * matrix_size), floats(data[8])
    load_shared(space, shared)
    clear(space.row_gradients, sizes.n_rows + (sizes.tiles_per_group - 1) * sizes.n_varying_rows)
    for index in range(matrix_size):
        d_matrix[index] = 0.0
    for source in range(sizes.n_shared):
        d_shared[source] = 0.0
    start, stop = chunk_columns(sizes, chunk)
    for first in range(start, stop, sizes.tiles_per_group * LANES):
        n_tiles = min(sizes.tiles_per_group, (stop - first + LANES - 1) // LANES)
        for tile in range(n_tiles):
            psi, column = tile_of(space, space.psi, tile), first + tile * LANES
            read_columns(space.staging, varying, sizes.n_varying, sizes.batch, column)
            load_varying(space, tile)
            space.gains[tile] = splat(1.0)
            if sizes.n_projections + sizes.n_paulis == 0:
                read_columns(psi, final, height, sizes.batch, column)
                read_columns(tile_of(space, space.lam, tile), d_result, height, sizes.batch, column)
                continue
            for row in range(height):
                psi[row] = load(final, column * height + row * LANES)
            if sizes.n_paulis:
                _pull_back_measurement(space, tile, strings, d_result, column)
            else:
                _pull_back_projection(space, tile, matrix, d_result, d_matrix, column)
        for step in range(sizes.n_steps - 1, -1, -1):
            steps.undo(space, skip(space.steps, STEP_WIDTH * step), n_tiles, shared, d_shared)
        for tile in range(n_tiles):
            lam, column = tile_of(space, space.lam, tile), first + tile * LANES
            unload_varying_gradients(space, tile)
            write_columns(d_varying, space.staging, sizes.n_varying, sizes.batch, column)
            if not sizes.from_zero:
                passes.rescale(lam, height, space.gains[tile])
                write_columns(d_initial, lam, height, sizes.batch, column)
    add_shared_gradients(space, d_shared)
