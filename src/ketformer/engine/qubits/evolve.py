"""Run a batch of circuits on the path that suits it."""

import math
from functools import partial
from typing import Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from ketformer.circuit import Circuit
from ketformer.engine.native import runs_kernels
from ketformer.engine.qubits import xla
from ketformer.engine.qubits.amplitudes import Amplitudes, contract_amplitudes, reverse_batch, times_i
from ketformer.engine.qubits.batches import MAX_QUBITS, Batch, Blocks, as_batch, check_qubits
from ketformer.engine.qubits.blocks import distinct_blocks, with_blocks
from ketformer.engine.qubits.light_cone import light_cone
from ketformer.engine.qubits.observables import Paulis
from ketformer.engine.qubits.plan import Part
from ketformer.engine.qubits.tables import Tables, tabulate

__all__ = [
    "ENGINES",
    "MAX_QUBITS",
    "Blocks",
    "Engine",
    "as_tables",
    "check_qubits",
    "evolve",
    "expect",
    "kernel_for",
    "project",
]

Engine = Literal["auto", "kernel", "xla", "autodiff"]
ENGINES = get_args(Engine)


def kernel_for(engine: Engine, angles: Array) -> bool:
    """Whether the CPU kernel computes with angles of this type."""
    if engine == "kernel" and angles.dtype != jnp.float32:
        raise ValueError(f"The CPU kernel computes in float32, but got {angles.dtype}. Use engine='auto' or 'xla'.")
    return engine == "kernel" or (engine == "auto" and runs_kernels(angles))


def _matrix(block: Circuit, shared: Array, engine: Engine) -> Float[Array, "rows 2 columns"]:
    basis = np.eye(2**block.n_qubits, dtype=shared.dtype)[:, None] * np.array([[1], [0]], shared.dtype)
    return evolve(block, [shared[: block.n_angles]], basis, engine)


def _fused(circuit: Circuit, batch: Batch, engine: Engine) -> tuple[tuple[Part, ...], Float[Array, " entries"]]:
    """The circuit with blocks where they repay building, and their matrices."""
    parts, shared = with_blocks(circuit, batch.varies, batch.size), batch.shared()
    matrices = (_matrix(block, shared, engine).ravel() for block in distinct_blocks(parts))
    return parts, jnp.concatenate([shared[:0], *matrices])


def as_tables(circuit: Circuit, batch: Batch, engine: Engine, *, from_zero: bool) -> tuple[Tables, Array, Array]:
    """The tables, with the shared and the varying angles that they read."""
    parts, matrices = _fused(circuit, batch, engine)
    asleep = frozenset(range(circuit.n_qubits) if from_zero else ())
    tables = tabulate(circuit.n_qubits, parts, batch.varies, asleep, tuple(distinct_blocks(parts)))
    return tables, jnp.concatenate([batch.shared(), matrices]), batch.columns()


def _run(circuit: Circuit, batch: Batch, engine: Engine, wanted: Paulis | Array | None = None) -> Array:
    """The final states as columns. Or else their `wanted` expectations, or real products with the wanted states."""
    start = batch.states()
    tabulated = partial(as_tables, circuit, batch, engine, from_zero=start is None)
    if not kernel_for(engine, batch.shared()):
        return _read(xla.sweep(*tabulated(), start, adjoint=engine != "autodiff"), wanted)
    from ketformer.engine.qubits.kernel import call, large  # Numba takes a while to import

    if large.suits(circuit.n_qubits, circuit.gates, batch.size):
        arguments = circuit.n_qubits, *_fused(circuit, batch, engine), batch.columns(with_shared=True), start
        return large.sweep(*arguments, wanted) if isinstance(wanted, Paulis) else _read(large.sweep(*arguments), wanted)
    return call.sweep(*tabulated(), start) if wanted is None else call.sweep_and_read(*tabulated(), start, wanted)


def _read(states: Amplitudes, wanted: Paulis | Array | None) -> Array:
    if isinstance(wanted, Paulis):
        return wanted.expectations(states)
    return states if wanted is None else contract_amplitudes("apr,apb->rb", wanted, states)


@partial(jax.jit, static_argnames=("circuit", "engine"))
def evolve(circuit: Circuit, angles: Blocks, initial: Amplitudes | None, engine: Engine) -> Amplitudes:
    """Apply `circuit` to `initial`, or to |0...0>. `angles` are blocks, as in `ketformer.circuit.prepare`."""
    batch = as_batch(circuit, angles, initial)
    if not batch.size:
        return jnp.zeros((2**circuit.n_qubits, 2, *batch.shape), batch.dtype)
    return reverse_batch(_run(circuit, batch, engine).reshape(-1, 2, *batch.shape[::-1]))


@partial(jax.jit, static_argnames=("circuit", "engine"))
def project(circuit: Circuit, angles: Blocks, initial: Amplitudes | None, bras: Amplitudes, engine: Engine) -> Array:
    """<bra|ket> for each evolved ket and each of a row of `bras`, laid out (2, bras, *reversed batch shape)."""
    batch = as_batch(circuit, angles, initial)
    shape = 2, bras.shape[-1], *batch.shape[::-1]
    if 0 in shape:
        return jnp.zeros(shape, batch.dtype)
    return _run(circuit, batch, engine, jnp.concatenate([bras, times_i(bras)], 2).astype(batch.dtype)).reshape(shape)


def _weights_by_copy(circuit: Circuit, batch: Batch) -> dict[int, Array]:
    """Find weights that vary only along the last batch axis, as in one-vs-rest.

    Looping over that axis makes them shared, so their gates can be fused. Return those blocks by their index in
    `angles`, or nothing if no gates would be fused.
    """
    shape, angles, initial = batch.shape, batch.angles, batch.initial
    rows = {n: block for n, block in enumerate(angles) if len(shape) > 1 and block.shape[:-1] == shape[-1:]}
    others = (block.shape[:-1] for n, block in enumerate(angles) if n not in rows)
    rest = jnp.broadcast_shapes(*others, () if initial is None else initial.shape[2:])
    if not rows or shape[-1] == 1 or rest != (*shape[:-1], 1):
        return {}
    one_copy = batch._replace(angles=[block[0] if n in rows else block for n, block in enumerate(angles)])
    return rows if distinct_blocks(with_blocks(circuit, one_copy.varies, math.prod(rest))) else {}


@partial(jax.jit, static_argnames=("circuit", "paulis", "engine"))
def expect(circuit: Circuit, angles: Blocks, initial: Amplitudes | None, paulis: Paulis, engine: Engine) -> Array:
    """The expectations in each evolved state, laid out (paulis, *reversed batch shape)."""
    batch = as_batch(circuit, angles, initial)
    shape = len(paulis.strings), *batch.shape[::-1]
    if 0 in shape:
        return jnp.zeros(shape, batch.dtype)
    shorter, moved = light_cone(circuit, paulis)
    if kernel_for(engine, batch.shared()) and (rows := _weights_by_copy(shorter, batch)):

        def one_copy(own: dict[int, Array]) -> Array:
            return expect(circuit, [own.get(n, block) for n, block in enumerate(angles)], initial, paulis, engine)[:, 0]

        return lax.map(one_copy, rows).swapaxes(0, 1)
    return _run(shorter, batch, engine, moved).reshape(shape)
