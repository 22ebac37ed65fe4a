"""Run a batch of noisy circuits on the path that suits it, and measure them."""

import math
from collections.abc import Callable
from functools import lru_cache, partial, reduce
from itertools import product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float
from numpy.typing import NDArray

from ketformer.circuit import Circuit
from ketformer.circuit.templates.multiplexing import parities
from ketformer.engine.density import call, xla
from ketformer.engine.density.channels import LETTERS, with_gate_errors
from ketformer.engine.density.tables import Tables, tabulate
from ketformer.engine.qubits.amplitudes import contract, contract_amplitudes
from ketformer.engine.qubits.basis_gates import in_basis_gates
from ketformer.engine.qubits.evolve import Blocks, Engine, kernel_for

_MOST_COEFFICIENTS = 2**24  # of all the kets that are compared at once


def _shrinks(gate_error: ArrayLike, dtype: Any) -> Float[Array, " 2"]:
    """Depolarising noise shrinks all coefficients but I's: by these factors, on one wire and on two."""
    return 1 - lax.stop_gradient(jnp.asarray(gate_error, dtype)) * np.array([4 / 3, 16 / 15], dtype)


def _with_errors(tables: Tables, shrinks: Float[Array, " 2"], polarisation: ArrayLike) -> tuple[Array, Array]:
    """The terms' matrices and the permutations' factors."""
    constants = np.reshape([term.matrix for term in tables.terms], (-1, 4, 4)).astype(shrinks.dtype)
    factors = np.reshape([own.factors for own in tables.permutations], (-1, 16)).astype(shrinks.dtype)
    one_wire = np.outer([term.n_gate_errors for term in tables.terms], np.arange(4) > 0).astype(np.int32)
    two_wires = np.outer([own.has_gate_error for own in tables.permutations], np.arange(16) > 0)
    resets = np.outer([term.resets for term in tables.terms], np.arange(4) > 0)
    rows = shrinks[0] ** one_wire * jnp.where(resets, jnp.asarray(polarisation, shrinks.dtype), 1)
    return constants * rows[..., None], jnp.where(two_wires, shrinks[1] * factors, factors)


def _shape_of(angles: Blocks) -> tuple[int, ...]:
    return jnp.broadcast_shapes(*(block.shape[:-1] for block in angles))


def _coefficients(
    tables: Tables, angles: Blocks, picks: NDArray, shrinks: Array, engine: Engine, polarisation: ArrayLike = 1.0
) -> Float[Array, "*picks batch"]:
    """<P> for the strings numbered `picks`, after `tables` have run on wires that start with <Z> = `polarisation`."""
    shape, dtype = _shape_of(angles), shrinks.dtype
    if tables.slots_and_scales()[0].max() >= max(1, sum(block.shape[-1] for block in angles)):
        raise ValueError(f"The circuit takes more angles than the blocks {[block.shape for block in angles]} hold.")
    path, batch = call if kernel_for(engine, jnp.zeros((), dtype)) else xla, math.prod(shape)
    path.require_memory(tables, batch)
    blocks = [jnp.broadcast_to(block, (*shape, block.shape[-1])).reshape(batch, -1).T for block in angles if block.size]
    columns = jnp.concatenate(blocks or [jnp.zeros((1, batch))]).astype(dtype)
    picked = path.sweep(tables, picks.ravel(), *_with_errors(tables, shrinks, polarisation), columns)
    return picked.reshape(*picks.shape, batch)


@partial(jax.jit, static_argnames=("tables", "bases", "engine"))
def outcome_probabilities(
    tables: Tables, angles: Blocks, bases: tuple[str, ...], gate_error: ArrayLike, engine: Engine
) -> Float[Array, "bases outcomes *shape"]:
    """Run `tables`, and measure in each of `bases`. They share one simulation, and a change of basis is one gate."""
    shape, dtype, n_measured = _shape_of(angles), jnp.result_type(float, *angles), len(tables.measured)
    if 0 in shape or n_measured == 0:
        return jnp.ones((len(bases), 2**n_measured, *shape), dtype)
    shrinks, subsets = _shrinks(gate_error, dtype), np.array(list(product((0, 1), repeat=n_measured)))
    digits = np.array([[LETTERS.index(letter) for letter in basis] for basis in bases])
    picks, n_rotated = (digits * tables.measured) @ subsets.T, (digits != LETTERS.index("Z")) @ subsets.T
    picked = _coefficients(tables, angles, picks, shrinks, engine) * (shrinks[0] ** n_rotated)[..., None]
    signs = parities(n_measured).astype(dtype) / 2**n_measured
    return contract("om,bms->bos", signs, picked).reshape(*picks.shape, *shape)


