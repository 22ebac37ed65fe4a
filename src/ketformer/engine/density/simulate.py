"""Run a batch of noisy circuits on the path that suits it, and measure them."""

import math
from functools import lru_cache, partial
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from ketformer.circuit import Circuit
from ketformer.circuit.templates.multiplexing import parities
from ketformer.engine.density import call, xla
from ketformer.engine.density.channels import LETTERS, with_gate_errors
from ketformer.engine.density.tables import Tables, tabulate
from ketformer.engine.qubits.amplitudes import contract
from ketformer.engine.qubits.evolve import Blocks, Engine, kernel_for


def _with_gate_error(tables: Tables, shrinks: Float[Array, " 2"]) -> tuple[Array, Array]:
    """The terms' matrices and the permutations' factors. Depolarising noise shrinks all coefficients but I's."""
    constants = np.reshape([term.matrix for term in tables.terms], (-1, 4, 4)).astype(shrinks.dtype)
    factors = np.reshape([own.factors for own in tables.permutations], (-1, 16)).astype(shrinks.dtype)
    one_wire = np.outer([term.n_gate_errors for term in tables.terms], np.arange(4) > 0).astype(np.int32)
    two_wires = np.outer([own.has_gate_error for own in tables.permutations], np.arange(16) > 0)
    return constants * (shrinks[0] ** one_wire)[..., None], jnp.where(two_wires, shrinks[1] * factors, factors)


@partial(jax.jit, static_argnames=("tables", "bases", "engine"))
def outcome_probabilities(
    tables: Tables, angles: Blocks, bases: tuple[str, ...], gate_error: ArrayLike, engine: Engine
) -> Float[Array, "bases outcomes *shape"]:
    """Run `tables`, and measure in each of `bases`. They share one simulation, and a change of basis is one gate."""
    shape, dtype = jnp.broadcast_shapes(*(block.shape[:-1] for block in angles)), jnp.result_type(float, *angles)
    n_measured, batch = len(tables.measured), math.prod(shape)
    if batch == 0 or n_measured == 0:
        return jnp.ones((len(bases), 2**n_measured, *shape), dtype)
    if tables.slots_and_scales()[0].max() >= max(1, sum(block.shape[-1] for block in angles)):
        raise ValueError(f"The circuit takes more angles than the blocks {[block.shape for block in angles]} hold.")
    path = call if kernel_for(engine, jnp.zeros((), dtype)) else xla
    path.require_memory(tables, batch)
    blocks = [jnp.broadcast_to(block, (*shape, block.shape[-1])).reshape(batch, -1).T for block in angles if block.size]
    shrinks = 1 - lax.stop_gradient(jnp.asarray(gate_error, dtype)) * np.array([4 / 3, 16 / 15], dtype)
    subsets = np.array(list(product((0, 1), repeat=n_measured)))
    digits = np.array([[LETTERS.index(letter) for letter in basis] for basis in bases])
    picks, n_rotated = (digits * tables.measured) @ subsets.T, (digits != LETTERS.index("Z")) @ subsets.T
    columns = jnp.concatenate(blocks or [jnp.zeros((1, batch))]).astype(dtype)
    picked = path.sweep(tables, picks.ravel(), *_with_gate_error(tables, shrinks), columns)
    picked = picked.reshape(*picks.shape, batch) * (shrinks[0] ** n_rotated)[..., None]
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
