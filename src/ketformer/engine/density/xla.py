"""The terms and permutations of `tables`, one by one in plain JAX, for any device and precision."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float
from numpy.typing import NDArray

from ketformer.engine.density.memory import require_room
from ketformer.engine.density.tables import Tables, segment_length
from ketformer.engine.qubits.amplitudes import contract

_COEFFICIENT_BYTES = 24  # with its indices and intermediate values, in a state so large that it runs alone
_VALUES_AT_ONCE = 2**20
_MAX_BYTES = 4**15 * _COEFFICIENT_BYTES  # strings are numbered in 32 bits


def _rows(tables: Tables) -> NDArray[np.int32]:
    """For each term or permutation in order: which it is, its number, and the Z strides of its wires."""
    rows = []
    for step in tables.steps:
        if step.is_pair:
            rows.append((True, step.first, step.old_z, step.new_z))
        else:
            rows += [(False, term, step.old_z or step.new_z, 0) for term in range(step.first, step.end)]
    return np.array(rows, np.int32).reshape(-1, 4)


def _rotations(angles: Float[Array, " terms"]) -> Float[Array, "terms 4 4"]:
    cosine, sine, zero = jnp.cos(angles), jnp.sin(angles), jnp.zeros_like(angles)
    rows = (
        (zero + 1, zero, zero, zero),
        (zero, zero + 1, zero, zero),
        (zero, zero, cosine, -sine),
        (zero, zero, sine, cosine),
    )
    return jnp.moveaxis(jnp.array(rows), -1, 0)


def require_memory(tables: Tables, batch: int) -> None:
    """The batch plays no part, since large states run one at a time."""
    n_states = 2, 2 * segment_length(len(tables.terms) + len(tables.permutations)) + 3
    require_room(tables.n_qubits, [count * _COEFFICIENT_BYTES for count in n_states], False, at_most=_MAX_BYTES)


def sweep(
    tables: Tables,
    picks: NDArray,
    constants: Float[Array, "terms 4 4"],
    factors: Float[Array, "permutations 16"],
    angles: Float[Array, "angles batch"],
) -> Float[Array, "picks batch"]:
    rows, (slots, scales) = _rows(tables), tables.slots_and_scales()
    length = segment_length(len(rows))
    strings, n_whole = jnp.arange(4**tables.n_qubits, dtype=jnp.int32), len(rows) // length * length
    sources = jnp.array([own.sources for own in tables.permutations], jnp.int32)

    def permute(state: Array, _: Array, number: Array, high: Array, low: Array) -> Array:
        pairs, rest = 4 * (strings // high & 3) + (strings // low & 3), strings & ~(3 * high | 3 * low)
        return factors[number, pairs] * state[rest + sources[number, pairs]] if len(sources) else state

    def multiply(state: Array, matrices: Array, number: Array, stride: Array, _: Array) -> Array:
        digits, rest = strings // stride & 3, strings & ~(3 * stride)
        return sum((matrices[number, digits, old] * state[rest + old * stride] for old in range(4)), 0 * state)

    @jax.checkpoint
    def run(angles: Array) -> Array:
        matrices = contract("tij,tjk->tik", constants, _rotations(angles[slots] * scales.astype(angles.dtype)))

        @jax.checkpoint
        def apply(state: Array, row: Array) -> tuple[Array, None]:
            return lax.cond(row[0], permute, multiply, state, matrices, *row[1:]), None

        segment = jax.checkpoint(lambda state, rows: lax.scan(apply, state, rows))
        state = lax.scan(segment, (strings == 0).astype(angles.dtype), rows[:n_whole].reshape(-1, length, 4))[0]
        return segment(state, rows[n_whole:])[0][picks]

    return lax.map(run, angles.T, batch_size=max(1, _VALUES_AT_ONCE // len(strings))).T
