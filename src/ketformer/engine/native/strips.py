"""Move a strip of a matrix's columns into lanes, and back."""

from ketformer.engine.native.memory import Pointer, inlined, kernel, skip
from ketformer.engine.native.simd import LANES, lanes_of, load, splat, store


@kernel
def read_strip(target: Pointer, source: Pointer, n_rows: int, row_step: int, n_columns: int) -> None:
    """Copy up to LANES columns of a matrix into one vector a row. Lanes past `n_columns` read as 0."""
    if n_columns >= LANES:
        for row in range(n_rows):
            target[row] = load(source, row * row_step)
        return
    for row in range(n_rows):
        target[row] = splat(0.0)
    for lane in range(n_columns):
        for row in range(n_rows):
            lanes_of(target)[row * LANES + lane] = source[row * row_step + lane]


@kernel
def write_strip(target: Pointer, source: Pointer, n_rows: int, row_step: int, n_columns: int) -> None:
    if n_columns >= LANES:
        for row in range(n_rows):
            store(target, row * row_step, source[row])
        return
    for lane in range(n_columns):
        for row in range(n_rows):
            target[row * row_step + lane] = lanes_of(source)[row * LANES + lane]


@inlined
def read_columns(target: Pointer, source: Pointer, n_rows: int, width: int, first: int) -> None:
    """The strip of a row-major matrix that starts at column `first`."""
    read_strip(target, skip(source, first), n_rows, width, width - first)


@inlined
def write_columns(target: Pointer, source: Pointer, n_rows: int, width: int, first: int) -> None:
    write_strip(skip(target, first), source, n_rows, width, width - first)
