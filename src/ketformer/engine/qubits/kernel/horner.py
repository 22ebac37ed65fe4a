"""The kernel's entry point for a polynomial in a weighted sum of circuits, when no gradient is wanted.

A tile goes through all terms and degrees while it is in the cache, and only the result is written.
"""

from ketformer.engine.native.memory import Pointer, floats, inlined, kernel, skip
from ketformer.engine.native.simd import LANES, Vector, clear, splat
from ketformer.engine.native.strips import read_strip, write_columns
from ketformer.engine.qubits.kernel import steps
from ketformer.engine.qubits.kernel.workspace import (
    N_TABLES,
    Sizes,
    chunk_columns,
    load_shared,
    load_varying,
    open_workspace,
    tile_of,
)
from ketformer.engine.qubits.tables import STEP_WIDTH

N_STATES = 3  # tiles of the workspace: a term, the sum so far, and the state that the terms act on
_N_TERMS, _DEGREE = range(len(Sizes._fields), len(Sizes._fields) + 2)  # the header continues with these


@inlined
def _start(state: Pointer, height: int, coefficient: Pointer) -> None:
    clear(state, height)
    state[0], state[1] = splat(coefficient[0]), splat(coefficient[1])


@inlined
def _add_multiple(sums: Pointer, psi: Pointer, height: int, real: Vector, imaginary: Vector) -> None:
    for row in range(0, height, 2):
        a, b = psi[row], psi[row + 1]
        sums[row], sums[row + 1] = sums[row] + a * real - b * imaginary, sums[row + 1] + a * imaginary + b * real


@kernel
def forward(header: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Takes the tables, shared angles, varying angles, weights and coefficients. Gives the states.

    Angles and weights have a column for each sample of each term. A weight or coefficient is two reals.
    """
    space, data = open_workspace(header, buffers, scratch), skip(buffers, N_TABLES)
    shared, varying, weights, coefficients = floats(data[0]), floats(data[1]), floats(data[2]), floats(data[3])
    sizes, height, width = space.sizes, 2 << space.sizes.n_qubits, header[_N_TERMS] * space.sizes.batch
    psi, sums, before = space.psi, tile_of(space, space.psi, 1), tile_of(space, space.psi, 2)
    load_shared(space, shared)
    start, stop = chunk_columns(sizes, chunk)
    for column in range(start, stop, LANES):
        _start(sums, height, skip(coefficients, 2 * header[_DEGREE]))
        for degree in range(header[_DEGREE] - 1, -1, -1):
            sums, before = before, sums
            _start(sums, height, skip(coefficients, 2 * degree))
            for first in range(column, width, sizes.batch):
                read_strip(space.staging, skip(varying, first), sizes.n_varying, width, stop - column)
                load_varying(space, 0)
                space.gains[0] = splat(1.0)
                for row in range(height):
                    psi[row] = before[row]
                for step in range(sizes.n_steps):
                    steps.apply(space, skip(space.steps, STEP_WIDTH * step), 1, shared)
                read_strip(space.staging, skip(weights, first), 2, width, stop - column)
                _add_multiple(sums, psi, height, space.staging[0] * space.gains[0], space.staging[1] * space.gains[0])
        write_columns(floats(data[4]), sums, height, sizes.batch, column)
