"""The XLA path: the same tables as one `lax.scan`, on any device and in any precision.

The loop's body does not depend on the circuit, so deep circuits compile as quickly as shallow ones.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from ketformer.engine.native.gradients import with_backward
from ketformer.engine.qubits.amplitudes import contract_amplitudes, times
from ketformer.engine.qubits.plan import Kind
from ketformer.engine.qubits.tables import CONTROLS, END_TERM, FIRST_TERM, KIND, TARGET, Tables

_DISTINCT: dict[str, Any] = {"mode": "promise_in_bounds", "unique_indices": True}


class _Step(NamedTuple):
    kind: ArrayLike
    target: ArrayLike
    controls: ArrayLike
    what: ArrayLike  # each term's axis or Z string, padded to the longest step
    rows: ArrayLike  # each term's row of angles; padding reads the last row, which is 0
    entries: ArrayLike  # where a matrix's entries are among the shared angles, padded to the largest matrix
    branch: ArrayLike  # 0 for a phase, 1 for a rotation, and from 2 on for each size of matrix


def _padded_steps(tables: Tables, n_shared: int) -> tuple[_Step, int, list[int]]:
    """Also return the most rotations in one step, and the matrices' numbers of wires."""
    steps = tables.steps
    counts = steps[:, END_TERM] - steps[:, FIRST_TERM]
    offsets = np.arange(counts.max(initial=1))
    terms = np.concatenate([tables.terms, [[0, len(tables.sources)]]]).astype(np.int32)
    padded = terms[np.where(offsets < counts[:, None], steps[:, FIRST_TERM, None] + offsets, -1)]
    most_rotations = counts[steps[:, KIND] == Kind.ROTATION].max(initial=0)
    is_matrix = steps[:, KIND] == Kind.MATRIX
    n_wires = np.array([*map(int.bit_count, steps[:, TARGET].tolist())], np.int32)
    widths = np.unique(n_wires[is_matrix])
    entries = np.minimum(steps[:, FIRST_TERM, None] + np.arange((2 * 4**widths).max(initial=0)), n_shared - 1)
    branch = np.where(is_matrix, 2 + np.searchsorted(widths, n_wires), steps[:, KIND] != Kind.PHASE)
    columns = steps[:, KIND], steps[:, TARGET], steps[:, CONTROLS], padded[..., 0], padded[..., 1], entries, branch
    return _Step(*(column.astype(np.int32) for column in columns)), most_rotations, widths.tolist()


def _rotate(longest: int, step: _Step, sign: int, angles: Array, _: Array, states: Array) -> Array:
    """Mix each amplitude with its partner across the target bit. A controlled X is the case without rotations."""

    def multiply(product: tuple, term: tuple) -> tuple[tuple, None]:
        (w, x, y, z), (axis, c, s) = product, term
        i, j, k = (jnp.where(axis == own, s, 0) for own in range(3))
        w, x, y, z = (
            c * w - i * x - j * y - k * z,
            c * x + i * w + j * z - k * y,
            c * y - i * z + j * w + k * x,
            c * z + i * y - j * x + k * w,
        )
        return (w, x, y, z), None

    half, zero = angles[:longest] / 2, jnp.zeros_like(angles[0])
    terms = jnp.asarray(step.what)[:longest], jnp.cos(half), jnp.sin(half)
    w, x, y, z = lax.scan(multiply, (zero + 1, zero, zero, zero), terms, unroll=4)[0]
    index = jnp.arange(len(states), dtype=jnp.int32)
    side = jnp.where(index & step.target, -sign, sign).astype(states.dtype)[:, None]
    partners = states.at[index ^ step.target].get(**_DISTINCT)
    rotated = times(states, w, -side * z) + times(partners, -side * y, -sign * x)
    active = (index & step.controls) == step.controls
    return jnp.where(active[:, None, None], jnp.where(step.kind == Kind.NOT, partners, rotated), states)


def _phase(n_qubits: int, step: _Step, sign: int, angles: Array, _: Array, states: Array) -> Array:
    high, low = jnp.divmod(step.what, n_qubits)  # undoes `pair_key`
    masks = jnp.where(high == n_qubits, 0, (1 << high) | (1 << low))
    parities = lax.population_count(jnp.arange(len(states), dtype=jnp.int32)[:, None] & masks) & 1
    phases = contract_amplitudes("at,tb->ab", (parities - 0.5).astype(angles.dtype), sign * angles)
    return times(states, jnp.cos(phases), jnp.sin(phases))


