"""Apply or undo one row of the table, on each tile of a group."""

from ketformer.engine.native.memory import Pointer, bit_count, inlined, kernel, skip
from ketformer.engine.native.simd import any_less, clear, splat, where_less
from ketformer.engine.qubits.kernel import diagonals, matrices, passes
from ketformer.engine.qubits.kernel.lanes import LANE_BITS
from ketformer.engine.qubits.kernel.passes import Quaternion
from ketformer.engine.qubits.kernel.workspace import Workspace, place, tile_of
from ketformer.engine.qubits.plan import Kind
from ketformer.engine.qubits.tables import CONTROLS, END_TERM, FIRST_TERM, FREE, KIND, TARGET, VARIES

NOT, PHASE, MATRIX = int(Kind.NOT), int(Kind.PHASE), int(Kind.MATRIX)
_SMALLEST_GAIN = 1e-6  # one more shear, even with the largest tangents, then stays well inside float32


@inlined
def _trigonometry(space: Workspace, term: int, tile: int) -> Pointer:
    return skip(space.trigonometry, 3 * place(space, space.terms[2 * term + 1], tile))


@inlined
def _gradient(space: Workspace, term: int, tile: int) -> Pointer:
    return skip(space.row_gradients, place(space, space.terms[2 * term + 1], tile))


@inlined
def _is_shear(space: Workspace, step: Pointer) -> bool:
    count, axes = step[END_TERM] - step[FIRST_TERM], skip(space.terms, 2 * step[FIRST_TERM])
    return step[CONTROLS] == 0 and (count == 1 or (count == 2 and axes[0] != axes[2]))


@inlined
def settle(space: Workspace, tile: int, backward: bool) -> None:
    """Multiply small gains into their amplitudes. Other lanes stay, so that no lane's rounding depends on another."""
    gain = space.gains[tile]
    factor = where_less(gain * gain, _SMALLEST_GAIN**2, gain, 1.0)
    passes.rescale(tile_of(space, space.psi, tile), 2 << space.sizes.n_qubits, factor)
    if backward:
        passes.rescale(tile_of(space, space.lam, tile), 2 << space.sizes.n_qubits, factor)
    space.gains[tile] = gain / factor


@inlined
def _shear(space: Workspace, step: Pointer, n_tiles: int, backward: bool) -> None:
    first, last = step[FIRST_TERM], step[END_TERM] - 1
    axis = space.terms[2 * first]
    next_axis = space.terms[2 * last] if last > first else (axis + 1) % 3
    shape, free = passes.shear_shape(axis, next_axis, step[TARGET]), step[FREE]
    for tile in range(n_tiles):
        one, two, gain = _trigonometry(space, first, tile), _trigonometry(space, last, tile), space.gains[tile]
        cosine, tangent = (two[0], two[2]) if last > first else (splat(1.0), splat(0.0))
        psi, middle_gain = tile_of(space, space.psi, tile), gain * cosine
        if backward:
            gradient, next_gradient = passes.unshear(psi, tile_of(space, space.lam, tile), shape, free, one[2], tangent)
            _gradient(space, first, tile)[0] += gradient * (middle_gain * middle_gain)
            if last > first:
                _gradient(space, last, tile)[0] += next_gradient * (gain * gain)
        else:
            passes.shear(psi, shape, free, one[2], tangent)
        space.gains[tile] = gain = middle_gain * one[0]
        if any_less(gain * gain, _SMALLEST_GAIN**2):
            settle(space, tile, backward)


@inlined
def _controlled_rotation(space: Workspace, step: Pointer, n_tiles: int, backward: bool) -> None:
    term, start = step[FIRST_TERM], 2 * step[CONTROLS]
    shape = passes.shear_shape(space.terms[2 * term], (space.terms[2 * term] + 1) % 3, step[TARGET])
    for tile in range(n_tiles):
        psi, half = skip(tile_of(space, space.psi, tile), start), _trigonometry(space, term, tile)
        if backward:
            lam, gain = skip(tile_of(space, space.lam, tile), start), space.gains[tile]
            gradient = passes.unrotate(psi, lam, shape, step[FREE], half[0], half[1])
            _gradient(space, term, tile)[0] += gradient * (gain * gain)
        else:
            passes.rotate(psi, shape, step[FREE], half[0], half[1])


@inlined
def _matrix(space: Workspace, step: Pointer, tile: int) -> Quaternion:
    w, x, y, z = splat(1.0), splat(0.0), splat(0.0), splat(0.0)
    for term in range(step[FIRST_TERM], step[END_TERM]):
        axis, half = space.terms[2 * term], _trigonometry(space, term, tile)
        c, s = half[0], half[1]
        if axis == 0:
            w, x, y, z = c * w - s * x, c * x + s * w, c * y - s * z, c * z + s * y
        elif axis == 1:
            w, y, z, x = c * w - s * y, c * y + s * w, c * z - s * x, c * x + s * z
        else:
            w, z, x, y = c * w - s * z, c * z + s * w, c * x - s * y, c * y + s * x
    return w, x, y, z


