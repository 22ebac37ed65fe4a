"""Run every kernel, forward and backward, on seeded random circuits and shapes. `test_checked_mode` starts this.

Usage: KETFORMER_CHECK_KERNELS=1 PYTHONPATH=tests python tests/engine/random_shapes.py ROUNDS [RESULTS.npz]
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from oracles import random_circuit

from ketformer.circuit import Circuit, polynomial, templates
from ketformer.circuit.optics import Mesh
from ketformer.engine.attention import Mask, gaussian_attention
from ketformer.engine.dense import linear, normalised
from ketformer.engine.density import noisy_probabilities
from ketformer.engine.optics.mesh import transfer
from ketformer.engine.qubits.evolve import evolve, expect, project
from ketformer.engine.qubits.kernel import large
from ketformer.engine.qubits.observables import Paulis
from ketformer.engine.qubits.polynomials import polynomial_amplitudes
from ketformer.engine.sampling import frequencies

SIZES = 9, 17, 0, 300, 1, 2, 7, 8, 50  # around the lanes, the tiles and the length of a partial sum
LETTERS = "IXYZ", "IZ", "IXYZ"  # strings of I and Z have passes of their own
large.TILE_WIRES = 3  # so that small states have many tiles and stages


def cases(rng, number):
    """Each is a function and its arguments. Over as many rounds as there are SIZES, `batch` takes them all."""

    def normal(*shape):
        return rng.normal(size=shape).astype(np.float32)

    batch, n, (few, width, more) = SIZES[number % len(SIZES)], int(rng.integers(1, 9)), rng.choice(SIZES, 3).tolist()
    circuit = random_circuit(rng, n, int(rng.choice([0, 5, 25]))) if number != 1 else Circuit(n)
    shared = min(circuit.n_angles, int(rng.integers(6)))
    angles = [normal(shared), normal(batch, circuit.n_angles - shared)]
    start = normal(2**n, 2, batch) if rng.random() < 0.5 else None
    paulis = Paulis(tuple("".join(rng.choice(list(own), rng.integers(n + 1))) for own in LETTERS[: (number + 1) % 4]))
    yield lambda *arrays: evolve(circuit, *arrays, "kernel"), angles, start
    yield lambda *arrays: expect(circuit, *arrays, paulis, "kernel"), angles, start
    yield lambda *arrays: project(circuit, *arrays, "kernel"), angles, start, normal(2**n, 2, few % 50)

    terms = polynomial(circuit, normal(batch, 3, circuit.n_angles), weights=normal(3), coefficients=normal(2 + number))
    yield lambda own: own * polynomial_amplitudes(terms, "kernel"), normal()  # its kernel has no backward pass

    wide = random_circuit(rng, large_n := 9 + number % 4, 25).then(templates.embedding(large_n, number % 2))
    strings = Paulis(tuple("".join(rng.choice(list(letters), large_n)) for letters in LETTERS))
    yield (
        lambda own, states: large.sweep(large_n, wide.gates, jnp.zeros(0), own, states, strings),
        normal(wide.n_angles, 1 + number % 3),
        normal(2**large_n, 2, 1 + number % 3) if number % 4 > 1 else None,
    )

    small = random_circuit(rng, m := min(n, 6), int(rng.choice([0, 3, 12])))
    wires = tuple(rng.permutation(m)[: rng.integers(m + 1)].tolist())
    bases = tuple("".join(rng.choice(list("XYZZ"), len(wires))) for _ in range(2))
    yield lambda own: noisy_probabilities(small, [own], wires, bases, 0.01, "kernel"), normal(batch, 5)

    depth, mask = 1 + width % 50, Mask(causal=bool(rng.random() < 0.5))
    dense = normal(batch, 2, depth), normal(2, depth, few)
    yield lambda rows, weights: linear(normalised(rows, -2 * rows, rectified=number % 2 == 0), weights), *dense
    keys = normal(2, max(more, 1), depth)
    attention = jnp.eye(depth) / depth
    yield lambda *arrays: gaussian_attention(attention, *arrays, mask), normal(batch, depth), keys, keys[..., :3]
    heads, seen = jnp.stack([attention] * 2), Mask(jnp.asarray(rng.random((batch, 1, 1 + number % 2 * 4, 5)) < 0.7))
    yield lambda x, v: gaussian_attention(heads, x, x, v, seen), normal(batch, 1, 5, depth), normal(batch, 2, 5, 3)
    yield lambda tokens: gaussian_attention(attention, tokens, tokens, tokens, Mask()), normal(batch + 12, depth)
    mesh = Mesh(depth, int(rng.integers(4)))
    yield lambda own: transfer(mesh, own, 2 * own), normal(few % 50, len(mesh.beamsplitters))
    yield lambda own: frequencies(jax.random.key(0), 99, jax.nn.softmax(own, 1), 1), normal(few, depth, number % 3)


def value_and_gradients(function, arrays):
    value, pull_back = jax.vjp(function, *arrays)
    return value, pull_back(jnp.cos(jnp.arange(value.size, dtype=value.dtype)).reshape(value.shape))


found = {}
for number in range(int(sys.argv[1])):
    for index, (function, *arrays) in enumerate(cases(np.random.default_rng(number), number)):
        print(f"round {number}, case {index}", flush=True)
        results = jax.jit(value_and_gradients, static_argnums=0)(function, arrays)
        assert all(np.isfinite(own).all() for own in jax.tree.leaves(results)), "It used memory that was never written."
        found |= {f"round {number}, case {index}, array {at}": own for at, own in enumerate(jax.tree.leaves(results))}
if sys.argv[2:]:
    np.savez(sys.argv[2], **found)
