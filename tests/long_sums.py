"""Every long sum in the engine, in float32, beside the same numbers in float64.

Each case gives its largest error, relative to the largest value if that is over 1. Terms are made alike, which is the
worst case for rounding. Tests run small sizes, and benchmarks/precision.py runs the largest.
"""

from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np

from ketformer.backends import Exact
from ketformer.circuit import Circuit, Gate, Slot, cnot, combine, from_amplitudes, prepare
from ketformer.engine.attention import Mask, softmax_attention
from ketformer.engine.dense import linear, normalised
from ketformer.engine.density import noisy_probabilities

# One step of each of the kernel's kinds. The last gates read shared angles, so they are fused into a matrix.
STEPS = [
    *(Gate("ry", (0,), Slot(0)), Gate("rx", (0,), Slot(1)), Gate("ry", (1,), Slot(1), controls=(0,))),
    *(Gate(name, (2,), Slot(slot)) for slot, name in zip((0, 1, 0), ("rx", "ry", "rz"), strict=True)),
    *(Gate("rzz", (0, 2), Slot(0)), cnot(2, 1)),
    *[Gate("ry", (0,), Slot(2)), Gate("rx", (1,), Slot(3)), cnot(0, 1)] * 3,
]
ANGLES = np.float32([[0.7, -1.1], [0.4, 0.9]]), np.float32([0.5, 1.3])


def _error(function, point, reference=None, reference_point=None):
    """Of the value and of the gradient of its sum. The reference runs in float64."""

    def answers(function, point):
        value, pull_back = jax.vjp(function, *point)
        return value, pull_back(jnp.ones_like(value))

    ours = jax.tree.leaves(jax.jit(answers, static_argnums=0)(function, point))
    with jax.enable_x64():
        wide = jax.tree.map(np.float64, reference_point or point)
        theirs = jax.tree.leaves(jax.jit(answers, static_argnums=0)(reference or function, wide))
        pairs = zip(map(np.asarray, ours), map(np.asarray, theirs), strict=True)
    return np.max([abs(own - exact).max() / max(1, abs(exact).max()) for own, exact in pairs])


MEASUREMENTS = {
    "expectations": lambda exact, kets, _: exact.expectations(kets, ["Z", "XY", "IZX"]),
    "probabilities": lambda exact, kets, _: exact.probabilities(kets, [0, 2]) ** 2,
    "overlaps": lambda exact, kets, bras: exact.overlap(kets, bras),
    "pairwise overlaps": lambda exact, kets, bras: exact.overlap(kets, combine(bras, jnp.ones((1, 1, 2)))),
    "partial overlaps": lambda exact, kets, bras: exact.partial_overlap(kets, bras, 2),
    "sums of states": lambda exact, kets, _: exact.expectations(
        combine(kets, 1 + exact.expectations(kets, ["Z"] * 8).T), ["Z"]
    ),
}


def qubit_error(measurement, n_qubits, engine="auto"):
    """Wires past the third only look on, so four qubits give the same numbers as any more."""

    def measure(n_qubits, *angles):
        wire = jax.lax.optimization_barrier(jnp.array([np.cos(0.7), np.sin(0.7)]))  # or XLA would fold it, slowly
        start = from_amplitudes(reduce(jnp.kron, [wire] * n_qubits))
        kets, bras = (start.then(Circuit(n_qubits, STEPS), own, angles[1]) for own in (angles[0], ANGLES[0] / 2))
        return MEASUREMENTS[measurement](Exact(engine), kets, bras)

    return _error(lambda *angles: measure(n_qubits, *angles), ANGLES, lambda *angles: measure(4, *angles))


def batch_error(batch):
    """The gradients of shared angles and of shared bras add up a term for each circuit."""

    def mean_overlap(batch, shared):
        kets = prepare(Circuit(3, STEPS), jnp.tile(ANGLES[0], (batch // 2, 1)), shared)
        return Exact().overlap(kets, prepare(Circuit(3, STEPS), ANGLES[0] / 2, shared)).mean()

    return _error(lambda shared: mean_overlap(batch, shared), ANGLES[1:], lambda shared: mean_overlap(2, shared))


def density_error(n_qubits):
    chain = [cnot(wire, wire + 1) for wire in range(n_qubits - 1)]
    layer = [Gate("ry", (wire,), Slot(wire % 2)) for wire in range(n_qubits)]
    circuit = Circuit(n_qubits, layer + chain + layer + chain[::-1])
    return _error(lambda angles: noisy_probabilities(circuit, [angles], (0,), ("Z",), 1e-3, "auto")[0, 0], ANGLES[1:])


def _alike(seed, n_rows, width):
    return np.float32(np.random.default_rng(seed).normal(size=(4, width)) / 2 + 0.3)[np.arange(n_rows) % 4]


def attention_error(n_queries, n_keys):
    point = _alike(0, n_queries, 3), _alike(1, n_keys, 3), _alike(2, n_keys, 9)
    return _error(lambda *arrays: softmax_attention(*arrays, Mask()), point)


def dense_error(n_rows, width):
    point = _alike(0, n_rows, width), _alike(1, width, 3) / np.float32(width)
    return _error(lambda rows, weights: linear(normalised(rows) + 1, weights), point)