def _multiply(n_wires: int, step: _Step, sign: int, _: Array, entries: Array, states: Array) -> Array:
    """Gather the amplitudes that a block mixes, so that it is one matrix product for them all and the whole batch."""
    size, mask = 2**n_wires, jnp.asarray(step.target)
    bases, offsets = jnp.arange(len(states) // size, dtype=jnp.int32), jnp.zeros(1, jnp.int32)
    for _wire in range(n_wires):  # from the lowest bit up, make room for it in the bases
        bit = mask & -mask
        mask, bases, offsets = mask ^ bit, bases + (bases & -bit), jnp.concatenate([offsets, offsets + bit])
    real, imaginary = entries[: 2 * size * size].reshape(size, 2, size).swapaxes(0, 1)
    real, imaginary = (real, imaginary) if sign > 0 else (real.T, -imaginary.T)
    matrix, mixed = jnp.array([[real, -imaginary], [imaginary, real]]), states.at[bases[:, None] + offsets]
    product = contract_amplitudes("ajqb,pqij->aipb", mixed.get(**_DISTINCT), matrix)
    return mixed.set(product, **_DISTINCT)


def _wrapped(angles: Array) -> Array:
    """Bring angles within one period, 4 pi. A phase adds them up, and a huge one would swamp the others."""
    fixed = lax.stop_gradient(angles)
    within = 2 * jnp.arctan2(jnp.sin(fixed / 2), jnp.cos(fixed / 2))
    return jnp.where(jnp.abs(fixed) > 4 * np.pi, within + (angles - fixed), angles)


def sweep(
    tables: Tables,
    shared: Float[Array, " shared"],
    varying: Float[Array, "varying batch"],
    initial: Float[Array, "amplitudes 2 batch"] | None,
    *,
    adjoint: bool,
) -> Float[Array, "amplitudes 2 batch"]:
    """With `adjoint`, reverse mode undoes the steps in place of storing each one's state."""
    n_qubits, batch, dtype = tables.n_qubits, varying.shape[1], varying.dtype
    steps, most_rotations, widths = _padded_steps(tables, len(shared))
    constants = jnp.broadcast_to(jnp.append(shared, 1)[:, None], (len(shared) + 1, batch))
    rows = jnp.concatenate([varying, constants])[np.append(tables.sources, 0)]
    rows = _wrapped(rows * np.append(tables.scales, 0).astype(dtype)[:, None])
    if initial is None:
        initial = jnp.zeros((2**n_qubits, 2, batch), dtype).at[0, 0].set(1)

    branches = [partial(_phase, n_qubits), partial(_rotate, most_rotations), *(partial(_multiply, n) for n in widths)]

    def apply(step: _Step, sign: int, *arrays: Array) -> Array:
        return lax.switch(step.branch, [partial(branch, step, sign) for branch in branches], *arrays)

    def run(rows: Array, shared: Array, states: Array) -> Array:
        def advance(states: Array, step: _Step) -> tuple[Array, None]:
            return apply(step, 1, rows[step.rows], shared[step.entries], states), None

        return lax.scan(advance, states, steps)[0]

    def pull_back(rows: Array, shared: Array, _: Array, final: Array, d_final: Array) -> tuple[Array, ...]:
        def undo(carry: tuple[Array, ...], step: _Step) -> tuple[tuple[Array, ...], None]:
            states, d_rows, d_shared, d_states = carry
            own = rows[step.rows], shared[step.entries]
            before = apply(step, -1, *own, states)
            d_angles, d_entries = jax.vjp(lambda *own: apply(step, 1, *own, before), *own)[1](d_states)
            d_rows, d_shared = d_rows.at[step.rows].add(d_angles), d_shared.at[step.entries].add(d_entries)
            return (before, d_rows, d_shared, apply(step, -1, *own, d_states)), None

        start: tuple[Array, ...] = final, jnp.zeros_like(rows), jnp.zeros_like(shared), d_final
        return lax.scan(undo, start, steps, reverse=True)[0][1:]

    if not adjoint:
        return run(rows, shared, initial)
    return with_backward(lambda *arrays: [run(*arrays)], pull_back, rows, shared, initial, plain=run)
