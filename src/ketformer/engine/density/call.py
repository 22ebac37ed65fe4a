"""The density kernel as a JAX function with a gradient."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Array, Float
from numpy.typing import NDArray

from ketformer.engine.density import kernel
from ketformer.engine.density.memory import require_room
from ketformer.engine.density.stages import staged
from ketformer.engine.density.tables import Tables, segment_length
from ketformer.engine.machine import n_cores
from ketformer.engine.native.gradients import with_backward
from ketformer.engine.native.launch import launch, share_out
from ketformer.engine.native.simd import LANES, VECTOR_BYTES

_KEPT_BYTES = 2**24  # if all stages' states fit in this, the backward pass keeps them all and needs no segments
_MAX_SCRATCH = 2**31  # vectors: positions in the scratch memory are 32-bit


def _layout(tables: Tables, batch: int) -> tuple[int, int, int, tuple[int, int]]:
    """Tiles in a chunk, chunks, stages in a segment, and the states that a worker holds going forward and backward."""
    size, n_stages = 4**tables.n_qubits, len(staged(tables).stages)
    length = n_stages if size * n_stages * VECTOR_BYTES <= _KEPT_BYTES else segment_length(n_stages)
    shares = share_out(-(-batch // LANES), min(2 * size * len(tables.steps), 2**30))
    return *shares, length, (1, length + -(-n_stages // length))


def require_memory(tables: Tables, batch: int, gradients: bool = False) -> None:
    _, n_chunks, _, n_states = _layout(tables, batch)
    n_bytes = [count * VECTOR_BYTES * min(n_chunks, n_cores()) for count in n_states]
    require_room(tables.n_qubits, n_bytes, gradients, at_most=_MAX_SCRATCH * VECTOR_BYTES)


def sweep(
    tables: Tables,
    picks: NDArray,
    constants: Float[Array, "terms 4 4"],
    factors: Float[Array, "permutations 16"],
    angles: Float[Array, "angles batch"],
) -> Float[Array, "picks batch"]:
    (stages, steps, offsets, block_size), (n_angles, batch) = staged(tables), angles.shape
    per_chunk, n_chunks, length, n_states = _layout(tables, batch)
    counts = len(stages), len(steps), len(tables.terms), n_angles, len(picks), batch, per_chunk, length
    slots, scales = tables.slots_and_scales()
    fixed = [np.array(table, np.int32) for table in (stages, steps, slots, offsets, picks)]

    def call(work: Callable[..., None], gradients: bool, constants: Array, *arrays: Array) -> list[Array]:
        n_blocks = 2 + gradients * max(stage.end - stage.first for stage in stages)
        sizes = kernel.Sizes(4**tables.n_qubits, block_size, n_blocks, *counts)
        return launch(
            work,
            sizes,
            [*fixed, np.array(scales, np.float32), constants[:, 1:], *arrays],
            [(n_angles if gradients else len(picks), batch)],
            n_chunks=n_chunks,
            scratch=kernel.scratch_size(sizes, n_states[gradients]),
        )

    def backward(constants: Array, factors: Array, angles: Array, _: Array, d_picked: Array) -> list[Array]:
        require_memory(tables, batch, gradients=True)
        return [0 * constants, 0 * factors, *call(kernel.backward, True, constants, factors, angles, d_picked)]

    return with_backward(lambda *arrays: call(kernel.forward, False, *arrays), backward, constants, factors, angles)