@lru_cache(maxsize=256)
def _gate_error_tables(circuit: Circuit, wires: tuple[int, ...], bases: tuple[str, ...]) -> Tables:
    only_in_z = [wire for wire, *letters in zip(wires, *bases, strict=True) if set(letters) == {"Z"}]
    return tabulate(with_gate_errors(circuit), wires, only_in_z)


def noisy_probabilities(
    circuit: Circuit, angles: Blocks, wires: tuple[int, ...], bases: tuple[str, ...], rate: ArrayLike, engine: Engine
) -> Float[Array, "bases outcomes *shape"]:
    """Run `circuit` in basis gates, each followed by a random Pauli error with probability `rate`, and measure it."""
    return outcome_probabilities(_gate_error_tables(circuit, wires, bases), angles, bases, rate, engine)


def _whole_states(
    circuit: Circuit, angles: Blocks, shrinks: Array, engine: Engine, polarisation: ArrayLike = 1.0
) -> Float[Array, "strings *shape"]:
    tables = _gate_error_tables(circuit, tuple(range(circuit.n_qubits)), ("X" * circuit.n_qubits,))
    picks = reduce(np.add.outer, [stride * np.arange(4) for stride in tables.measured]).ravel()
    return _coefficients(tables, angles, picks, shrinks, engine, polarisation).reshape(-1, *_shape_of(angles))


def _in_chunks(compare: Callable[[Any], Array], blocks: Any, n_rows: int, n_chunks: int) -> Array:
    """`compare`, for a few rows of the blocks at a time. The backward pass computes their states again."""
    if n_chunks == 1:
        return compare(blocks)
    rows = np.resize(np.arange(n_rows), (n_chunks, -(-n_rows // n_chunks)))
    results = lax.map(jax.checkpoint(compare), jax.tree.map(lambda block: block[rows], blocks))
    return results.reshape(rows.size, *results.shape[2:])[:n_rows]


@partial(jax.jit, static_argnames=("ket", "bra", "engine"))
def noisy_overlaps(
    ket: Circuit,
    ket_angles: Blocks,
    bra: Circuit,
    bra_angles: Blocks,
    gate_error: ArrayLike,
    readout_error: ArrayLike,
    engine: Engine,
) -> Float[Array, "... kets bras"]:
    """The probability of reading all zeros after `ket` and the inverse of `bra`, for all pairs along the last axes.

    No pair is simulated. Depolarising noise commutes with its gate and is its own adjoint, so the measurement, taken
    back through the noisy inverse, is the state that those gates make in reverse. Readout errors become flips of that
    state's initial bits. The probability is then trace(rho sigma): a product of the two states' Pauli coefficients.
    """
    (*ket_rows, n_kets), (*bra_rows, n_bras) = _shape_of(ket_angles), _shape_of(bra_angles)
    shape, size = jnp.broadcast_shapes(ket_rows, bra_rows), 4**ket.n_qubits
    shrinks, n_rows = _shrinks(gate_error, jnp.result_type(float, *ket_angles, *bra_angles)), math.prod(shape)
    if n_rows * n_kets * n_bras == 0:
        return jnp.zeros((*shape, n_kets, n_bras), shrinks.dtype)

    def by_row(angles: Blocks, count: int) -> list[Array]:
        full = (jnp.broadcast_to(block, (*shape, count, block.shape[-1])) for block in angles)
        return [block.reshape(n_rows, count, block.shape[-1]) for block in full]

    def effects(angles: Blocks) -> Array:
        polarisation = 1 - 2 * lax.stop_gradient(readout_error)
        return _whole_states(in_basis_gates(bra.inverse()).inverse(), angles, shrinks, engine, polarisation)

    def compare(blocks: tuple[Blocks, Blocks]) -> Float[Array, "rows kets bras"]:
        states = _whole_states(ket, blocks[0], shrinks, engine)
        if shared is None:
            return contract_amplitudes("ark,arb->rkb", states, effects(blocks[1]))
        return contract_amplitudes("ark,ab->rkb", states, shared)

    shared = effects(bra_angles).reshape(size, n_bras) if math.prod(bra_rows) == 1 else None
    blocks = by_row(ket_angles, n_kets), by_row(bra_angles, n_bras) if shared is None else []
    n_chunks = min(n_rows, math.ceil(size * n_rows * n_kets / _MOST_COEFFICIENTS))
    return _in_chunks(compare, blocks, n_rows, n_chunks).reshape(*shape, n_kets, n_bras) / 2**ket.n_qubits