@inlined
def _undo_rotations(space: Workspace, step: Pointer, tile: int) -> None:
    psi, lam = tile_of(space, space.psi, tile), tile_of(space, space.lam, tile)
    w, x, y, z = _matrix(space, step, tile)
    # Three gradients serve all of the fused rotations: they rotate back through each, like a Bloch vector.
    x, y, z = passes.undo_matrix(psi, lam, step[TARGET], step[CONTROLS], step[FREE], (w, -x, -y, -z))
    for term in range(step[END_TERM] - 1, step[FIRST_TERM] - 1, -1):
        axis, half = space.terms[2 * term], _trigonometry(space, term, tile)
        c, s = half[0] * half[0] - half[1] * half[1], 2.0 * half[0] * half[1]
        if axis == 0:
            gradient, y, z = x, c * y + s * z, c * z - s * y
        elif axis == 1:
            gradient, z, x = y, c * z + s * x, c * x - s * z
        else:
            gradient, x, y = z, c * x + s * y, c * y - s * x
        _gradient(space, term, tile)[0] += gradient * (space.gains[tile] * space.gains[tile])


@inlined
def _is_packed(space: Workspace, step: Pointer) -> bool:
    return not step[VARIES] and space.sizes.n_qubits >= LANE_BITS + 3  # smaller ones are quick anyway


@kernel
def _build_diagonal(space: Workspace, step: Pointer, tile: int) -> None:
    packed = _is_packed(space, step)
    n = space.sizes.n_qubits - (LANE_BITS if packed else 0)
    for key in range(n * n + 1):
        space.strings[2 * key], space.strings[2 * key + 1] = splat(1.0), splat(0.0)
    for term in range(step[FIRST_TERM], step[END_TERM]):
        key, half = space.terms[2 * term], _trigonometry(space, term, tile)
        key, signs = diagonals.pack_string(key, space.sizes.n_qubits) if packed else (key, splat(1.0))
        diagonals.multiply(space.strings, key, half[0], -signs * half[1])
    diagonals.build_diagonal(space.diagonal, space.strings, n)


@inlined
def _undo_phase(space: Workspace, step: Pointer, tile: int, n_tiles: int) -> None:
    size, gain = 1 << space.sizes.n_qubits, space.gains[tile]
    if tile == 0 or step[VARIES]:
        _build_diagonal(space, step, tile)
        clear(space.gradients, size)
    psi, lam = tile_of(space, space.psi, tile), tile_of(space, space.lam, tile)
    diagonals.undo_diagonal(psi, lam, space.diagonal, _is_packed(space, step), space.gradients, size, gain * gain)
    if tile == n_tiles - 1 or step[VARIES]:
        diagonals.fold_gradients(space.strings, space.gradients, space.sizes.n_qubits)
        for term in range(step[FIRST_TERM], step[END_TERM]):
            _gradient(space, term, tile)[0] += space.strings[space.terms[2 * term]]


@inlined
def _undo_matrix(space: Workspace, step: Pointer, tile: int, shared: Pointer, d_shared: Pointer) -> None:
    psi, lam, gain = tile_of(space, space.psi, tile), tile_of(space, space.lam, tile), space.gains[tile]
    mask, free, size, matrix = step[TARGET], step[FREE], 1 << bit_count(step[TARGET]), skip(shared, step[FIRST_TERM])
    matrices.multiply_adjoint(psi, mask, free, matrix, space.diagonal, size)
    matrices.add_gradients(psi, lam, mask, free, skip(d_shared, step[FIRST_TERM]), size, gain * gain)
    matrices.multiply_adjoint(lam, mask, free, matrix, space.diagonal, size)


@inlined
def apply(space: Workspace, step: Pointer, n_tiles: int, shared: Pointer) -> None:
    if step[KIND] == MATRIX:
        matrix, size = skip(shared, step[FIRST_TERM]), 1 << bit_count(step[TARGET])
        for tile in range(n_tiles):
            matrices.multiply(tile_of(space, space.psi, tile), step[TARGET], step[FREE], matrix, space.diagonal, size)
    elif step[KIND] == PHASE:
        for tile in range(n_tiles):
            if tile == 0 or step[VARIES]:
                _build_diagonal(space, step, tile)
            psi = tile_of(space, space.psi, tile)
            diagonals.apply_diagonal(psi, space.diagonal, _is_packed(space, step), 1 << space.sizes.n_qubits)
    elif step[KIND] == NOT:
        for tile in range(n_tiles):
            passes.apply_x(tile_of(space, space.psi, tile), step[TARGET], step[CONTROLS], step[FREE])
    elif _is_shear(space, step):
        _shear(space, step, n_tiles, False)
    elif step[END_TERM] - step[FIRST_TERM] == 1:
        _controlled_rotation(space, step, n_tiles, False)
    else:
        for tile in range(n_tiles):
            matrix = _matrix(space, step, tile)
            passes.apply_matrix(tile_of(space, space.psi, tile), step[TARGET], step[CONTROLS], step[FREE], matrix)


@inlined
def undo(space: Workspace, step: Pointer, n_tiles: int, shared: Pointer, d_shared: Pointer) -> None:
    if step[KIND] == MATRIX:
        for tile in range(n_tiles):
            _undo_matrix(space, step, tile, shared, d_shared)
    elif step[KIND] == PHASE:
        for tile in range(n_tiles):
            _undo_phase(space, step, tile, n_tiles)
    elif step[KIND] == NOT:
        for tile in range(n_tiles):
            passes.apply_x(tile_of(space, space.psi, tile), step[TARGET], step[CONTROLS], step[FREE])
            passes.apply_x(tile_of(space, space.lam, tile), step[TARGET], step[CONTROLS], step[FREE])
    elif _is_shear(space, step):
        _shear(space, step, n_tiles, True)
    elif step[END_TERM] - step[FIRST_TERM] == 1:
        _controlled_rotation(space, step, n_tiles, True)
    else:
        for tile in range(n_tiles):
            _undo_rotations(space, step, tile)
