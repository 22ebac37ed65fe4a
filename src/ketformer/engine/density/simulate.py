"""Run a batch of noisy circuits on the path that suits it, if it fits in memory."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float
from numpy.typing import NDArray

from ketformer.circuit import Circuit
from ketformer.circuit.templates.multiplexing import parities
from ketformer.engine.density import kernel, xla
from ketformer.engine.density.tables import measured_strings, segment_length, tabulate
from ketformer.engine.free_memory import available_bytes
from ketformer.engine.native.launch import launch, n_cores
from ketformer.engine.native.simd import LANES, VECTOR_BYTES
from ketformer.engine.qubits.amplitudes import contract
from ketformer.engine.qubits.evolve import Blocks, Engine, _kernel_for

_MAX_SCRATCH = 2**31 * VECTOR_BYTES  # positions in the kernel's scratch memory are 32-bit


def _require_memory(n_qubits: int, bytes_needed: Callable[[int], int]) -> None:
    """`bytes_needed` maps a state's size to the memory of the whole simulation."""
    available = available_bytes()
    fitting = max((n for n in range(16) if bytes_needed(4**n) <= min(available, _MAX_SCRATCH)), default=0)
    if n_qubits > fitting:
        raise MemoryError(
            f"Gate noise on a circuit of {n_qubits} qubits, ancillas included, needs about "
            f"{bytes_needed(4**n_qubits) / 1e9:,.1f} GB of memory, but {available / 1e9:,.1f} GB is free. "
            f"Circuits of up to {fitting} qubits fit. Use fewer qubits or memories, or leave gate_error out."
        )


def _on_kernel(n_qubits: int, steps: NDArray, picks: NDArray, shrinks: Array, angles: Array) -> Array:
    (n_steps, batch), length = angles.shape, segment_length(len(angles))
    sizes, n_tiles = (4**n_qubits, n_steps, len(picks), batch, length), -(-batch // LANES)

    def call(work: Callable[..., None], n_states: int, n_rows: int, *arrays: Array) -> Array:
        _require_memory(n_qubits, lambda size: min(n_tiles, n_cores()) * n_states * size * VECTOR_BYTES)
        scratch = kernel.scratch_size(*sizes[:3], n_states)
        return launch(work, sizes, [steps, picks, *arrays], [(n_rows, batch)], n_chunks=n_tiles, scratch=scratch)[0]

    run = jax.custom_vjp(lambda *arrays: call(kernel.forward, 2, len(picks), *arrays))
    run.defvjp(
        lambda *arrays: (run(*arrays), arrays),
        lambda arrays, d_picked: (None, call(kernel.backward, 2 * length + 3, n_steps, *arrays, d_picked)),
    )
    return run(shrinks, angles)


@partial(jax.jit, static_argnames=("circuit", "wires", "bases", "engine"))
def _simulate(
    circuit: Circuit, angles: Blocks, wires: tuple[int, ...], bases: tuple[str, ...], rate: ArrayLike, engine: Engine
) -> Array:
    shape, dtype = jnp.broadcast_shapes(*(block.shape[:-1] for block in angles)), jnp.result_type(float, *angles)
    if (batch := math.prod(shape)) == 0:
        return jnp.zeros((len(bases), 2 ** len(wires), *shape), dtype)
    tables, rate = tabulate(circuit), lax.stop_gradient(jnp.asarray(rate, dtype))
    blocks = [jnp.broadcast_to(block, (*shape, block.shape[-1])).reshape(batch, -1).T for block in angles if block.size]
    slots = jnp.concatenate([*blocks, jnp.zeros((1, batch), dtype)])[tables.slots]
    turns = tables.offsets[:, None].astype(dtype) + tables.scales[:, None].astype(dtype) * slots
    shrinks = 1 - rate * np.array([4 / 3, 16 / 15], dtype)
    strings, n_turned = map(np.array, zip(*(measured_strings(wires, basis) for basis in bases), strict=True))
    picks = strings.ravel().astype(np.int32)
    if _kernel_for(engine, turns):
        picked = _on_kernel(circuit.n_qubits, tables.steps, picks, shrinks, turns)
    else:
        n_states = 2 * segment_length(len(turns)) + 8
        _require_memory(circuit.n_qubits, lambda size: n_states * size * min(batch, xla.width(size)) * dtype.itemsize)
        picked = xla.sweep(4**circuit.n_qubits, tables.steps, picks, shrinks, turns)
    # The bases share one simulation: the gate that turns a wire to Z only adds its own noise.
    picked = picked.reshape(*strings.shape, batch) * (shrinks[0] ** n_turned)[..., None]
    signs = parities(len(wires)).astype(dtype) / 2 ** len(wires)
    return contract("om,bms->bos", signs, picked).reshape(*strings.shape, *shape)


def noisy_chances(
    circuit: Circuit, angles: Blocks, wires: Sequence[int], bases: Sequence[str], rate: ArrayLike, engine: Engine
) -> Float[Array, "bases outcomes *shape"]:
    """Run `circuit` in basis gates, each followed by a random Pauli error with the chance `rate`, and measure it."""
    _require_memory(circuit.n_qubits, lambda size: 2 * size * VECTOR_BYTES)  # the least, before any table is built
    return _simulate(circuit, tuple(angles), tuple(wires), tuple(bases), rate, engine)
