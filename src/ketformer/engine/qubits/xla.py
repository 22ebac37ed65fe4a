"""The XLA path: the same tables as one `lax.scan`, on any device and in any precision.

The loop's body does not depend on the circuit, so deep circuits compile as quickly as shallow ones.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from ketformer.engine.native.gradients import with_backward
from ketformer.engine.qubits.amplitudes import contract_amplitudes, times
from ketformer.engine.qubits.plan import Kind
from ketformer.engine.qubits.tables import CONTROLS, END_TERM, FIRST_TERM, KIND, TARGET, Tables


class _Step(NamedTuple):
    kind: ArrayLike
    target: ArrayLike
    controls: ArrayLike
    what: ArrayLike  # each term's axis or Z string, padded to the longest step
    rows: ArrayLike  # each term's row of angles; padding reads the last row, which is 0


def _padded_steps(tables: Tables) -> tuple[_Step, int]:
    """Also return the most rotations in one step."""
    steps = tables.steps
    counts = steps[:, END_TERM] - steps[:, FIRST_TERM]
    offsets = np.arange(counts.max(initial=1))
    terms = np.concatenate([tables.terms, [[0, len(tables.sources)]]]).astype(np.int32)
    padded = terms[np.where(offsets < counts[:, None], steps[:, FIRST_TERM, None] + offsets, -1)]
    most_rotations = counts[steps[:, KIND] == Kind.ROTATION].max(initial=0)
    return _Step(steps[:, KIND], steps[:, TARGET], steps[:, CONTROLS], padded[..., 0], padded[..., 1]), most_rotations


def _rotate(longest: int, step: _Step, sign: int, angles: Array, states: Array) -> Array:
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
    partners = states.at[index ^ step.target].get(mode="promise_in_bounds", unique_indices=True)
    rotated = times(states, w, -side * z) + times(partners, -side * y, -sign * x)
    active = (index & step.controls) == step.controls
    return jnp.where(active[:, None, None], jnp.where(step.kind == Kind.NOT, partners, rotated), states)


def _phase(n_qubits: int, step: _Step, sign: int, angles: Array, states: Array) -> Array:
    high, low = jnp.divmod(step.what, n_qubits)  # undoes `pair_key`
    masks = jnp.where(high == n_qubits, 0, (1 << high) | (1 << low))
    parities = lax.population_count(jnp.arange(len(states), dtype=jnp.int32)[:, None] & masks) & 1
    phases = contract_amplitudes("at,tb->ab", (parities - 0.5).astype(angles.dtype), sign * angles)
    return times(states, jnp.cos(phases), jnp.sin(phases))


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
    steps, most_rotations = _padded_steps(tables)
    constants = jnp.broadcast_to(jnp.append(shared, 1)[:, None], (len(shared) + 1, batch))
    rows = jnp.concatenate([varying, constants])[np.append(tables.sources, 0)]
    rows = _wrapped(rows * np.append(tables.scales, 0).astype(dtype)[:, None])
    if initial is None:
        initial = jnp.zeros((2**n_qubits, 2, batch), dtype).at[0, 0].set(1)

    def apply(step: _Step, sign: int, angles: Array, states: Array) -> Array:
        branches = partial(_phase, n_qubits, step, sign), partial(_rotate, most_rotations, step, sign)
        return lax.cond(step.kind == Kind.PHASE, *branches, angles, states)

    def run(rows: Array, states: Array) -> Array:
        return lax.scan(lambda states, step: (apply(step, 1, rows[step.rows], states), None), states, steps)[0]

    def pull_back(rows: Array, _: Array, final: Array, d_final: Array) -> tuple[Array, Array]:
        def undo(carry: tuple[Array, Array, Array], step: _Step) -> tuple[tuple[Array, Array, Array], None]:
            states, d_rows, d_states = carry
            angles = rows[step.rows]
            before = apply(step, -1, angles, states)
            (d_angles,) = jax.vjp(lambda angles: apply(step, 1, angles, before), angles)[1](d_states)
            return (before, d_rows.at[step.rows].add(d_angles), apply(step, -1, angles, d_states)), None

        return lax.scan(undo, (final, jnp.zeros_like(rows), d_final), steps, reverse=True)[0][1:]

    if not adjoint:
        return run(rows, initial)
    return with_backward(lambda *arrays: [run(*arrays)], pull_back, rows, initial, plain=run)
