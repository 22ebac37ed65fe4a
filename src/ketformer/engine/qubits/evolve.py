"""Run a batch of circuits on the path that suits it."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal, get_args

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ketformer.circuit import Circuit
from ketformer.engine.qubits import xla
from ketformer.engine.qubits.amplitudes import Amplitudes, broadcast
from ketformer.engine.qubits.tables import Tables, tabulate

Engine = Literal["auto", "kernel", "xla", "autodiff"]
ENGINES = get_args(Engine)
MAX_QUBITS = 25  # positions in the kernel's scratch memory are 32-bit


def check_qubits(n_qubits: int) -> None:
    if n_qubits > MAX_QUBITS:
        raise MemoryError(f"States of {n_qubits} qubits do not fit in memory: the limit is {MAX_QUBITS} qubits.")


def _on_kernel(tables: Tables, n_qubits: int, shared: Array, varying: Array, initial: Array | None) -> Array:
    from ketformer.engine.qubits import cpu  # Numba takes a while to import, and a GPU never needs it

    return cpu.sweep(tables, n_qubits, shared, varying, initial)


@partial(jax.jit, static_argnames=("circuit", "engine"))
def evolve(
    circuit: Circuit,
    angles: Sequence[Float[Array, "... _"]],
    initial: Amplitudes | None = None,
    engine: Engine = "auto",
) -> Amplitudes:
    """Apply `circuit` to `initial`, or to |0...0>. `angles` are blocks, as in `ketformer.circuit.prepare`."""
    n_qubits, given = circuit.n_qubits, [] if initial is None else [initial]
    check_qubits(n_qubits)
    if sum(block.shape[-1] for block in angles) != circuit.n_angles:
        raise ValueError(f"The circuit takes {circuit.n_angles} angles, but got {[block.shape for block in angles]}.")
    if initial is not None and initial.shape[:2] != (2**n_qubits, 2):
        raise ValueError(f"{n_qubits} qubits have {2**n_qubits} amplitudes, but got an array of {initial.shape}.")
    if any(jnp.iscomplexobj(block) for block in angles):
        raise ValueError("Angles must be real, but got complex numbers.")
    dtype = jnp.promote_types(jnp.result_type(float, *angles, *given), jnp.float32)
    if engine == "kernel" and dtype != jnp.float32:
        raise ValueError(f"The CPU kernel computes in float32, but got {dtype}. Use engine='auto' or 'xla'.")
    shape = jnp.broadcast_shapes(*(block.shape[:-1] for block in angles), *(state.shape[2:] for state in given))
    batch = math.prod(shape)
    if batch == 0:
        return jnp.zeros((2**n_qubits, 2, *shape), dtype)

    shared, varying, varies = [jnp.zeros(0, dtype)], [jnp.zeros((0, batch), dtype)], []
    for block in angles:
        width = block.shape[-1]
        varies += [block.size > width] * width
        if block.size > width:
            varying.append(jnp.broadcast_to(block, (*shape, width)).reshape(batch, width).T.astype(dtype))
        else:
            shared.append(block.ravel().astype(dtype))
    static = tabulate(circuit, tuple(varies), initial is None), n_qubits
    start = None if initial is None else broadcast(initial, shape).reshape(-1, 2, batch).astype(dtype)
    arrays = jnp.concatenate(shared), jnp.concatenate(varying), start

    on_kernel, on_xla = partial(_on_kernel, *static), partial(xla.sweep, *static, adjoint=engine != "autodiff")
    if engine == "auto" and dtype == jnp.float32 and jax.default_backend() == "cpu":
        engine = "kernel"
    return (on_kernel if engine == "kernel" else on_xla)(*arrays).reshape(-1, 2, *shape)
