"""The CPU kernel for meshes: send the identity through the beamsplitters, with a column in each lane."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Array, Float

from ketformer.circuit.optics import Mesh
from ketformer.engine.native.functions import sin_cos
from ketformer.engine.native.launch import launch, share_out
from ketformer.engine.native.memory import Pointer, floats, inlined, integers, kernel, skip
from ketformer.engine.native.simd import LANES, Vector, clear, lanes_of, splat, total
from ketformer.engine.native.strips import read_columns, write_columns


@inlined
def _load_angles(table: Pointer, theta: Pointer, phi: Pointer, count: int) -> None:
    """Fill `table` with sin theta, cos theta, sin phi and cos phi, for LANES beamsplitters at a time."""
    for first in range(0, count, LANES):
        entry = skip(table, 4 * (first // LANES))
        read_columns(entry, theta, 1, count, first)
        read_columns(skip(entry, 2), phi, 1, count, first)
        entry[0], entry[1] = sin_cos(entry[0])
        entry[2], entry[3] = sin_cos(entry[2])


@inlined
def _angles(table: Pointer, index: int) -> tuple[Vector, Vector, Vector, Vector]:
    entry = skip(lanes_of(skip(table, 4 * (index // LANES))), index % LANES)
    return splat(entry[0]), splat(entry[LANES]), splat(entry[2 * LANES]), splat(entry[3 * LANES])


@inlined
def _split(rows: Pointer, c: Vector, sr: Vector, si: Vector) -> None:
    ar, ai, br, bi = rows[0], rows[1], rows[2], rows[3]
    rows[0], rows[1] = c * ar - sr * br - si * bi, c * ai - sr * bi + si * br
    rows[2], rows[3] = c * br + sr * ar - si * ai, c * bi + sr * ai + si * ar


@kernel
def forward(sizes: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    n_meshes, per_chunk, n_modes, count = sizes[0], sizes[1], sizes[2], sizes[3]
    tops, rows, table = integers(buffers[0]), scratch, skip(scratch, 2 * n_modes)
    for mesh in range(chunk * per_chunk, min((chunk + 1) * per_chunk, n_meshes)):
        _load_angles(table, skip(floats(buffers[1]), mesh * count), skip(floats(buffers[2]), mesh * count), count)
        for first in range(0, n_modes, LANES):
            clear(rows, 2 * n_modes)
            for lane in range(min(LANES, n_modes - first)):
                lanes_of(rows)[2 * (first + lane) * LANES + lane] = 1.0
            for index in range(count):
                sine, cosine, sin_phi, cos_phi = _angles(table, index)
                _split(skip(rows, 2 * tops[index]), cosine, sine * cos_phi, sine * sin_phi)
            write_columns(skip(floats(buffers[3]), mesh * 2 * n_modes * n_modes), rows, 2 * n_modes, n_modes, first)


@kernel
def backward(sizes: Pointer, buffers: Pointer, scratch: Pointer, chunk: int) -> None:
    """Undo the beamsplitters on the matrix and on its gradient, as the qubit kernel does."""
    n_meshes, per_chunk, n_modes, count = sizes[0], sizes[1], sizes[2], sizes[3]
    tops, rows, d_rows = integers(buffers[0]), scratch, skip(scratch, 2 * n_modes)
    d_angles, table = skip(scratch, 4 * n_modes), skip(scratch, 4 * n_modes + 2 * count)
    for mesh in range(chunk * per_chunk, min((chunk + 1) * per_chunk, n_meshes)):
        _load_angles(table, skip(floats(buffers[1]), mesh * count), skip(floats(buffers[2]), mesh * count), count)
        clear(d_angles, 2 * count)
        for first in range(0, n_modes, LANES):
            read_columns(rows, skip(floats(buffers[3]), mesh * 2 * n_modes * n_modes), 2 * n_modes, n_modes, first)
            read_columns(d_rows, skip(floats(buffers[4]), mesh * 2 * n_modes * n_modes), 2 * n_modes, n_modes, first)
            for index in range(count - 1, -1, -1):
                sine, cosine, sin_phi, cos_phi = _angles(table, index)
                pair, d_pair = skip(rows, 2 * tops[index]), skip(d_rows, 2 * tops[index])
                _split(pair, cosine, -sine * cos_phi, -sine * sin_phi)
                ar, ai, br, bi = pair[0], pair[1], pair[2], pair[3]
                ur, ui, vr, vi = d_pair[0], d_pair[1], d_pair[2], d_pair[3]
                d_cosine = ur * ar + ui * ai + vr * br + vi * bi
                d_real, d_imaginary = vr * ar + vi * ai - ur * br - ui * bi, ui * br - ur * bi + vi * ar - vr * ai
                d_angles[2 * index] += cosine * (cos_phi * d_real + sin_phi * d_imaginary) - sine * d_cosine
                d_angles[2 * index + 1] += sine * (cos_phi * d_imaginary - sin_phi * d_real)
                _split(d_pair, cosine, -sine * cos_phi, -sine * sin_phi)
        for index in range(count):
            floats(buffers[5])[mesh * count + index] = total(d_angles[2 * index])
            floats(buffers[6])[mesh * count + index] = total(d_angles[2 * index + 1])


def _launch(work: Callable[..., None], mesh: Mesh, results: list[tuple[int, ...]], *arrays: Array) -> list[Array]:
    n_meshes, count = arrays[0].shape
    per_chunk, n_chunks = share_out(n_meshes, 20 * count * -(-mesh.n_modes // LANES))
    return launch(
        work,
        [n_meshes, per_chunk, mesh.n_modes, count],
        [np.array([top for _, top in mesh.beamsplitters], np.int32), *arrays],
        results,
        n_chunks=n_chunks,
        scratch=4 * mesh.n_modes + 2 * count + 4 * -(-count // LANES),
    )


def matrices(
    mesh: Mesh, theta: Float[Array, "count beamsplitters"], phi: Float[Array, "count beamsplitters"]
) -> list[Float[Array, "count modes 2 modes"]]:
    return _launch(forward, mesh, [(len(theta), mesh.n_modes, 2, mesh.n_modes)], theta, phi)


def gradients(mesh: Mesh, theta: Array, phi: Array, matrices: Array, d_matrices: Array) -> list[Array]:
    return _launch(backward, mesh, [theta.shape] * 2, theta, phi, matrices, d_matrices)
