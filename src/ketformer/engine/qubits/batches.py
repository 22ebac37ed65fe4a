"""Check a batch of circuits, and lay it out as columns, with its first axis running fastest."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from ketformer.circuit import Circuit
from ketformer.engine.qubits.amplitudes import Amplitudes, broadcast, reverse_batch

MAX_QUBITS = 25  # positions in the kernel's scratch memory are 32-bit

Blocks = Sequence[Float[Array, "... _"]]


def check_qubits(n_qubits: int) -> None:
    if n_qubits > MAX_QUBITS:
        raise MemoryError(f"States of {n_qubits} qubits do not fit in memory: the limit is {MAX_QUBITS} qubits.")


def _is_shared(block: Array) -> bool:
    return block.size == block.shape[-1]


class Batch(NamedTuple):
    shape: tuple[int, ...]
    angles: Blocks
    initial: Amplitudes | None
    dtype: jnp.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def varies(self) -> tuple[bool, ...]:
        """For each angle, whether it differs between the circuits."""
        return tuple(not _is_shared(block) for block in self.angles for _ in range(block.shape[-1]))

    def shared(self) -> Float[Array, " shared"]:
        blocks = (block.ravel() for block in self.angles if _is_shared(block))
        return jnp.concatenate([jnp.zeros(0, self.dtype), *blocks], dtype=self.dtype)

    def columns(self, *, with_shared: bool = False) -> Float[Array, "angles batch"]:
        blocks = (
            jnp.broadcast_to(block, (*self.shape, block.shape[-1])).T.reshape(block.shape[-1], self.size)
            for block in self.angles
            if with_shared or not _is_shared(block)
        )
        return jnp.concatenate([jnp.zeros((0, self.size), self.dtype), *blocks], dtype=self.dtype)

    def states(self) -> Float[Array, "amplitudes 2 batch"] | None:
        if self.initial is None:
            return None
        columns = reverse_batch(broadcast(self.initial, self.shape))
        return columns.reshape(len(columns), 2, self.size).astype(self.dtype)


def as_batch(circuit: Circuit, angles: Blocks, initial: Amplitudes | None) -> Batch:
    size, given = 2**circuit.n_qubits, [] if initial is None else [initial]
    check_qubits(circuit.n_qubits)
    if sum(block.shape[-1] for block in angles) != circuit.n_angles:
        raise ValueError(f"The circuit takes {circuit.n_angles} angles, but got {[block.shape for block in angles]}.")
    if initial is not None and initial.shape[:2] != (size, 2):
        raise ValueError(f"{circuit.n_qubits} qubits have {size} amplitudes, but got an array of {initial.shape}.")
    if any(jnp.iscomplexobj(block) for block in angles):
        raise ValueError("Angles must be real, but got complex numbers.")
    dtype = jnp.promote_types(jnp.result_type(float, *angles, *given), jnp.float32)
    shape = jnp.broadcast_shapes(*(block.shape[:-1] for block in angles), *(state.shape[2:] for state in given))
    return Batch(shape, angles, initial, dtype)
