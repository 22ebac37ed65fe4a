"""Run a batch of noisy circuits on the path that suits it, if it fits in memory."""

import math
from collections.abc import Callable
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
from ketformer.engine.qubits.basis_gates import in_basis_gates
from ketformer.engine.qubits.evolve import Blocks, Engine, kernel_for

_MAX_SCRATCH = 2**31 * VECTOR_BYTES  # positions in the kernel's scratch memory are 32-bit


def _n_states(n_steps: int, gradients: bool) -> int:
    return 2 * segment_length(n_steps) + 3 if gradients else 2


def _require_memory(n_qubits: int, n_steps: int, coefficient_bytes: int, gradients: bool) -> None:
    """`coefficient_bytes` is for one Pauli coefficient of all the circuits that run together."""
    available = available_bytes()
    per_coefficient = [_n_states(n_steps, with_gradients) * coefficient_bytes for with_gradients in (False, True)]
    fitting = [int(math.log2(max(1, min(available, _MAX_SCRATCH) // own))) // 2 for own in per_coefficient]
    if n_qubits > fitting[gradients]:
        raise MemoryError(
            f"Gate noise on a circuit of {n_qubits} qubits, ancillas included, needs about "
            f"{4**n_qubits * per_coefficient[gradients] / 1e9:,.1f} GB of memory, but {available / 1e9:,.1f} GB is "
            f"free. Up to {fitting[0]} qubits fit for prediction, and {fitting[1]} for training. "
            "Use fewer qubits or memories, or leave gate_error out."
        )


def _kernel_bytes(batch: int) -> int:
    return min(-(-batch // LANES), n_cores()) * VECTOR_BYTES


def _on_kernel(n_qubits: int, steps: NDArray, picks: NDArray, shrinks: Array, angles: Array) -> Array:
    (n_steps, batch), length = angles.shape, segment_length(len(angles))
    sizes, n_tiles = (4**n_qubits, n_steps, len(picks), batch, length), -(-batch // LANES)

    def call(work: Callable[..., None], gradients: bool, n_rows: int, *arrays: Array) -> Array:
        _require_memory(n_qubits, n_steps, _kernel_bytes(batch), gradients)
        scratch = kernel.scratch_size(*sizes[:3], _n_states(n_steps, gradients))
        return launch(work, sizes, [steps, picks, *arrays], [(n_rows, batch)], n_chunks=n_tiles, scratch=scratch)[0]

    run = jax.custom_vjp(lambda *arrays: call(kernel.forward, False, len(picks), *arrays))
    run.defvjp(
        lambda *arrays: (run(*arrays), arrays),
        lambda arrays, d_picked: (None, call(kernel.backward, True, n_steps, *arrays, d_picked)),
    )
    return run(shrinks, angles)


@partial(jax.jit, static_argnames=("circuit", "wires", "bases", "engine"))
def noisy_chances(
    circuit: Circuit, angles: Blocks, wires: tuple[int, ...], bases: tuple[str, ...], rate: ArrayLike, engine: Engine
) -> Float[Array, "bases outcomes *shape"]:
    """Run `circuit` in basis gates, each followed by a random Pauli error with the chance `rate`, and measure it."""
    shape, dtype = jnp.broadcast_shapes(*(block.shape[:-1] for block in angles)), jnp.result_type(float, *angles)
    if (batch := math.prod(shape)) == 0:
        return jnp.zeros((len(bases), 2 ** len(wires), *shape), dtype)
    on_kernel = kernel_for(engine, jnp.zeros((), dtype))
    coefficient_bytes = _kernel_bytes(batch) if on_kernel else xla.COEFFICIENT_BYTES
    _require_memory(circuit.n_qubits, len(in_basis_gates(circuit).gates), coefficient_bytes, gradients=False)
    tables, rate = tabulate(circuit), lax.stop_gradient(jnp.asarray(rate, dtype))
    blocks = [jnp.broadcast_to(block, (*shape, block.shape[-1])).reshape(batch, -1).T for block in angles if block.size]
    slots = jnp.concatenate([*blocks, jnp.zeros((1, batch), dtype)])[tables.slots]
    turns = tables.offsets[:, None].astype(dtype) + tables.scales[:, None].astype(dtype) * slots
    shrinks = 1 - rate * np.array([4 / 3, 16 / 15], dtype)
    strings, n_turned = map(np.array, zip(*(measured_strings(wires, basis) for basis in bases), strict=True))
    picks = strings.ravel().astype(np.int32)
    if on_kernel:
        picked = _on_kernel(circuit.n_qubits, tables.steps, picks, shrinks, turns)
    else:
        picked = xla.sweep(4**circuit.n_qubits, tables.steps, picks, shrinks, turns)
    # The bases share one simulation: the gate that turns a wire to Z only adds its own noise.
    picked = picked.reshape(*strings.shape, batch) * (shrinks[0] ** n_turned)[..., None]
    signs = parities(len(wires)).astype(dtype) / 2 ** len(wires)
    return contract("om,bms->bos", signs, picked).reshape(*strings.shape, *shape)
