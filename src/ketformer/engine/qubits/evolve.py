"""Run a batch of circuits on the path that suits it."""

import math
from collections.abc import Sequence
from functools import partial
from types import ModuleType
from typing import Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from ketformer.circuit import Circuit
from ketformer.engine.native import runs_kernels
from ketformer.engine.qubits import xla
from ketformer.engine.qubits.amplitudes import Amplitudes, broadcast, contract_amplitudes, reverse_batch, times_i
from ketformer.engine.qubits.blocks import distinct_blocks, with_blocks
from ketformer.engine.qubits.observables import Paulis
from ketformer.engine.qubits.tables import Tables, tabulate

Engine = Literal["auto", "kernel", "xla", "autodiff"]
ENGINES = get_args(Engine)
MAX_QUBITS = 25  # positions in the kernel's scratch memory are 32-bit

Blocks = Sequence[Float[Array, "... _"]]


def check_qubits(n_qubits: int) -> None:
    if n_qubits > MAX_QUBITS:
        raise MemoryError(f"States of {n_qubits} qubits do not fit in memory: the limit is {MAX_QUBITS} qubits.")


def kernel_for(engine: Engine, angles: Array) -> ModuleType | None:
    if engine == "kernel" and angles.dtype != jnp.float32:
        raise ValueError(f"The CPU kernel computes in float32, but got {angles.dtype}. Use engine='auto' or 'xla'.")
    if engine == "kernel" or (engine == "auto" and runs_kernels(angles)):
        from ketformer.engine.qubits.kernel import call

        return call
    return None


def _as_columns(
    circuit: Circuit, angles: Blocks, initial: Amplitudes | None, engine: Engine
) -> tuple[tuple[int, ...], Tables, tuple[Array, Array, Array | None]]:
    """Check a batch, and flatten it with its first axis running fastest.

    Return its shape, its tables, and its shared angles, varying angles and initial states.
    """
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
    batch = math.prod(shape)
    shared, varying, varies = [jnp.zeros(0, dtype)], [jnp.zeros((0, batch), dtype)], []
    for block in angles:
        width = block.shape[-1]
        varies += [block.size != width] * width
        if block.size != width:
            varying.append(jnp.broadcast_to(block, (*shape, width)).T.reshape(width, batch).astype(dtype))
        else:
            shared.append(block.ravel().astype(dtype))
    start = None if initial is None else reverse_batch(broadcast(initial, shape)).reshape(size, 2, batch).astype(dtype)
    common = jnp.concatenate(shared)
    parts = with_blocks(circuit, tuple(varies), batch) if batch and kernel_for(engine, common) else circuit.gates
    matrices = (_matrix(block, common, engine).ravel() for block in distinct_blocks(parts))
    tables = tabulate(circuit.n_qubits, parts, tuple(varies), initial is None)
    return shape, tables, (jnp.concatenate([common, *matrices]), jnp.concatenate(varying), start)


def _matrix(block: Circuit, shared: Array, engine: Engine) -> Float[Array, "rows 2 columns"]:
    basis = np.eye(2**block.n_qubits, dtype=shared.dtype)[:, None] * np.array([[1], [0]], shared.dtype)
    return evolve(block, [shared[: block.n_angles]], basis, engine)


@partial(jax.jit, static_argnames=("circuit", "engine"))
def evolve(circuit: Circuit, angles: Blocks, initial: Amplitudes | None, engine: Engine) -> Amplitudes:
    """Apply `circuit` to `initial`, or to |0...0>. `angles` are blocks, as in `ketformer.circuit.prepare`."""
    shape, tables, arrays = _as_columns(circuit, angles, initial, engine)
    if 0 in shape:
        return jnp.zeros((2**circuit.n_qubits, 2, *shape), arrays[0].dtype)
    kernel = kernel_for(engine, arrays[0])
    final = kernel.sweep(tables, *arrays) if kernel else xla.sweep(tables, *arrays, adjoint=engine != "autodiff")
    return reverse_batch(final.reshape(-1, 2, *shape[::-1]))


@partial(jax.jit, static_argnames=("circuit", "engine"))
def project(circuit: Circuit, angles: Blocks, initial: Amplitudes | None, bras: Amplitudes, engine: Engine) -> Array:
    """<bra|ket> for each evolved ket and each of a row of `bras`, laid out (2, bras, *reversed batch shape)."""
    shape, tables, arrays = _as_columns(circuit, angles, initial, engine)
    both = jnp.stack([bras, times_i(bras)], 2).astype(arrays[0].dtype)
    if 0 in (*shape, bras.size) or not (kernel := kernel_for(engine, both)):
        return contract_amplitudes("apcb,ap...->cb...", both, reverse_batch(evolve(circuit, angles, initial, engine)))
    return kernel.sweep_and_read(tables, *arrays, both.reshape(2 * len(bras), -1)).reshape(2, -1, *shape[::-1])


def _weights_by_copy(circuit: Circuit, angles: Blocks, initial: Amplitudes | None, shape: tuple[int, ...]) -> dict:
    """Find weights that vary only along the last batch axis, as in one-vs-rest.

    Looping over that axis makes them shared, so their gates can be fused. Return those blocks by their index in
    `angles`, or nothing if no gates would be fused.
    """
    rows = {n: block for n, block in enumerate(angles) if len(shape) > 1 and block.shape[:-1] == shape[-1:]}
    others = (block.shape[:-1] for n, block in enumerate(angles) if n not in rows)
    rest = jnp.broadcast_shapes(*others, () if initial is None else initial.shape[2:])
    if not rows or shape[-1] == 1 or rest != (*shape[:-1], 1):
        return {}
    varies = (
        n not in rows and block.size != block.shape[-1]
        for n, block in enumerate(angles)
        for _ in range(block.shape[-1])
    )
    return rows if distinct_blocks(with_blocks(circuit, tuple(varies), math.prod(rest))) else {}


@partial(jax.jit, static_argnames=("circuit", "paulis", "engine"))
def expect(circuit: Circuit, angles: Blocks, initial: Amplitudes | None, paulis: Paulis, engine: Engine) -> Array:
    """The expectations in each evolved state, laid out (paulis, *reversed batch shape)."""
    shape, tables, arrays = _as_columns(circuit, angles, initial, engine)
    if 0 in (*shape, len(paulis.strings)) or not (kernel := kernel_for(engine, arrays[0])):
        return paulis.expectations(reverse_batch(evolve(circuit, angles, initial, engine)))
    if rows := _weights_by_copy(circuit, angles, initial, shape):

        def one_copy(own: dict[int, Array]) -> Array:
            return expect(circuit, [own.get(n, block) for n, block in enumerate(angles)], initial, paulis, engine)[:, 0]

        return lax.map(one_copy, rows).swapaxes(0, 1)
    return kernel.sweep_and_read(tables, *arrays, paulis).reshape(-1, *shape[::-1])
